"""Log replay, checkpoints, and following a table."""

import json
import random
import shutil

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from frazil.errors import Error
from frazil.formats.delta.table import is_delta, open_delta
from frazil.storage.store import Storage
from tests.delta.logs import Log, add, deleted, header, inline_vector, names, paths, remove
from tests.support.moto_server import moto_server

UUID = "80a083e8-7026-4e79-81be-64bd76c43a11"


def failure(storage, log, version=None):
    with pytest.raises(Error) as caught:
        names(open_delta(storage, log.location, version))
    return caught.value


def test_files_are_those_of_deltalake_at_every_version(storage, tmp_path):
    location, rng = str(tmp_path / "t"), random.Random(1)
    for step in range(14):
        rows = pa.table({"id": [step, step + 100], "p": rng.sample(["a b", "c/d", "e%20f", "é=+", None], 2)})
        write_deltalake(location, rows, mode="overwrite" if step == 6 else "append", partition_by=["p"])
        table = DeltaTable(location)
        if step % 4 == 3:
            table.delete(f"id = {step - 1}")
        if step % 5 == 4:
            table.optimize.compact()
            table.create_checkpoint()
        assert paths(open_delta(storage, location)) == sorted(DeltaTable(location).file_uris())
    for version in range(DeltaTable(location).version() + 1):
        snapshot = open_delta(storage, location, version)
        assert (snapshot.id, paths(snapshot)) == (version, sorted(DeltaTable(location, version=version).file_uris()))


@pytest.mark.parametrize("seed", range(5))
def test_random_histories_match_a_model_whether_followed_or_read_afresh(storage, log, seed):
    rng, model, history = random.Random(seed), {}, []

    def vector(positions):
        return inline_vector(positions) if positions else None

    log.commit(*header(features=["deletionVectors"]))
    for _ in range(40):
        actions = []
        for name in rng.sample("abcdefghijklmnop", rng.randint(1, 5)):
            old, new = model.pop(name, None), sorted(rng.sample(range(4), rng.randint(0, 2)))
            stays = rng.random() < 0.7
            if old is not None and (old != new or not stays):
                actions.append(remove(name, vector(old)))
            if stays:
                model[name] = new
                actions.append(add(name, vector=vector(new)))
        rng.shuffle(actions)
        log.commit(*actions)
        history.append(dict(model))
        if rng.random() < 0.1:
            adds = [add(name, vector=vector(positions)) for name, positions in model.items()]
            log.write(log.file(log.version, "checkpoint.parquet"), [*header(features=["deletionVectors"]), *adds])
        if rng.random() < 0.6:
            assert deleted(open_delta(storage, log.location)) == model
    assert [deleted(open_delta(storage, log.location, version)) for version in range(1, 41)] == history


def test_following_reads_only_what_is_new(storage, log):
    log.commit(*header(), add("a"))
    log.commit(add("b"))
    first = open_delta(storage, log.location)
    storage.requests.clear()
    assert open_delta(storage, log.location) is first
    assert storage.requests == [("list", f"{1:020d}")]
    commit = log.commit(remove("a"), add("c"))
    storage.requests.clear()
    second = open_delta(storage, log.location)
    assert storage.requests == [("list", f"{1:020d}"), ("read", commit.name)]
    assert (names(first), names(second)) == (["a", "b"], ["b", "c"])
    assert first.identity == second.identity


@pytest.mark.parametrize("commits", [1, 2, 3])
def test_a_table_made_anew_in_place_is_noticed(storage, log, commits):
    log.commit(*header(), add("old"))
    log.commit(add("x"))
    old = open_delta(storage, log.location)
    assert names(open_delta(storage, log.location, 0)) == ["old"]
    shutil.rmtree(log.root)
    log = Log(log.root)
    log.commit(*header(table_id="second"), add("new"))
    for _ in range(commits - 1):
        log.commit(add("new"))
    assert names(open_delta(storage, log.location)) == names(open_delta(storage, log.location, 0)) == ["new"]
    assert open_delta(storage, log.location).identity != old.identity


def checkpointed(log, kind):
    """A table whose files are a, b and d, with its early commits cleaned up. Returns the checkpoint's files."""
    log.version = 4
    log.commit()
    log.commit(remove("c"), add("d"))
    head, first, second = header(features=["v2Checkpoint"]), [add("a"), remove("z")], [add("b"), add("c")]
    if kind == "classic":
        return [log.write(log.file(5, "checkpoint.parquet"), head + first + second)]
    if kind == "multi-part":
        parts = enumerate([first, head, second], 1)
        return [log.write(log.file(5, f"checkpoint.{n:010d}.{3:010d}.parquet"), part) for n, part in parts]
    head.append({"checkpointMetadata": {"version": 5}})
    if kind == "v2 json, no sidecars":
        return [log.write(log.file(5, f"checkpoint.{UUID}.json"), head + first + second)]
    sidecars = [log.write(log.folder / "_sidecars" / f"{n} .parquet", part) for n, part in enumerate([first, second])]
    head += [{"sidecar": {"path": s.name.replace(" ", "%20"), "sizeInBytes": s.stat().st_size}} for s in sidecars]
    suffix = {"v2 json": f"{UUID}.json", "v2 parquet": f"{UUID}.parquet", "v2 classic": "parquet"}[kind]
    return [log.write(log.file(5, f"checkpoint.{suffix}"), head), *sidecars]


KINDS = ["classic", "multi-part", "v2 json", "v2 json, no sidecars", "v2 parquet", "v2 classic"]


@pytest.mark.parametrize("pointer", [None, '{"version":5}', '{"version":2}', '{"version":6}', '{"vers', ""])
@pytest.mark.parametrize("kind", KINDS)
def test_checkpoints_are_found_whatever_the_pointer_says(storage, log, kind, pointer):
    checkpointed(log, kind)
    if pointer is not None:
        (log.folder / "_last_checkpoint").write_text(pointer)
    assert is_delta(storage, log.location)
    assert names(open_delta(storage, log.location)) == ["a", "b", "d"]
    assert names(open_delta(storage, log.location, 5)) == ["a", "b", "c"]
    assert failure(storage, log, 4).sqlstate == "58P01"


@pytest.mark.parametrize("which", [0, -1])
@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_checkpoint_is_named(storage, log, kind, which):
    victim = checkpointed(log, kind)[which]
    victim.write_bytes(victim.read_bytes()[:-20])
    error = failure(storage, log)
    assert (error.sqlstate, str(victim) in error.message) == ("XX001", True)


def test_a_missing_sidecar_is_named(storage, log):
    victim = checkpointed(log, "v2 parquet")[-1]
    victim.unlink()
    assert str(victim) in failure(storage, log).message


def test_a_json_checkpoint_that_lost_a_whole_line_is_named(storage, log):
    victim = checkpointed(log, "v2 json")[0]
    log.point(5, v2Checkpoint={"path": victim.name, "sizeInBytes": victim.stat().st_size})
    victim.write_text("".join(victim.read_text().splitlines(keepends=True)[:-1]))
    assert str(victim) in failure(storage, log).message


def test_incomplete_and_empty_checkpoints_are_ignored(storage, log):
    log.commit(*header(), add("a"))
    log.commit(add("b"))
    log.write(log.file(1, f"checkpoint.{1:010d}.{2:010d}.parquet"), [*header(), add("a")])
    log.write(log.file(1, f"checkpoint.{2:010d}.{3:010d}.parquet"), [])
    log.file(1, "checkpoint.parquet").touch()
    log.point(1, parts=2)
    assert names(open_delta(storage, log.location)) == ["a", "b"]


def test_compactions_stand_in_for_missing_commits(storage, log):
    log.commit(*header(), add("a"))
    for actions in ([add("b")], [remove("a")], [add("c"), remove("b")], [add("d")]):
        log.commit(*actions)
    log.write(log.file(1, f"{2:020d}.compacted.json"), [add("b"), remove("a")])
    log.write(log.file(1, f"{3:020d}.compacted.json"), [add("c"), remove("a"), remove("b")])
    log.file(2).unlink()
    log.file(3).unlink()
    found = [names(open_delta(storage, log.location, version)) for version in (1, 2, 3, None)]
    assert found == [["a", "b"], ["b"], ["c"], ["c", "d"]]


def test_a_compaction_that_lists_its_commits_newest_first_revives_nothing(storage, log):
    log.commit(*header())
    log.commit(add("a"))
    log.commit(remove("a"), add("b"))
    compaction = log.write(log.file(1, f"{2:020d}.compacted.json"), [remove("a"), add("b"), add("a")])
    assert names(open_delta(storage, log.location)) == ["b"]
    log.file(2).unlink()
    assert str(compaction) in failure(storage, log).message


@pytest.mark.parametrize("followed", [False, True])
def test_a_gap_is_named(storage, log, followed):
    log.commit(*header(), add("a"))
    if followed:
        open_delta(storage, log.location)
    lost = log.commit(add("b"))
    log.commit(add("c"))
    lost.unlink()
    error = failure(storage, log)
    assert (error.sqlstate, str(lost) in error.message) == ("58P01", True)
    assert names(open_delta(storage, log.location, 0)) == ["a"]


def test_a_lost_end_of_the_log_is_noticed(storage, log):
    log.commit(*header(), add("a"))
    log.point(3)
    assert "_last_checkpoint" in failure(storage, log).message
    log.point(0)
    log.file(1, "crc").write_text("{}")
    assert str(log.file(1)) in failure(storage, log).message


@pytest.mark.parametrize(
    "content", [b"", b'{"add":{"path":"b","si', b"\0" * 40, b'{"add":{"path":"b"}}', b'{"remove":{"path":"\xff"}}']
)
def test_a_corrupt_commit_is_named_until_it_is_repaired(storage, log, content):
    log.commit(*header(), add("a"))
    open_delta(storage, log.location)
    victim = log.commit(add("b"))
    whole = victim.read_bytes()
    victim.write_bytes(content)
    error = failure(storage, log)
    assert (error.sqlstate, str(victim) in error.message) == ("XX001", True)
    victim.write_bytes(whole)
    assert names(open_delta(storage, log.location)) == ["a", "b"]


@pytest.mark.parametrize("later_commits", [0, 2])
def test_the_checksum_catches_a_commit_that_lost_a_whole_line(storage, log, later_commits):
    victim = log.commit(*header(), add("a"), add("b"))
    log.file(0, "crc").write_text(json.dumps({"numFiles": 2, "tableSizeBytes": 20, "numDeletedRecordsOpt": 0}))
    assert names(open_delta(storage, log.location)) == ["a", "b"]
    victim.write_text("".join(victim.read_text().splitlines(keepends=True)[:-1]))
    for _ in range(later_commits):
        log.commit(add("c"))
    error = failure(storage, log)
    assert (error.sqlstate, str(victim) in error.message, ".crc" in error.message) == ("XX001", True, True)


@pytest.mark.parametrize("in_checkpoint", [False, True])
def test_paths_are_decoded_and_may_be_absolute(storage, log, in_checkpoint):
    uris = {
        "p=a%20b+%2525/x": f"{log.root}/p=a b+%25/x",
        "t=10:30/y": f"{log.root}/t=10:30/y",
        "file:///source/a%20b": "/source/a b",
        "file:/source/c": "/source/c",
        "/source/d": "/source/d",
        "s3a://bucket/e%3Df": "s3://bucket/e=f",
    }
    actions = [*header(), *map(add, uris), add("gone%20now")]
    log.commit(*actions)
    if in_checkpoint:
        log.write(log.file(0, "checkpoint.parquet"), actions)
    log.commit(remove(f"file://{log.root}/gone%20now"))
    assert paths(open_delta(storage, log.location)) == sorted(uris.values())


def test_missing_tables_and_versions(storage, log):
    assert not is_delta(storage, log.location)
    assert failure(storage, log).sqlstate == "58P01"
    log.commit(*header())
    assert names(open_delta(storage, log.location)) == []
    assert [failure(storage, log, version).sqlstate for version in (-1, 1)] == ["22023", "22023"]


def test_a_table_in_s3_is_followed(log, tmp_path):
    with moto_server(tmp_path) as s3:
        bucket = s3.create_bucket("delta")
        storage = Storage(tmp_path / "cache", 0, {bucket: s3.frazil_settings()})

        def upload(*files):
            for file in files:
                s3.client.upload_file(str(file), "delta", f"a table/{file.relative_to(log.root)}")

        checkpointed(log, "v2 json")
        log.point(5)
        upload(*(file for file in log.root.rglob("*") if file.is_file()))
        first = open_delta(storage, f"{bucket}/a table")
        assert (names(first), open_delta(storage, f"{bucket}/a table")) == (["a", "b", "d"], first)
        file, vector = log.vectors([4])
        upload(file, log.commit(remove("a"), add("a", vector=vector)), log.commit(remove("b")))
        assert deleted(open_delta(storage, f"{bucket}/a table")) == {"a": [4], "d": []}
        assert (is_delta(storage, f"{bucket}/a table"), is_delta(storage, bucket)) == (True, False)
