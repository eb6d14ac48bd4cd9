"""Lets what a page computes at rest give way to other visitors' moving frames.

A rest (lossless pictures, badges, tabs, the address) costs several moving frames. The more visitors are
tuning, the longer each browser waits before it asks for one, which bounds the rests a second however many
they are. The browser's own timer ends the wait, so nothing stays out of date.
"""

import os
import threading
import time

_TUNING_S = 10  # since a visitor's last move
_REST_MS = 250  # about what a rest costs, with room to spare
_FEW = 2  # others, who are not worth waiting for


class Crowd:
    def __init__(self, cores: int = os.cpu_count() or 1) -> None:
        self._share = max(cores // 2, 1)
        self._moved_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def note_move(self, visitor: str) -> None:
        with self._lock:
            self._moved_at[visitor] = time.monotonic()

    def forget(self, visitor: str) -> None:
        with self._lock:
            self._moved_at.pop(visitor, None)

    def pause_ms(self, visitor: str) -> int:
        """How much longer than usual this visitor's controls must be still before the page rests."""
        since = time.monotonic() - _TUNING_S
        with self._lock:
            self._moved_at = {each: at for each, at in self._moved_at.items() if at > since}
            others = len(self._moved_at.keys() - {visitor})
        return max(others - _FEW, 0) * _REST_MS // self._share


CROWD = Crowd()
