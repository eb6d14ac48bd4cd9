"""Keeps each tab's workspace under a token, until the tab has been closed for a while."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from vizaug.core.mps_lock import lock_each_call
from vizaug.server.messages import Hello, Message, Refusal
from vizaug.views import devices
from vizaug.views.address import open_link
from vizaug.views.screen import Screen
from vizaug.views.workspace import Workspace

T = TypeVar("T")

_RELOAD_S = 15  # for so long, a closed tab keeps its images too, in case it is only reloading
_MAX_OPEN, _MAX_CLOSED = 500, 200
_GONE = (
    "Your uploads and corrected labels are gone: the server was restarted, or this tab was away for too "
    "long. Upload them again. The recipe came back from the address."
)


class Visitor:
    """One tab. All work on its workspace runs in its own thread, in order, and so holds up nobody else.

    Attributes:
        applied: The id of the last message whose events were applied.
        socket_lock: Held while a socket is served.
        displaced: Tells the newest socket to close, because the tab has opened another.
        transfers: How many uploads and downloads wait for its thread.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.token = secrets.token_urlsafe(32)
        self.screen = Screen(workspace)
        self.applied = self.transfers = 0
        self.socket_lock, self.displaced = asyncio.Lock(), asyncio.Event()
        self.closed_at = time.monotonic()
        self._thread = ThreadPoolExecutor(1, "vizaug visitor")
        self._trimming: Future[None] | None = None
        self._freed_at = 0.0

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

    def trim(self, now: float) -> bool:
        """Holds the cache to its budget, or empties it once the tab is closed. True if it empties it."""
        if self._trimming is None or self._trimming.done():
            if self.socket_lock.locked() or now - self.closed_at < _RELOAD_S:
                self._trimming = self.submit(lambda: self.screen.trim(now))
            elif self._freed_at < self.closed_at:
                self._trimming, self._freed_at = self.submit(self._free_images), now
        return self._freed_at == now

    def _free_images(self) -> None:
        self.screen = Screen(self.screen.workspace)
        self.screen.workspace.free_images()


class Visitors:
    """All tabs of the server. Only the event loop may call it."""

    def __init__(self) -> None:
        self._by_token: dict[str, Visitor] = {}

    def get(self, token: str | None) -> Visitor | None:
        return self._by_token.get(token or "")

    @contextlib.asynccontextmanager
    async def connect(self, hello: Hello) -> AsyncIterator[tuple[Visitor, asyncio.Event]]:
        """Gives a socket sole use of the tab's visitor. A copy of an open tab gets a visitor of its own."""
        known = self.get(hello.token)
        if known is not None and (hello.resumes or not known.socket_lock.locked()):
            visitor = known
        elif sum(each.socket_lock.locked() for each in self._by_token.values()) >= _MAX_OPEN:
            raise Refusal("The server is full.")
        else:
            visitor = Visitor(await asyncio.to_thread(_new_workspace, hello, known))

        def start() -> None:
            visitor.screen = Screen(visitor.screen.workspace)
            visitor.screen.apply("page", hello.page)
            if not (visitor is known and hello.is_own_query):
                open_link(visitor.screen.workspace, hello.query)

        visitor.displaced.set()
        displaced = visitor.displaced = asyncio.Event()
        async with visitor.socket_lock:
            self._by_token[visitor.token] = visitor
            visitor.submit(start)
            try:
                yield visitor, displaced
            finally:
                visitor.closed_at = time.monotonic()

    def clean_up(self, now: float, keep_s: float) -> bool:
        """Trims every cache, and forgets the tabs that closed over `keep_s` ago.

        Returns whether that frees a tab's images or uploads.
        """
        closed = [visitor for visitor in self._by_token.values() if not visitor.socket_lock.locked()]
        closed.sort(key=lambda it: (it.screen.workspace.has_own_data(), it.closed_at), reverse=True)
        gone = [it for at, it in enumerate(closed) if at >= _MAX_CLOSED or now - it.closed_at > keep_s]
        for visitor in gone:
            del self._by_token[visitor.token]
        freed = [visitor.trim(now) for visitor in self._by_token.values()]
        return bool(gone) or any(freed)


def _new_workspace(hello: Hello, original: Visitor | None) -> Workspace:
    workspace = Workspace() if original is None else Workspace(original.screen.workspace.store.clone())
    lost = _GONE if hello.had_own_data and original is None else None
    workspace.notices += filter(None, (lost, devices.gpu_problem()))
    return workspace
