"""Tab completion for the shell."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from frazil.cli.terminal import printable
from frazil.errors import Error
from frazil.service.session import Session
from frazil.sql.dialects import function_names

_KEYWORDS = re.findall(
    r"\w+",
    """ALL ANALYZE AND AS ASC BEGIN BETWEEN BY CALL CASE CAST COMMIT CREATE CROSS DESC DESCRIBE DISTINCT DROP ELSE END
    EXCEPT EXISTS EXPLAIN FALSE FILTER FROM FULL GROUP HAVING ILIKE IN INNER INSERT INTERSECT INTERVAL INTO IS JOIN
    LATERAL LEFT LIKE LIMIT LOCATION NAMESPACE NAMESPACES NOT NULL NULLS OFFSET ON OR ORDER OVER PARTITION PARTITIONED
    RECURSIVE REPLACE RIGHT ROLLBACK SELECT SET SHOW TABLE TABLES TBLPROPERTIES THEN TRUE UNION USING VALUES VIEW VIEWS
    WHEN WHERE WINDOW WITH""",
)


class SqlCompleter(Completer):
    """Offers the columns of the tables that the text mentions, then names, keywords and functions."""

    def __init__(self, session: Session, commands: Iterable[str]) -> None:
        self._session = session
        self._commands = list(commands)

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = re.split(r'[^\w."\\]', document.current_line_before_cursor)[-1]
        word = typed.rpartition(".")[2]
        names = self._names()
        if typed.startswith("\\"):
            candidates = self._commands
        else:
            candidates = [_spelled(name) for name in (*self._columns(document.text, names), *names)]
            if word == typed:
                candidates += [keyword.lower() if word.islower() else keyword for keyword in _KEYWORDS]
                candidates += function_names()
        for candidate in dict.fromkeys(candidates):
            if candidate.lower().lstrip('"').startswith(word.lower().lstrip('"')):
                yield Completion(candidate, -len(word), printable(candidate))

    def _names(self) -> list[str]:
        with suppress(Error):  # the next statement will report it
            return self._session.names()
        return []

    def _columns(self, text: str, names: list[str]) -> list[str]:
        known = {name.lower() for name in names}
        mentions = dict.fromkeys(re.findall(r'(?:"[^"]+"|[\w.])+', text))
        tables = [mention for mention in mentions if mention.rpartition(".")[2].strip('"').lower() in known]
        return [column for table in tables for column in self._session.column_names(table)]


def _spelled(name: str) -> str:
    return name if _is_plain(name) else '"' + name.replace('"', '""') + '"'


def _is_plain(name: str) -> bool:
    return bool(re.fullmatch(r"[a-z_][a-z0-9_]*", name)) and name.upper() not in _KEYWORDS
