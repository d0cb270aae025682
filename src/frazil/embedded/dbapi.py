"""The constructors and type objects that PEP 249 requires of the module."""

import datetime

from frazil.sql.types import FLOATS, INTEGERS, TICKS_PER_DAY, Kind

apilevel = "2.0"
threadsafety = 2
paramstyle = "qmark"

Date = datetime.date
Time = datetime.time
Timestamp = datetime.datetime
Binary = bytes
DateFromTicks = datetime.date.fromtimestamp
TimestampFromTicks = datetime.datetime.fromtimestamp


def TimeFromTicks(ticks: float) -> datetime.time:
    return TimestampFromTicks(ticks).time()


class _TypeCodes:
    """Equal to the type code of any of its kinds."""

    def __init__(self, *kinds: Kind) -> None:
        self._kinds = kinds

    def __eq__(self, code: object) -> bool:
        return code is self or code in self._kinds

    def __hash__(self) -> int:
        return hash(self._kinds)


STRING = _TypeCodes(Kind.STRING, Kind.CHAR, Kind.JSON, Kind.JSONB)
BINARY = _TypeCodes(Kind.BINARY)
NUMBER = _TypeCodes(*INTEGERS, *FLOATS, Kind.DECIMAL)
DATETIME = _TypeCodes(Kind.DATE, Kind.TIME, *TICKS_PER_DAY)
ROWID = _TypeCodes()
