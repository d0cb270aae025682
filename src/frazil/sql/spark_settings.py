"""What `SET spark...` means here."""

import re
from datetime import timedelta

from frazil.errors import unsupported
from frazil.sql.spark.zones import zone_named

# These change how Spark computes or stores an answer, and never the answer.
_TUNING = re.compile(
    r"hive\.exec\.(max\.)?dynamic\.partition|"
    r"spark\.(?!sql\.)|spark\.sql\.(adaptive|shuffle|files\.(max|min|open)|autobroadcast|broadcast|cbo|codegen|execution|"
    r"inmemory|join\.|optimizer|statistics|crossjoin|iceberg\.(vectorization|planning|locality)|parquet\.(filterpush|enablevec))"
)
_ONLY_VALUES = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.casesensitive": "false",
    "spark.sql.storeassignmentpolicy": "ansi",
    "spark.sql.legacy.timeparserpolicy": "corrected",
}


def session_zone(name: str) -> str:
    """As the `timezone` setting spells it. Java's offsets count east, and POSIX's west."""
    zone = zone_named(name)
    if (offset := zone.utcoffset(None)) is None:
        return str(zone)
    hours, rest = divmod(offset, timedelta(hours=1))
    if rest:
        raise unsupported(f'the session time zone "{name}"', "Name a region, such as Asia/Kolkata.")
    return f"Etc/GMT{-hours:+}" if hours else "UTC"


def own_setting(name: str, value: str | None) -> str | None:
    """The setting of Frazil's that this one stands for; None if nothing needs to change. No value means a reset."""
    if name == "spark.sql.session.timezone":
        return "timezone"
    if value is None:
        return None
    if name in _ONLY_VALUES and value.lower() != _ONLY_VALUES[name]:
        raise unsupported(f'{name} = "{value}"', f'Its only value is "{_ONLY_VALUES[name]}".')
    if name not in _ONLY_VALUES and not _TUNING.match(name):
        raise unsupported(f"the setting {name}")
    return None
