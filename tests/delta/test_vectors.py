import pytest

from frazil.errors import Error
from frazil.formats.delta.table import open_delta
from tests.delta.logs import add, deleted, header, inline_vector, names

HEADER = header(features=["deletionVectors"])


def test_each_kind_of_vector_is_read_when_asked_for_and_only_once(storage, log):
    _, first, second = log.vectors([0, 2], [1, 2**32 + 5], prefix="ab")
    file, third = log.vectors(list(range(70_000)))
    absolute = third | {"storageType": "p", "pathOrInlineDv": file.as_uri()}
    vectors = {"a": first, "b": second, "c": absolute, "d": inline_vector([9]), "e": None}
    log.commit(*HEADER, *(add(name, vector=vector) for name, vector in vectors.items()))
    snapshot = open_delta(storage, log.location)
    storage.requests.clear()
    assert names(snapshot) == list("abcde")
    assert storage.requests == []
    expected = {"a": [0, 2], "b": [1, 2**32 + 5], "c": list(range(70_000)), "d": [9], "e": []}
    assert deleted(snapshot) == deleted(snapshot) == expected
    assert len(storage.requests) == 2


def test_the_examples_of_the_protocol(storage, log):
    text = "wi5b=000010000siXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L"
    inline = {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": 40, "cardinality": 6}
    log.commit(*HEADER, add("a", vector=inline))
    assert deleted(open_delta(storage, log.location)) == {"a": [3, 4, 7, 11, 18, 29]}
    log.commit(add("b", vector=inline | {"storageType": "u", "pathOrInlineDv": "ab^-aqEH.-t@S}K{vb[*k^", "offset": 4}))
    with pytest.raises(Error, match=r"/ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61\.bin"):
        deleted(open_delta(storage, log.location))


def test_any_damage_to_a_vector_file_is_named(storage, log):
    file, vector = log.vectors([1, 3])
    log.commit(*HEADER, add("a", vector=vector))
    snapshot, whole = open_delta(storage, log.location), file.read_bytes()
    for index, byte in enumerate(whole):
        for damaged in (whole[:index], whole[:index] + bytes([byte ^ 4]) + whole[index + 1 :]):
            file.write_bytes(damaged)
            with pytest.raises(Error, match=file.name) as caught:
                deleted(snapshot)
            assert caught.value.sqlstate == "XX001"
    file.write_bytes(whole)
    assert deleted(snapshot) == {"a": [1, 3]}


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize(
    ("change", "rows"),
    [
        ({"cardinality": 3}, 9),
        ({"sizeInBytes": 30}, 9),
        ({"sizeInBytes": 99}, 9),
        ({"pathOrInlineDv": "~"}, 9),
        ({}, 3),
    ],
)
def test_a_vector_must_agree_with_the_log(storage, log, inline, change, rows):
    vector = inline_vector([1, 3]) if inline else log.vectors([1, 3])[1]
    log.commit(*HEADER, add("a", stats={"numRecords": rows}, vector=vector | change))
    with pytest.raises(Error, match=log.location) as caught:
        deleted(open_delta(storage, log.location))
    assert caught.value.sqlstate == "XX001"


def test_an_incomplete_descriptor_names_its_checkpoint(storage, log):
    log.commit()
    actions = [*HEADER, add("a"), add("b", vector=inline_vector([1]) | {"storageType": None})]
    checkpoint = log.write(log.file(0, "checkpoint.parquet"), actions)
    with pytest.raises(Error, match=checkpoint.name):
        open_delta(storage, log.location)
