"""What a psycopg user sees."""

import threading
from datetime import datetime
from decimal import Decimal

import psycopg
import pytest
from psycopg import errors
from psycopg.pq import TransactionStatus

from frazil.service.session import Session
from tests.server.harness import ENDLESS, FAILS_MIDWAY, SYNC, bind, connect, describe, execute, parse


def values(pg, table):
    return [value for (value,) in pg.execute(f"SELECT v FROM {table} ORDER BY v")]


def test_command_tags_count_rows(pg, table):
    assert pg.execute(f"INSERT INTO {table} VALUES (%s), (%s)", [1, 2]).statusmessage == "INSERT 0 2"
    assert pg.execute(f"SELECT * FROM {table}").statusmessage == "SELECT 2"
    empty = pg.execute(f"SELECT v FROM {table} WHERE v > 5")
    assert (empty.statusmessage, empty.description[0].name) == ("SELECT 0", "v")


def test_the_default_database_gets_a_hint(port):
    with pytest.raises(psycopg.OperationalError, match=r"(?s)ann.*-d lake"):
        connect(port, dbname="ann")


def test_startup_settings_apply(port):
    with connect(port, application_name="report", options="-c timezone=Asia/Tokyo") as pg:
        assert pg.info.parameter_status("application_name") == "report"
        assert pg.info.parameter_status("TimeZone") == "Asia/Tokyo"
    with pytest.raises(psycopg.OperationalError, match="no_such_setting"):
        connect(port, options="-c no_such_setting=1")


def test_an_error_has_a_state_and_a_position(pg):
    sql = "SELECT 'é'; SELECT * FROM missing"
    with pytest.raises(errors.UndefinedTable) as caught:
        pg.execute(sql)
    assert int(caught.value.diag.statement_position) == sql.index("missing") + 1
    assert pg.execute("SELECT 1").fetchone() == (1,)


@pytest.mark.parametrize("binary", [False, True])
def test_an_error_midway_is_an_error(pg, binary):
    with pytest.raises(errors.DivisionByZero):
        pg.execute(FAILS_MIDWAY, binary=binary)


def test_a_bug_is_xx000_and_is_logged(pg, monkeypatch, caplog):
    with monkeypatch.context() as patched:
        patched.setattr(Session, "execute", lambda *_: [][0])
        with pytest.raises(errors.InternalError_, match="IndexError"):
            pg.execute("SELECT 1")
    assert "Traceback" in caplog.text
    assert pg.execute("SELECT 1").fetchone() == (1,)


def test_notices_arrive(pg, table):
    notices = []
    pg.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    pg.execute(f"CREATE TABLE IF NOT EXISTS {table} (v bigint)")
    assert len(notices) == 1
    assert table in notices[0]


def test_transactions(port, pg, table):
    with connect(port) as writer:
        writer.execute(f"INSERT INTO {table} VALUES (%s)", [1])
        assert writer.info.transaction_status == TransactionStatus.INTRANS
        assert (values(writer, table), values(pg, table)) == ([1], [])
        writer.commit()
        writer.execute(f"INSERT INTO {table} VALUES (%s)", [2])
        with pytest.raises(errors.SyntaxError):
            writer.execute("SELECT %s; SELECT 2", [1])
        with pytest.raises(errors.InFailedSqlTransaction):
            writer.execute("SELECT 1")
        assert writer.execute("COMMIT").statusmessage == "ROLLBACK"
    assert values(pg, table) == [1]


def test_the_statements_of_one_query_commit_together(pg, table):
    with pytest.raises(errors.DivisionByZero):
        pg.execute(f"INSERT INTO {table} VALUES (1); SELECT 1 / 0")
    pg.execute(f"INSERT INTO {table} VALUES (2); INSERT INTO {table} VALUES (3)")
    assert values(pg, table) == [2, 3]


def test_a_pipeline_commits_together(pg, table):
    with pytest.raises(errors.DivisionByZero):
        pg.cursor().executemany(f"INSERT INTO {table} VALUES (6 / %s)", [[1], [0], [2]])
    pg.cursor().executemany(f"INSERT INTO {table} VALUES (6 / %s)", [[2], [3]])
    assert values(pg, table) == [2, 3]


def test_psycopg_can_evict_and_clear_its_prepared_statements(port):
    with connect(port, prepare_threshold=0) as pg:
        pg.prepared_max = 2
        for _ in range(2):
            assert [pg.execute(f"SELECT {n} + %s", [1]).fetchone()[0] for n in range(5)] == [1, 2, 3, 4, 5]
            pg.rollback()


def test_a_prepared_timestamp_is_the_same_on_every_run(pg):
    assert pg.info.parameter_status("integer_datetimes") == "on"
    sql = "SELECT TIMESTAMP '2024-05-06 07:08:09.123'"
    runs = [pg.execute(sql, prepare=True, binary=run >= 5).fetchone()[0] for run in range(10)]
    assert runs == [datetime(2024, 5, 6, 7, 8, 9, 123000)] * 10


@pytest.mark.parametrize("binary", [False, True])
def test_the_described_type_is_the_executed_type(pg, wire, table, binary):
    pg.execute(f"INSERT INTO {table} VALUES (1), (2)")
    (description,) = wire.ask(parse(f"SELECT round(avg(v), 2) AS a FROM {table}"), describe("S"), SYNC).bodies("T")
    oid = int.from_bytes(description[10:14])
    (value,) = wire.ask(bind(results=[binary]), execute(), SYNC).values
    assert pg.adapters.get_loader(oid, psycopg.pq.Format(binary))(oid).load(value) == Decimal("1.5")


def test_cancel_stops_the_query_and_keeps_the_connection(pg):
    pg.cancel_safe()  # with nothing running, it must not hit the next query
    assert pg.execute("SELECT 1").fetchone() == (1,)
    timer = threading.Timer(0.5, pg.cancel_safe)
    timer.start()
    with pytest.raises(errors.QueryCanceled):
        pg.execute(ENDLESS)
    timer.join()
    assert pg.execute("SELECT 2").fetchone() == (2,)
