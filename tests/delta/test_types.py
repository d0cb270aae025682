"""Files that store a column as another type than the table now declares."""

import datetime as dt
import json
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.delta.logs import column, header, struct_of
from tests.support.iceberg_tables import in_every_mode, register

_NO_KEYS, _KEY_A, _FORTY_TWO = b"\x01\x00\x00", b"\x01\x01\x00\x01a", b"\x0c\x2a"


@pytest.mark.parametrize("mapping", [None, "name"])
def test_variants_that_parquet_does_not_mark(db, log, mapping):
    """Spark 4.0 writes them so, shredded or not. A struct of the same shape stays a struct."""
    pair = pa.struct({"value": pa.binary(), "metadata": pa.binary()})
    leaf = pa.field("a", pa.struct({"value": pa.binary(), "typed_value": pa.int64()}), False)
    shredded = pa.struct({"metadata": pa.binary(), "value": pa.binary(), "typed_value": pa.struct([leaf])})
    whole, split = (
        {"value": _FORTY_TWO, "metadata": _NO_KEYS},
        {"metadata": _KEY_A, "typed_value": {"a": {"typed_value": 7}}},
    )
    physical = {name: f"col-{name}" if mapping else name for name in ("id", "v", "l", "s")}

    def file(name, id_, value, type_):
        values = (
            [id_, id_ + 1],
            pa.array([value, None], type_),
            pa.array([[value], []], pa.list_(type_)),
            pa.array([whole] * 2, pair),
        )
        return log.data(name, dict(zip(physical.values(), values, strict=True)))

    lookalike = struct_of(*(column(name, "binary", mapping and name, id_) for id_, name in enumerate(whole, 5)))
    types = "long", "variant", {"type": "array", "elementType": "variant"}, lookalike
    columns = [
        column(n, t, mapping and physical[n], i) for i, (n, t) in enumerate(zip(physical, types, strict=True), 1)
    ]
    features = ["variantType", "variantShredding"]
    log.commit(
        *header(*columns, features=features, mapping=mapping), file("a", 1, whole, pair), file("b", 3, split, shredded)
    )
    register(db, log.location)
    found = in_every_mode(db, "SELECT CAST(v AS json), CAST(l[1] AS json), s FROM t WHERE id IN (1, 3) ORDER BY id")
    parsed = [tuple(json.loads(cell) if isinstance(cell, str) else cell for cell in row) for row in found]
    assert parsed == [(42, 42, whole), ({"a": 7}, {"a": 7}, whole)]
    assert in_every_mode(db, "SELECT id FROM t WHERE v IS NULL ORDER BY id") == [(2,), (4,)]


@pytest.mark.parametrize(
    ("old", "stored", "value", "new", "widened"),
    [
        ("byte", pa.int8(), -128, "short", -128),
        ("short", pa.int16(), 300, "long", 300),
        ("integer", pa.int32(), 2**31 - 1, "double", 2147483647.0),
        ("byte", pa.int8(), 7, "decimal(11,1)", Decimal("7.0")),
        ("long", pa.int64(), 2**63 - 1, "decimal(22,2)", Decimal("9223372036854775807.00")),
        ("decimal(4,2)", pa.decimal128(4, 2), Decimal("-12.34"), "decimal(30,5)", Decimal("-12.34000")),
        ("date", pa.date32(), dt.date(1969, 12, 31), "timestamp_ntz", dt.datetime(1969, 12, 31)),
    ],
)
def test_widening_at_any_depth_and_of_partitions(db, log, old, stored, value, new, widened):
    def changed(name, type_, **path):
        return column(name, type_, **{"delta.typeChanges": [{"fromType": old, "toType": new} | path]})

    columns = [
        changed("c", new),
        changed("p", new),
        column("s", struct_of(changed("x", new))),
        changed("l", {"type": "array", "elementType": new}, fieldPath="element"),
        changed("m", {"type": "map", "keyType": new, "valueType": "long"}, fieldPath="key"),
    ]
    shapes = {"c": stored, "s": pa.struct({"x": stored}), "l": pa.list_(stored), "m": pa.map_(stored, pa.int64())}
    data = pa.Table.from_pylist([{"c": value, "s": {"x": value}, "l": [value], "m": [(value, 1)]}], pa.schema(shapes))
    logged = {"c": str(value) if old == "date" else float(value)}
    stats = {"numRecords": 1, "minValues": logged, "maxValues": logged}
    file = log.data("f", data, partition={"p": str(value)}, stats=stats)
    log.commit(*header(*columns, partition_by=["p"], features=["typeWidening", "timestampNtz"]), file)
    register(db, log.location)
    found = in_every_mode(db, f"SELECT * FROM t WHERE c = '{widened}' AND p = '{widened}'")
    assert repr(found) == repr([(widened, widened, {"x": widened}, [widened], {widened: 1})])
