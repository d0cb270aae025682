"""The dates and times that `.datetime()` makes of strings."""

import re
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import NamedTuple

from frazil.errors import Error, State, unsupported
from frazil.sql.library.time.zones import named

_FIELDS = {
    "YYYY": r"(?P<year>\d{1,4}+)",
    "MM": r"(?P<month>\d\d?+)",
    "DD": r"(?P<day>\d\d?+)",
    "HH24": r"(?P<hour>\d\d?+)",
    "MI": r"(?P<minute>\d\d?+)",
    "SS": r"(?P<second>\d\d?+)",
    "MS": r"(?P<fraction>\d{1,3}+)",
    "US": r"(?P<fraction>\d{1,6}+)",
    "TZH": r"(?P<sign>[+-]?)(?P<zone_hours>\d\d?+)",
    "TZM": r"(?P<zone_minutes>\d\d?+)",
}
_PART = re.compile(rf'({"|".join(_FIELDS)})|"([^"]*)"|([-./,\':; ])|(.)', re.IGNORECASE | re.DOTALL)
_TIMES = [f"HH24:MI:SS{fraction}{zone}" for fraction in (".US", "") for zone in ("TZH:TZM", "TZH", "")]
_ISO_8601 = ["YYYY-MM-DD", *(date + time for date in ("", "YYYY-MM-DD ", 'YYYY-MM-DD"T"') for time in _TIMES)]
_TICK = timedelta(microseconds=1)
_DEFAULTS = {"year": 1, "month": 1, "day": 1, "hour": 0, "minute": 0, "second": 0}


class Moment(NamedTuple):
    kind: str  # date, time or timestamp
    value: datetime

    @property
    def type_name(self) -> str:
        return self.kind if self.kind == "date" else f"{self.kind} with{'' if self.value.tzinfo else 'out'} time zone"

    def __str__(self) -> str:
        text = re.sub(r"(\.\d*?)0+\b", r"\1", self.value.isoformat())
        return {"date": text[:10], "time": text[11:]}.get(self.kind, text)


@lru_cache(256)
def _pattern(template: str) -> re.Pattern[str]:
    pieces = []
    for field, quoted, separator, other in _PART.findall(template):
        if other or (field and _FIELDS[field.upper()] in pieces) or {"MS", "US"} <= set(_PART.split(template.upper())):
            raise unsupported(f'the .datetime() template "{template[:80]}"', f"Use {', '.join(_FIELDS)}, once each.")
        pieces.append(_FIELDS[field.upper()] if field else re.escape(quoted or separator))
    return re.compile("".join(piece if piece[:2] != "(?" else r"\s*" + piece for piece in pieces) + r"\s*", re.ASCII)


def moment_of(text: object, template: str | None = None) -> Moment:
    unreadable = State.INVALID_ARGUMENT_FOR_SQL_JSON_DATETIME_FUNCTION
    if not isinstance(text, str):
        raise Error(unreadable, "jsonpath item method .datetime() can only be applied to a string")
    for candidate in _ISO_8601 if template is None else [template]:
        if found := _pattern(candidate).fullmatch(text):
            try:
                return _moment(found.groupdict())
            except ValueError:
                state = State.DATETIME_FIELD_OVERFLOW if template else unreadable
                raise Error(state, f'date/time field value out of range: "{text[:80]}"') from None
    raise Error(
        State.INVALID_DATETIME_FORMAT if template else unreadable, f'datetime format is not recognized: "{text[:80]}"'
    )


def _moment(fields: dict[str, str]) -> Moment:
    value = datetime(*(int(fields.get(name, default)) for name, default in _DEFAULTS.items()))  # type: ignore[arg-type]
    value = value.replace(microsecond=int(fields.get("fraction", "").ljust(6, "0")))
    if "sign" in fields:
        hours, minutes = int(fields["zone_hours"]), int(fields.get("zone_minutes", 0))
        if hours > 15 or minutes > 59:
            raise ValueError
        offset = timedelta(hours=hours, minutes=minutes)
        value = value.replace(tzinfo=timezone(-offset if fields["sign"] == "-" else offset))
    is_dated, is_timed = (
        not fields.keys().isdisjoint(names) for names in (("year", "month", "day"), ("hour", "minute", "second"))
    )
    return Moment("timestamp" if is_dated and is_timed else "date" if is_dated else "time", value)


def comparable(left: Moment, right: Moment, zone: str | None) -> tuple[object, object] | None:
    """Values that order the two, unless only one is a time of day."""
    if (left.kind == "time") != (right.kind == "time"):
        return None
    if bool(left.value.tzinfo) != bool(right.value.tzinfo):
        if zone is None:
            message = f"cannot compare {left.type_name} and {right.type_name} without time zone usage"
            raise Error(State.FEATURE_NOT_SUPPORTED, message, "Use *_tz() function for time zone support.")
        left, right = _in_zone(left, zone), _in_zone(right, zone)
    if left.kind == "time" and left.value.tzinfo:  # equal instants are told apart by their zones
        return (left.value, right.value.utcoffset()), (right.value, left.value.utcoffset())
    return left.value, right.value


def _in_zone(moment: Moment, zone: str) -> Moment:
    if moment.value.tzinfo:
        return moment
    local = datetime.combine(datetime.now(), moment.value.time()) if moment.kind == "time" else moment.value
    offset = named(zone).offset_for((local - datetime(1970, 1, 1)) // _TICK) * _TICK
    return moment._replace(value=moment.value.replace(tzinfo=timezone(offset)))
