"""Keeps each tab's workspace under a token, until the tab has been closed for a while."""

import asyncio
import secrets
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from vizaug.core.mps_lock import lock_each_call
from vizaug.server.messages import Hello, Message
from vizaug.views import devices
from vizaug.views.address import open_link
from vizaug.views.screen import Screen
from vizaug.views.workspace import Workspace

T = TypeVar("T")

_RELOAD_S = 15  # for so long, a closed tab keeps its images too, in case it is only reloading
_MAX_CLOSED = 200
_GONE = (
    "Your uploads and corrected labels are gone: the server was restarted, or this tab was away for too "
    "long. Upload them again. The recipe came back from the address."
)


class Visitor:
    """One tab. All work on its workspace runs in its own thread, in order, and so holds up nobody else.

    Attributes:
        applied: The id of the last message whose events were applied.
        connection: The task that serves its socket, while there is one.
        requests: How many uploads and downloads wait for its thread.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.token = secrets.token_urlsafe(32)
        self.screen = Screen(workspace)
        self.applied = self.requests = 0
        self.connection: asyncio.Task[object] | None = None
        self.closed_at = time.monotonic()
        self._thread = ThreadPoolExecutor(1, "vizaug visitor")
        self._trimming: Future[None] | None = None

    def submit(self, work: Callable[[], T]) -> Future[T]:
        return self._thread.submit(lock_each_call()(work))

    async def run(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self.submit(work))

    def apply(self, messages: Iterable[Message]) -> None:
        """Applies each message once, although a tab sends it again if its answer was lost."""
        for message in messages:
            if message.id > self.applied:
                self.applied = message.id
                for event in message.events:
                    self.screen.apply(event.key, event.value, event.moving)

    def trim(self, now: float) -> None:
        if self._trimming is None or self._trimming.done():
            is_away = self.connection is None and now - self.closed_at > _RELOAD_S
            self._trimming = self.submit(self._free_images if is_away else lambda: self.screen.trim(now))

    def _free_images(self) -> None:
        self.screen = Screen(self.screen.workspace)
        self.screen.workspace.free_images()


class Visitors:
    """All tabs of the server. Only the event loop may call it."""

    def __init__(self) -> None:
        self._by_token: dict[str, Visitor] = {}

    def get(self, token: str | None) -> Visitor | None:
        return self._by_token.get(token or "")

    async def admit(self, hello: Hello) -> Visitor:
        """The tab's visitor, now served by the calling task. A copy of an open tab gets one of its own."""
        known = self.get(hello.token)
        if known is not None and (hello.resumes or known.connection is None):
            while (earlier := known.connection) is not None:
                earlier.cancel()
                await asyncio.wait([earlier])
            visitor = known
        else:
            visitor = Visitor(await asyncio.to_thread(_new_workspace, hello, known))
        visitor.connection = asyncio.current_task()
        self._by_token[visitor.token] = visitor

        def start() -> None:
            visitor.screen = Screen(visitor.screen.workspace)
            if not (visitor is known and hello.is_own_query):
                open_link(visitor.screen.workspace, hello.query)

        visitor.submit(start)
        return visitor

    def clean_up(self, now: float, keep_s: float) -> bool:
        """Trims every cache, and forgets the tabs that closed over `keep_s` ago. Returns whether any did."""
        closed = [visitor for visitor in self._by_token.values() if visitor.connection is None]
        closed.sort(key=lambda it: (it.screen.workspace.store.has_own_data(), it.closed_at), reverse=True)
        gone = [it for at, it in enumerate(closed) if at >= _MAX_CLOSED or now - it.closed_at > keep_s]
        for visitor in gone:
            del self._by_token[visitor.token]
        for visitor in self._by_token.values():
            visitor.trim(now)
        return bool(gone) or any(now - visitor.closed_at < 2 * _RELOAD_S for visitor in closed)


def _new_workspace(hello: Hello, original: Visitor | None) -> Workspace:
    workspace = Workspace() if original is None else Workspace(original.screen.workspace.store.clone())
    lost = _GONE if hello.had_own_data and original is None else None
    workspace.notices += filter(None, (lost, devices.gpu_problem()))
    return workspace
