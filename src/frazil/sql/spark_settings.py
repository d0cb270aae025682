"""What `SET spark...` means here."""

import re

from frazil.errors import unsupported

# These change how Spark computes or stores an answer, and never the answer.
_TUNING = re.compile(
    r"spark\.(?!sql\.)|spark\.sql\.(adaptive|shuffle|files\.(max|min|open)|autobroadcast|broadcast|cbo|codegen|execution|"
    r"inmemory|join\.|optimizer|statistics|crossjoin|iceberg\.(vectorization|planning|locality)|parquet\.(filterpush|enablevec))"
)
_ONLY_VALUES = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.casesensitive": "false",
    "spark.sql.storeassignmentpolicy": "ansi",
    "spark.sql.legacy.timeparserpolicy": "corrected",
}


def own_setting(name: str, value: str) -> str | None:
    """The setting of Frazil's that this one stands for; None if nothing needs to change."""
    if name == "spark.sql.session.timezone":
        return "timezone"
    if name in _ONLY_VALUES and value.lower() != _ONLY_VALUES[name]:
        raise unsupported(f'{name} = "{value}"', f'Its only value is "{_ONLY_VALUES[name]}".')
    if name not in _ONLY_VALUES and not _TUNING.match(name):
        raise unsupported(f"the setting {name}")
    return None
