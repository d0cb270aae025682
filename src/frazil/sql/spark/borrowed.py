"""What is taken from PostgreSQL's library, because it means the same or because Spark has no such type."""

from frazil.sql.library.definitions import POSTGRES
from frazil.sql.library.signatures import parse_signature
from frazil.sql.spark import SPARK
from frazil.sql.types import Kind, Primitive

_OTHER_KINDS = (Kind.TIME, Kind.TIMESTAMP_NS, Kind.TIMESTAMPTZ_NS, Kind.UUID, Kind.FIXED, Kind.JSON, Kind.JSONB)
_OTHER_TYPES = {Primitive(kind) for kind in (*_OTHER_KINDS, Kind.VARIANT, Kind.GEOMETRY, Kind.GEOGRAPHY)}

SPARK.borrow(POSTGRES, "coalesce greatest least if ifnull nvl=ifnull grouping grouping_id=grouping")
SPARK.borrow(POSTGRES, "~~ !~~ ~~* !~~* like_escape interval_fields generate_series")
SPARK.borrow(POSTGRES, "parse_json try_parse_json ->")
SPARK.borrow(POSTGRES, " ".join(name for name in POSTGRES.definitions if name.startswith("st_") or "variant" in name))

for _cast in POSTGRES.definitions["cast"]:
    _signature = parse_signature(_cast.signature)
    if {_signature.parameters[0].type, _signature.result} & _OTHER_TYPES or _cast.signature == "cast(text) -> interval":
        SPARK.definitions.setdefault("cast", []).append(_cast)
