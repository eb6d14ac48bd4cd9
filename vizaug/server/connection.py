"""Serves one tab's socket: messages in, frames out.

A frame answers all the messages that have come by then, so a drag builds no backlog. Nothing is sent
unasked but progress, of which only the newest waits, so a slow client costs no memory.
"""

import asyncio
import contextlib
import functools
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.websockets import WebSocket, WebSocketDisconnect

from vizaug.server.messages import MAX_MESSAGE_LENGTH, MAX_MESSAGES_A_SECOND, Hello, Message, Refusal
from vizaug.server.origins import is_same_origin
from vizaug.server.visitors import Visitor, Visitors
from vizaug.views.progress import Interrupted, reporting_to
from vizaug.views.screen import PATIENCE_S
from vizaug.views.viewer.frames import Probes

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

_HELLO_S = 10
_MAX_UNANSWERED = 64
_PROGRESS_INTERVAL_S = 0.1


async def serve_socket(visitors: Visitors, socket: WebSocket) -> None:
    if not is_same_origin(socket.headers):
        return await socket.close(WS_1008_POLICY_VIOLATION)
    await socket.accept()
    try:
        hello = await asyncio.wait_for(_receive(socket, Hello), _HELLO_S)
        async with visitors.connect(hello) as (visitor, displaced):
            await _Connection(socket, visitor).serve(displaced)
    except* Refusal as refusals:
        with contextlib.suppress(WebSocketDisconnect):
            await socket.close(WS_1008_POLICY_VIOLATION, str(refusals.exceptions[0]))
    except* (WebSocketDisconnect, TimeoutError):
        pass


async def _receive(socket: WebSocket, model: type[M]) -> M:
    received = await socket.receive()
    if received["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    text = received.get("text") or ""
    if len(text) > MAX_MESSAGE_LENGTH:
        raise Refusal("The message is too large.")
    try:
        return model.model_validate_json(text)
    except ValidationError:
        raise Refusal("The message is not valid.") from None


class _Connection:
    def __init__(self, socket: WebSocket, visitor: Visitor) -> None:
        self._socket, self._visitor, self._loop = socket, visitor, asyncio.get_running_loop()
        self._inbox: list[Message] = []
        self._has_mail, self._has_progress = asyncio.Event(), asyncio.Event()
        self._progress: tuple[float | None, str] | None = None
        self._is_closed = False

    async def serve(self, displaced: asyncio.Event) -> None:
        visitor = self._visitor
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._listen())
                tasks.create_task(self._answer())
                tasks.create_task(self._send_progress())
                await displaced.wait()
                raise Refusal("Another socket has taken over.")
        finally:
            self._is_closed = True
            visitor.submit(functools.partial(visitor.apply, self._inbox))

    async def _listen(self) -> None:
        arrivals: deque[float] = deque(maxlen=MAX_MESSAGES_A_SECOND)
        while True:
            message, now = await _receive(self._socket, Message), time.monotonic()
            if len(self._inbox) >= _MAX_UNANSWERED or (
                len(arrivals) == arrivals.maxlen and now - arrivals[0] < 1
            ):
                raise Refusal("Too many messages.")
            arrivals.append(now)
            self._inbox.append(message)
            self._has_mail.set()

    async def _answer(self) -> None:
        visitor, moving = self._visitor, False
        await self._socket.send_json(
            {"token": visitor.token, "applied": await visitor.run(lambda: visitor.applied)}
        )
        while True:
            await self._has_mail.wait()
            self._has_mail.clear()
            messages, self._inbox = self._inbox, []
            if messages:
                moving = bool(messages[-1].events) and all(
                    it.moving for each in messages for it in each.events
                )
            probes = {key: pixels for message in messages for key, pixels in message.probes.items()}
            frame = await self._run(functools.partial(self._frame, messages, moving, probes), PATIENCE_S)
            if frame is not None:
                await self._socket.send_bytes(frame)
                if (task := visitor.screen.pending_task()) is None:
                    continue
                await self._run(functools.partial(visitor.screen.run_task, task), 0)
            self._has_mail.set()

    def _frame(self, messages: list[Message], moving: bool, probes: Probes) -> bytes:
        self._visitor.apply(messages)
        return self._visitor.screen.frame(self._visitor.applied, moving, probes)

    async def _run(self, work: Callable[[], T], patience_s: float) -> T | None:
        """Runs `work` in the visitor's thread. After `patience_s` it shows progress, and may be stopped."""
        due = time.monotonic() + patience_s

        def report(fraction: float | None, text: str) -> None:
            if fraction is not None:
                if time.monotonic() < due:
                    return
                if self._is_closed or self._visitor.transfers or any(it.events for it in self._inbox):
                    raise Interrupted
            self._progress = (fraction, text)
            self._loop.call_soon_threadsafe(self._has_progress.set)

        def interruptibly() -> T | None:
            with contextlib.suppress(Interrupted), reporting_to(report):
                return work()
            return None

        try:
            # Shielded, since the work holds edits that must not be dropped with a closing socket.
            return await asyncio.shield(asyncio.wrap_future(self._visitor.submit(interruptibly)))
        finally:
            self._progress = None

    async def _send_progress(self) -> None:
        while True:
            await self._has_progress.wait()
            self._has_progress.clear()
            if self._progress is not None:
                await self._socket.send_json({"progress": self._progress})
                await asyncio.sleep(_PROGRESS_INTERVAL_S)
