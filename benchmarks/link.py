"""A slow network between the browser and the server.

It is a relay of its own, because Chromium's throttling need not delay each message of a WebSocket.
"""

import contextlib
import queue
import socket
import socketserver
import threading
import time
from collections.abc import Iterator

from tests.helpers.browser import LOOPBACK


@contextlib.contextmanager
def slow_link(address: str, latency_ms: float, bits_a_second: float) -> Iterator[str]:
    """Another address of the server at `address`. `latency_ms` is that of a round trip."""
    port = int(address.rpartition(":")[2])
    up, down = (_Wire(latency_ms / 2000, bits_a_second / 8) for _ in range(2))

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection((LOOPBACK, port)) as server:
                threading.Thread(target=up.carry, args=(self.request, server), daemon=True).start()
                down.carry(server, self.request)

    with socketserver.ThreadingTCPServer((LOOPBACK, 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{relay.server_address[1]}"
        finally:
            relay.shutdown()


class _Wire:
    """One direction, which all connections share."""

    def __init__(self, delay_s: float, bytes_a_second: float) -> None:
        self._delay_s, self._rate = delay_s, bytes_a_second
        self._free_at = 0.0
        self._lock = threading.Lock()

    def carry(self, source: socket.socket, sink: socket.socket) -> None:
        under_way: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
        threading.Thread(target=self._take, args=(source, under_way), daemon=True).start()
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for due, chunk in iter(under_way.get, (0, b"")):
                time.sleep(max(due - time.monotonic(), 0))
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)

    def _take(self, source: socket.socket, under_way: queue.SimpleQueue[tuple[float, bytes]]) -> None:
        with contextlib.suppress(OSError):
            while chunk := source.recv(16384):
                with self._lock:
                    self._free_at = max(self._free_at, time.monotonic()) + len(chunk) / self._rate
                    under_way.put((self._free_at + self._delay_s, chunk))
        under_way.put((0, b""))
