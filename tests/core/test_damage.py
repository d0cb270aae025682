"""A damaged file gives an error that names it, never fewer rows or other ones."""

import json
import random

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import frazil
from tests.support.errors import fails
from tests.support.iceberg_tables import Deleter, as_pyiceberg, data_files, local, register

DAMAGES = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "halved": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "short of a few bytes": lambda path: path.write_bytes(path.read_bytes()[:-3]),
    "noise": lambda path: path.write_bytes(random.Random(0).randbytes(path.stat().st_size)),
}


@pytest.fixture
def files(db, catalog):
    rows = pa.table({"id": range(50_000), "text": [f"row {n}" for n in range(50_000)]})
    table = catalog.create_table("tables.t", rows.schema)
    for _ in range(3):
        table.append(rows)
    data, deleter = data_files(table), Deleter(table.metadata_location)
    found = {"data": local(data[0]), "manifest": local(table.current_snapshot().manifests(table.io)[1].manifest_path)}
    deleter.positions({data[1]: [0]})
    found["position deletes"] = deleter.last_file
    deleter.equality(pa.table({"id": [-1]}), [1], sequence_number=2)
    found["equality deletes"] = deleter.last_file
    found["metadata"] = deleter.vectors({data[2]: [1]})
    found["vector"] = deleter.last_file
    found["manifest list"] = local(json.loads(found["metadata"].read_text())["snapshots"][-1]["manifest-list"])
    register(db, found["metadata"])
    return found


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize(
    "kind", ["data", "manifest", "manifest list", "metadata", "position deletes", "equality deletes", "vector"]
)
def test_the_file_is_named(db, files, kind, damage):
    DAMAGES[damage](files[kind])
    for sql in ("SELECT * FROM t", "CALL system.warm('t'); SELECT * FROM t"):
        with fails("58P01" if damage == "missing" else "XX001", files[kind]):
            db.sql(sql).fetchall()


@pytest.mark.parametrize("kind", ["manifest", "manifest list"])
def test_an_avro_file_cut_between_blocks_is_noticed(db, files, kind):
    with files[kind].open("rb") as file:
        header_size = next(iter(fastavro.block_reader(file))).offset
    files[kind].write_bytes(files[kind].read_bytes()[:header_size])
    with fails("XX001", files[kind]):
        db.sql("SELECT count(*) FROM t")


@pytest.mark.parametrize("column", [0, 1])
def test_an_undecodable_page_is_traced_to_its_file(db, catalog, column):
    rows = pa.table({"id": range(50_000), "text": [f"row {n}" for n in range(50_000)]})
    table = catalog.create_table("tables.t", rows.schema)
    for _ in range(4):
        table.append(rows)
    register(db, table.metadata_location)
    path = local(data_files(table)[0])
    start = pq.read_metadata(path).row_group(0).column(column).data_page_offset
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 200)
    result = None
    with fails("XX001", path):
        result = db.sql("SELECT * FROM t")
        result.fetchall()
    with fails("XX001", path):
        (result or db.sql("SELECT * FROM t")).to_arrow()


def test_a_file_swapped_for_another_is_noticed(db, files):
    pq.write_table(pq.read_table(files["data"]).slice(1), files["data"])
    with fails("XX001", files["data"], "49999 rows"):
        db.sql("SELECT * FROM t").fetchall()


@pytest.mark.parametrize("seed", range(8))
def test_a_flipped_bit_in_a_page_fails_its_checksum(db, seed):
    db.sql("""CREATE TABLE t TBLPROPERTIES ('write.parquet.compression-codec' = 'uncompressed')
        AS SELECT n FROM generate_series(1, 100000) n""")
    assert db.sql("SELECT sum(n) FROM t").fetchall() == [(5_000_050_000,)]
    path = local(data_files(as_pyiceberg(db))[0])
    content = bytearray(path.read_bytes())
    content[random.Random(seed).randrange(100, 400_000)] ^= 1
    path.write_bytes(content)
    with fails("XX001", path):
        db.sql("SELECT sum(n) FROM t").fetchall()


@pytest.mark.parametrize("name", ["nothing", "nothing.metadata.json", "lake/catalog.db"])
def test_a_location_with_no_table_is_named(db, tmp_path, name):
    with fails("", tmp_path / name):
        register(db, tmp_path / name)
    assert db.sql("SHOW TABLES").fetchall() == []


def test_a_damaged_catalog_is_named(tmp_path):
    (tmp_path / "catalog.db").write_bytes(b"not a database" * 100)
    with fails("XX001", tmp_path / "catalog.db"):
        frazil.connect(tmp_path)


@pytest.mark.parametrize(
    ("sql", "sqlstate", "blamed"),
    [
        ("SELECT 'é' FROM t WHERE id = = 1", "42601", "= 1"),
        ("SELECT 1;\nSELECT id,\n  nope FROM t", "42703", "nope"),
        ("SELECT * FROM t JOIN missing USING (id)", "42P01", "missing"),
        ("SELECT id, nope(id) FROM t", "42883", "nope"),
        ("SELECT 'é', id, upper(id) FROM t", "42883", "upper"),
        ("SELECT count(*), id FROM t", "42803", "id"),
        ("SELECT 'unclosed", "42601", "'unclosed"),
        ("CREATE TABLE u (a int b int)", "42601", "b int"),
        ("CALL system.nope()", "42883", "system"),
        ("SET nope = 1", "42704", "nope"),
    ],
)
def test_bad_sql_says_where(db, sql, sqlstate, blamed):
    db.sql("CREATE TABLE t (id int)")
    with fails(sqlstate, "at character") as caught:
        db.sql(sql)
    assert sql[caught.value.position - 1 :].startswith(blamed)


def test_mangled_sql_is_never_an_internal_error(db):
    db.sql("CREATE TABLE t AS SELECT 1 AS id, 'x' AS s")
    statements = [
        "WITH c ( n ) AS ( SELECT id FROM t ) SELECT n , count ( * ) OVER ( ORDER BY n ) FROM c JOIN t ON n = id",
        "SELECT CAST ( id AS numeric ( 3 , 1 ) ) , substring ( s FROM 1 ) , t . * FROM t WHERE s LIKE 'x' ORDER BY 1",
        "SELECT * FROM ( VALUES ( 1 ) ) v ( a ) , unnest ( ARRAY [ 1 ] ) u UNION SELECT 1 , year ( now ( ) ) LIMIT 1",
        "CREATE TABLE IF NOT EXISTS u ( a ARRAY < int > NOT NULL , b date ) PARTITIONED BY ( bucket ( 2 , b ) )",
        "INSERT INTO t ( id , s ) VALUES ( 1 , 'y' )",
        "CALL system . warm ( table => 't' )",
    ]
    generator, vocabulary = random.Random(1), " ".join(statements).split()
    refused = 0
    for _ in range(1500):
        words = generator.choice(statements).split()
        for _ in range(generator.randint(1, 2)):
            at = generator.randrange(len(words))
            words[at : at + generator.randint(0, 2)] = generator.choices(vocabulary, k=generator.randint(0, 1))
        try:
            db.sql(" ".join(words)).fetchall()
        except frazil.Error as error:
            refused += 1
            assert error.sqlstate != "XX000", (" ".join(words), str(error))
    assert refused > 750
