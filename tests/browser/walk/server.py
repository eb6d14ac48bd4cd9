"""The server that is walked, and what it complains of."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from tests.browser.walk.watched import OUTWARD
from tests.helpers.browser import serve, server_process

# What the default limit lets through is slow by right, and could not be told from a hang.
_SETTINGS = {"VIZAUG_MAX_ARRAY_GIB": "0.05", "NO_ALBUMENTATIONS_UPDATE": ""}
_MOST_BYTES = 4 * 2**30
_MOST_CPU_S, _MOST_S = 30, 300  # the first is by the server's own clock, which a busy machine does not hasten


class Fault(AssertionError):
    """The app did what no use of it should bring about."""


class Hang(Fault):
    """The server is of no further use."""


class Server:
    def __init__(self, address: str, log: Path) -> None:
        self.address, self.process = address, server_process(address)
        self._log, self._read = log, 0

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def watch(self, action: Callable[[], object]) -> None:
        """Runs `action`, which waits for the server, and gives up if that hangs or grows too large."""
        began, began_cpu, thread = time.monotonic(), self.cpu_seconds(), ThreadPoolExecutor(1)
        outcome = thread.submit(action)
        thread.shutdown(wait=False)
        while not wait([outcome], timeout=0.2).done:
            if (size := self.process.memory_info().rss) > _MOST_BYTES:
                raise Hang(f"The server has grown to {size / 2**30:.1f} GiB.")
            if time.monotonic() - began > _MOST_S or self.cpu_seconds() - began_cpu > _MOST_CPU_S:
                raise Hang(f"The server has not answered for {time.monotonic() - began:.0f} s.")
        if outcome.exception() is not None:
            self.check_log()  # which tells more
        outcome.result()

    def check_log(self) -> None:
        """Every failure that a page words as a sentence leaves its traceback here."""
        whole = self._log.read_text(errors="replace")
        news, self._read = whole[self._read :], len(whole)
        if "Traceback" in news or OUTWARD in news:
            raise Fault(news)


@contextlib.contextmanager
def watched_server(port: int | None = None, flags: Sequence[str] = ()) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with serve(
            port=port, flags=flags, module="tests.browser.walk.watched", settings=_SETTINGS, log=log
        ) as address:
            yield Server(address, log)
