"""Limits, slow readers, and clients that leave."""

import struct
import time

import pytest

from frazil.errors import Error
from frazil.server.pgwire import portal
from frazil.server.serve import loopback_address
from tests.server.harness import ENDLESS, FLUSH, SYNC, Wire, bind, eventually, execute, parse, query, serving


def is_admitted(port):
    with Wire(port) as wire:
        return wire.greeting.tags.endswith("Z")


def send_cancel(port, key):
    with Wire(port, sign_in=False) as canceller:
        assert canceller.ask(struct.pack("!ii", 16, 80877102) + key) == []


def test_a_full_server_refuses_clients_but_takes_cancel_requests(lake):
    with serving(lake, connections=1) as port, Wire(port) as first, Wire(port) as second:
        assert second.greeting.sqlstate == "53300"
        first.ask(parse(ENDLESS), bind(), execute(), SYNC, until="2")
        send_cancel(port, first.greeting.bodies("K")[0])
        assert first.ask().sqlstate == "57014"


def test_a_cancel_request_needs_the_secret(port, wire):
    key = wire.greeting.bodies("K")[0]
    wire.ask(parse("SELECT 1"), bind(), until="2")
    send_cancel(port, key[:7] + bytes([key[7] ^ 1]))
    assert wire.ask(execute(), SYNC).values == [b"1"]


def test_a_vanished_client_frees_its_query_and_its_place(lake):
    with serving(lake, connections=1) as port:
        with Wire(port) as wire:
            wire.socket.sendall(query(ENDLESS))
            time.sleep(0.3)
        assert eventually(lambda: is_admitted(port))


def test_a_write_without_its_sync_is_rolled_back(lake, table):
    with serving(lake) as port, Wire(port) as wire:
        assert wire.ask(parse(f"INSERT INTO {table} VALUES (1)"), bind(), execute(), FLUSH, until="C").tags == "12C"
    with serving(lake) as port, Wire(port) as wire:
        assert wire.ask(query(f"SELECT count(*) FROM {table}")).values == [b"0"]


def test_rows_are_not_encoded_ahead_of_a_slow_reader(port, wire, monkeypatch):
    encoded, encode = [], portal.data_rows
    monkeypatch.setattr(portal, "data_rows", lambda batch, *rest: encoded.append(len(batch)) or encode(batch, *rest))
    wire.ask(query("SELECT n, repeat('x', 200) FROM generate_series(1, 1000000000) AS g(n)"), until="D")

    def has_stalled():
        before = sum(encoded)
        time.sleep(0.5)
        return sum(encoded) == before

    assert eventually(has_stalled)
    assert sum(encoded) < 200_000
    send_cancel(port, wire.greeting.bodies("K")[0])
    rest = wire.ask()
    assert (rest.tags[-3:], rest.sqlstate) == ("DEZ", "57014")


def test_stalled_messages_time_out_but_idle_clients_stay(lake):
    with (
        serving(lake, startup_seconds=1, message_seconds=0.2) as port,
        Wire(port) as idle,
        Wire(port) as stalled,
        Wire(port, sign_in=False) as silent,
    ):
        assert stalled.ask(query("SELECT 1")[:-3]).sqlstate == "08P01"
        assert silent.ask().sqlstate == "08P01"
        assert idle.ask(query("SELECT 1")).values == [b"1"]


def test_statements_and_portals_are_bounded(lake):
    with serving(lake, prepared_statements=1, portals=1) as port, Wire(port) as wire:
        assert wire.ask(parse("SELECT 1", "a"), parse("SELECT 1", "b"), SYNC).sqlstate == "54000"
        assert wire.ask(bind("a", "p"), bind("a", "q"), SYNC).sqlstate == "54000"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_only_loopback_addresses_pass(host):
    assert [loopback_address(name) for name in ("localhost", "::1")] == ["127.0.0.1", "::1"]
    with pytest.raises(Error, match="no sign-in"):
        loopback_address(host)
