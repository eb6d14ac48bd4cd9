"""The server that is walked, and what it complains of."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from tests.browser.walk.watched import OUTWARD
from tests.helpers.browser import serve, server_process

# What the default limit lets through is slow by right, and could not be told from a hang.
_SETTINGS = {"VIZAUG_MAX_ARRAY_GIB": "0.05", "NO_ALBUMENTATIONS_UPDATE": ""}
_MOST_BYTES = 4 * 2**30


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

    def check_memory(self) -> None:
        if (size := self.process.memory_info().rss) > _MOST_BYTES:
            raise Hang(f"The server has grown to {size / 2**30:.1f} GiB.")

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
