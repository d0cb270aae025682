"""The stages of planning, in order: bind and pin, rewrite, prune, choose sources, emit."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import ErrorLevel, SqlglotError

from frazil.catalog.catalog import Catalog
from frazil.catalog.tables import Tables
from frazil.engine.plan import Plan, Scan
from frazil.errors import Error, State
from frazil.formats.predicate import OPAQUE
from frazil.planner.binder import bind_query
from frazil.planner.comparisons import Comparisons
from frazil.planner.conditions import predicate_for
from frazil.planner.context import BoundQuery, Context, Pins
from frazil.planner.ranges import HOLE
from frazil.planner.scans import ScanReport, Scans, scan_of
from frazil.planner.scope import Scope
from frazil.sql import nodes
from frazil.sql.environment import Environment
from frazil.sql.rewrites import rewrite
from frazil.sql.types import LONG, Column

_DUCKDB = DuckDB()


@dataclass(frozen=True, slots=True)
class Planned:
    plan: Plan
    scans: Sequence[ScanReport]
    notices: Sequence[str]


@dataclass(frozen=True, slots=True)
class Planner:
    catalog: Catalog
    tables: Tables
    environment: Environment
    scans: Scans
    pruning: bool

    def plan(self, tree: exp.Expr, script: str) -> Planned:
        query, pins = self._bind(tree, script)
        comparisons = Comparisons(self.evaluate, self.environment.timezone)
        predicates = (predicate_for(use, comparisons) if self.pruning else OPAQUE for use in pins.uses)
        reports = list(map(self.scans.plan, pins.uses, predicates))
        _add_counted_rows(query.tree, reports)
        return Planned(self._emit(query, [report.scan for report in reports]), reports, pins.notices)

    def shape(self, tree: exp.Expr, script: str) -> tuple[Column, ...]:
        """The result's columns. No manifest and no data is read."""
        query, pins = self._bind(tree, script)
        with self.scans.engine.running(self._emit(query, list(map(scan_of, pins.uses))), self.scans.control) as run:
            return run.describe()

    def evaluate(self, expressions: Sequence[exp.Expr]) -> tuple[Sequence[Column], pa.RecordBatch]:
        """The values of bound expressions that read no table."""
        sql = _generate(exp.Select(expressions=list(expressions)))
        plan = Plan((sql,), ("value",) * len(expressions), self.environment.timezone)
        with self.scans.engine.running(plan, self.scans.control) as run:
            columns, _ = run.stream()
            return columns, run.next_batch()

    def _bind(self, tree: exp.Expr, script: str) -> tuple[BoundQuery, Pins]:
        def attempt() -> tuple[BoundQuery, Pins]:
            pins = Pins(self.catalog, self.tables)
            context = Context(pins, script, self.environment.catalog, self.environment.search_path, bind_query)
            return bind_query(context, tree.copy(), Scope()), pins

        query, pins = self.catalog.consistently(attempt)
        rewrite(query.tree, self.environment)
        return query, pins

    def _emit(self, query: BoundQuery, scans: Sequence[Scan]) -> Plan:
        pieces = enumerate(_generate(query.tree).split(HOLE))
        sql = tuple(scans[int(piece)] if index % 2 else piece for index, piece in pieces)
        return Plan(sql, tuple(output.name for output in query.outputs), self.environment.timezone)


def _add_counted_rows(tree: exp.Expr, reports: Sequence[ScanReport]) -> None:
    """count(*) -> count(*) + rows, over an empty scan: the rest of the query is still checked and run.

    The SELECTs are searched for, because one that stands in an aliased item may have been copied.
    """
    if not any(report.counted for report in reports):
        return
    for select in list(tree.find_all(exp.Select)):
        if "counts" in select.meta and (rows := reports[select.meta["counts"]].counted):
            for item in select.expressions:
                item.set("this", exp.Add(this=item.this, expression=nodes.cast(exp.Literal.number(rows), LONG)))


def _generate(tree: exp.Expr) -> str:
    try:
        return _DUCKDB.generator(unsupported_level=ErrorLevel.IMMEDIATE, comments=False).generate(tree, copy=False)
    except SqlglotError as error:
        raise Error(State.FEATURE_NOT_SUPPORTED, str(error)) from None
    except (AttributeError, TypeError):
        # How sqlglot's translations fail on a call with too few arguments.
        raise Error(State.UNDEFINED_FUNCTION, "a function is called with the wrong arguments", position=1) from None
