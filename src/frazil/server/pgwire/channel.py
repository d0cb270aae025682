"""One client's socket: whole messages in, bytes out no faster than the client reads them."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from frazil.errors import Error, State
from frazil.server.pgwire.limits import Limits
from frazil.server.pgwire.requests import Request, check_tag, parse_request, violation


class Channel(asyncio.StreamReaderProtocol):
    """Unlike a plain stream, it notices that the client has left while nobody is reading."""

    def __init__(self, limits: Limits, on_open: Callable[["Channel"], None]) -> None:
        self._limits = limits
        self._on_open = on_open
        self._reader = asyncio.StreamReader()
        self.is_abandoned = False
        super().__init__(self._reader, self._opened)

    def _opened(self, _: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        # Otherwise each reply after the first waits 40 ms for the client's delayed acknowledgement.
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._on_open(self)

    def eof_received(self) -> bool | None:
        self.is_abandoned = True
        return super().eof_received()

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_abandoned = True
        super().connection_lost(exc)

    async def read_startup_packet(self) -> bytes:
        async with _deadline(self._limits.startup_seconds, "a start-up packet"):
            return await self._read_body(self._limits.startup_bytes)

    async def read_request(self) -> Request:
        tag = await self._reader.readexactly(1)
        check_tag(tag)
        async with _deadline(self._limits.message_seconds, "the rest of a message"):
            return parse_request(tag, await self._read_body(self._limits.message_bytes))

    async def _read_body(self, limit: int) -> bytes:
        size = int.from_bytes(await self._reader.readexactly(4), signed=True)
        if size < 4:
            raise violation(f"invalid message length {size}")
        if size > limit:
            raise Error(State.PROGRAM_LIMIT_EXCEEDED, f"a message of {size} bytes is over the limit of {limit}")
        return await self._reader.readexactly(size - 4)

    async def send(self, data: bytes) -> None:
        self._writer.write(data)
        await self._writer.drain()

    def close(self, last_words: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(last_words)
        self._writer.close()
        asyncio.get_running_loop().call_later(self._limits.message_seconds, self._drop_unread)

    def _drop_unread(self) -> None:
        """Closing waits for the client to read what is queued, which it may never do."""
        if self._writer.transport.get_write_buffer_size():
            self._writer.transport.abort()


@asynccontextmanager
async def _deadline(seconds: float, what: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise violation(f"gave up waiting for {what} after {seconds:g} s") from None
