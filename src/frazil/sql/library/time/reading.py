"""The parts of a date and a time as they are found in a text, and what a number means given those found so far."""

import re
from dataclasses import dataclass, field

from frazil.errors import State
from frazil.sql.library.time.gregorian import SECOND, civil, days_of, is_date
from frazil.sql.library.time.words import MONTH_NUMBERS, BadInput, clock_fields, fraction_of, overflow
from frazil.sql.library.time.zones import Zone

DATE_PARTS = frozenset({"year", "month", "day"})
CLOCK_PARTS = frozenset({"hour", "minute", "second"})

_NUMBER = re.compile(r"(\d*)(\.\d*)?")
_OFFSET = re.compile(r"([-+])(\d+)(?::(-?\d+|)(?::(-?\d+|))?)?(.*)")
_PART_OF_DATE = re.compile(r"[^a-z\d]*(\d+|[a-z]+|$).?")


def split_number(text: str) -> tuple[int, str]:
    """The whole part, and the rest from its point on."""
    if not (found := _NUMBER.fullmatch(text)) or not found[1]:
        raise BadInput
    if int(found[1]) >= 2**31:
        raise overflow()
    return int(found[1]), found[2] or ""


def offset_zone(text: str) -> Zone:
    """+5, -0800 or +05:30:15, where plus is east."""
    if not (found := _OFFSET.fullmatch(text)):
        raise BadInput
    hours, minutes, seconds = (int(part or 0) for part in found.group(2, 3, 4))
    if len(found[2]) > 2 and found.end(2) == len(text):
        hours, minutes = divmod(hours, 100)
    if hours > 15 or not (0 <= minutes < 60 and 0 <= seconds < 60):
        raise BadInput(State.INVALID_TIME_ZONE_DISPLACEMENT_VALUE)
    if found[5]:
        raise BadInput
    return Zone(offset=(hours * 3600 + minutes * 60 + seconds) * (SECOND if found[1] == "+" else -SECOND))


@dataclass(slots=True)
class Reading:
    parts: dict[str, int] = field(default_factory=dict)
    fraction: float = 0.0  # of a second
    zone: Zone | None = None
    special: str = ""  # epoch, infinity or -infinity
    has_month_name: bool = False
    has_short_year: bool = False
    has_exact_year: bool = False  # it was computed, so 0 is 1 BC

    def put(self, **parts: int) -> None:
        if not self.parts.keys().isdisjoint(parts):
            raise BadInput
        self.parts |= parts

    def has(self, parts: frozenset[str]) -> bool:
        return self.parts.keys() >= parts

    def put_zone(self, zone: Zone) -> None:
        self.put(zone=1)
        self.zone = zone

    def put_days(self, days: int) -> None:
        year, month, day = civil(days)
        self.put(year=year, month=month, day=day)
        self.has_exact_year = True

    def put_micros(self, micros: int) -> None:
        seconds, rest = divmod(micros, SECOND)
        self.put(hour=seconds // 3600, minute=seconds // 60 % 60, second=seconds % 60)
        self.fraction = rest / SECOND

    def put_clock(self, text: str) -> None:
        hour, minute, second, self.fraction = clock_fields(text)
        if (hour * 3600 + minute * 60 + second) * SECOND + round(self.fraction * SECOND) > 86_400 * SECOND:
            raise overflow()
        self.put(hour=hour, minute=minute, second=second)

    def put_month_name(self, month: int) -> None:
        if not self.has_month_name and "day" not in self.parts and 1 <= self.parts.get("month", 0) <= 31:
            self.put(day=self.parts.pop("month"))
        self.put(month=month)
        self.has_month_name = True

    def put_date(self, text: str) -> None:
        """Parts with marks between them, such as 1/8/1999 or 08-Jan-1999."""
        pieces = [found[1] for found in _PART_OF_DATE.finditer(text) if found[0]]
        names = [piece for piece in pieces if not piece.isdigit()]
        for name in names:
            if name not in MONTH_NUMBERS:
                raise BadInput
            self.put(month=MONTH_NUMBERS[name])
        for piece in filter(str.isdigit, pieces):
            self.put_number(piece, bool(names))
        if self.parts.keys() - {"day_of_year", "zone", "zone_needs_date"} != DATE_PARTS:
            raise BadInput

    def put_number(self, text: str, has_month_name: bool) -> None:
        """The next part of a date, in the order month, day, year unless the digits say otherwise."""
        value, fraction = split_number(text)
        known, is_long = self.parts.keys() & DATE_PARTS, len(text) >= 3
        if fraction and len(text) - len(fraction) > 2:
            return self.put_run(text, is_clock=True)
        if known == DATE_PARTS:
            return self.put_run(text)
        if fraction:
            self.fraction = fraction_of(fraction)
        if known == {"year"} and len(text) == 3 and 1 <= value <= 366:
            return self.put(day_of_year=value, month=1, day=1)
        if known == {"year", "month"} and has_month_name and is_long and self.has_short_year:
            self.put(day=self.parts.pop("year"))
            known = {"month", "day"}
        if known == {"month", "day"} or (is_long and (not known or (known == {"month"} and has_month_name))):
            self.has_short_year = not is_long
            return self.put(year=value)
        if known == {"year", "day"}:
            raise BadInput
        return self.put(**{"day" if "month" in known else "month": value})

    def put_run(self, text: str, is_clock: bool = False) -> None:
        """Parts with nothing between them, such as 19990108 or 040506.789."""
        if not (found := _NUMBER.fullmatch(text)):
            raise BadInput
        digits, fraction = found.groups("")
        if fraction:
            self.fraction = fraction_of(fraction)
        if not (is_clock or fraction or self.has(DATE_PARTS)) and len(digits) >= 6:
            self.put(year=int(digits[:-4]), month=int(digits[-4:-2]), day=int(digits[-2:]))
            self.has_short_year = len(digits) == 6
        elif len(digits) in (4, 6):
            self.put(hour=int(digits[:2]), minute=int(digits[2:4]), second=int(digits[4:] or 0))
        else:
            raise BadInput

    def days(self) -> int | None:
        """None if a part is missing."""
        year, month, day = (self.parts.get(part, 1) for part in ("year", "month", "day"))
        if "year" in self.parts and not self.has_exact_year:
            if self.has_short_year and not self.parts.get("bc"):
                year += 2000 if year < 70 else 1900
            if year == 0:
                raise overflow()
            year = 1 - year if self.parts.get("bc") else year
        if not (is_date(year, month, day) if self.has(DATE_PARTS) else 1 <= month <= 12 and 1 <= day <= 31):
            raise overflow()
        return days_of(year, month, self.parts.get("day_of_year", day)) if self.has(DATE_PARTS) else None

    def time_of_day(self, per_second: int = SECOND) -> int:
        hour, minute, second = (self.parts.get(part, 0) for part in ("hour", "minute", "second"))
        if "pm" in self.parts:
            if hour > 12:
                raise overflow()
            hour = hour % 12 + 12 * self.parts["pm"]
        return (hour * 3600 + minute * 60 + second) * per_second + round(self.fraction * per_second)
