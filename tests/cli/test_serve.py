import re
import signal
import socket

import pytest

from tests.server.harness import ENDLESS, SYNC, Wire, bind, connect, execute, parse


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_serves_until_a_signal_even_with_a_query_running(frazil, stop):
    server = frazil.start("serve", "--pg-port", "0", "--no-auth", "--flight-port", "0", "--http-port", "0")
    port = int(re.search(r"postgresql://127\.0\.0\.1:(\d+)/lake", server.stdout.readline())[1])
    with connect(port) as pg:
        assert pg.execute("SELECT 6 * 7").fetchone() == (42,)
    with Wire(port) as idle, Wire(port) as busy:
        busy.ask(parse(ENDLESS), bind(), execute(), SYNC, until="2")
        server.send_signal(stop)
        assert (idle.ask().sqlstate, busy.ask().sqlstate) == ("57P01", "57P01")
    assert server.wait(30) == 0
    assert server.stderr.read().splitlines() == [
        "NOTICE: Arrow Flight SQL is not served by this version",
        "NOTICE: HTTP is not served by this version",
    ]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [([], "already in use"), (["--host", "0.0.0.0"], "no sign-in"), (["--host", "0.0.0.0", "--no-auth"], "no sign-in")],
)
def test_refusals(frazil, arguments, complaint):
    # The port is ours, so nothing could listen beyond loopback even if the check were broken.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = frazil("serve", "--pg-port", str(taken.getsockname()[1]), *arguments)
    assert (result.returncode, result.stdout) == (1, "")
    assert complaint in result.stderr
    assert "Traceback" not in result.stderr
