"""Sends a frame of a drag to the browser as one batch, with nothing that the browser already knows.

Streamlit tells the browser that a run starts, that it is running, each container and that it has ended, and
the browser renders the whole page after each. That costs more than making the frame. Streamlit also drops a
frame that has not left when the next run starts, and with it the pictures that it brought.
"""

import functools
import time
from collections.abc import Callable

from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.runtime.app_session import AppSession
from streamlit.runtime.forward_msg_queue import ForwardMsgQueue

from vizaug.ui.turnstile import Turnstile

_PATIENCE_S = 0.5  # a longer run is told as usual, so that the page shows that it is working
_MOVING = '"moving":true'  # as web/channel.js writes it
_BOOKKEEPING = ("new_session", "session_status_changed", "script_finished")

# What lies at each place of the page: a container's settings, or None for an element.
_Layout = dict[tuple[int, ...], bytes | None]


class Outbox(ForwardMsgQueue):
    """One visitor's messages. `wake_in(seconds)` must have `flush` called after that long.

    `see` is shown each message as it comes.

    Attributes:
        is_streaming: A control is moving, so a fragment's run waits here until it is whole.
    """

    def __init__(
        self, wake_in: Callable[[float], object], see: Callable[[ForwardMsg], object] = lambda _: None
    ) -> None:
        super().__init__()
        self._see = see
        self.is_streaming = False
        self._wake_in = wake_in
        self._held_until = 0.0
        self._is_held = False
        self._ready: list[ForwardMsg] = []
        self._page: _Layout = {}
        self._run: _Layout = {}
        self._keeps_layout = False
        self._hashes: dict[tuple[int, ...], str] = {}  # of the elements that the browser has

    def enqueue(self, msg: ForwardMsg) -> None:
        if msg.HasField("new_session"):
            self._begin(is_fragment=bool(msg.metadata.run.fragment_ids))
        elif msg.HasField("script_finished"):
            self._finish(msg.script_finished)
        elif msg.metadata.delta_path:
            self._run[tuple(msg.metadata.delta_path)] = (
                None if _is_element(msg) else msg.delta.SerializeToString()
            )
        super().enqueue(msg)
        if msg.HasField("session_status_changed") and not msg.session_status_changed.script_is_running:
            self._release(only_news=self._is_held and self._keeps_layout)
            self._is_held = False
        self._see(msg)

    def flush(self) -> list[ForwardMsg]:
        self._is_held &= time.monotonic() < self._held_until
        if not self._is_held:
            self._release()
        ready, self._ready = self._ready, []
        return ready

    def is_empty(self) -> bool:
        return not self._ready and super().is_empty()

    def _release(self, only_news: bool = False) -> None:
        for msg in super().flush():
            place, content = tuple(msg.metadata.delta_path), msg.ref_hash or msg.hash
            if not only_news:
                self._ready.append(msg)
            elif _is_news(msg) and not (_is_element(msg) and content and self._hashes.get(place) == content):
                msg.metadata.cacheable = False  # the browser empties its cache only as runs end
                self._ready.append(msg)
            self._hashes[place] = content

    def _begin(self, is_fragment: bool) -> None:
        if self._run or not is_fragment:  # the run before was cut short, so the page may hold anything
            self._page = {}
        self._run, self._keeps_layout = {}, False
        self._is_held = self.is_streaming and is_fragment
        if self._is_held:
            self._release()
            self._held_until = time.monotonic() + _PATIENCE_S
            self._wake_in(_PATIENCE_S)

    def _finish(self, status: int) -> None:
        if status not in (ForwardMsg.FINISHED_SUCCESSFULLY, ForwardMsg.FINISHED_FRAGMENT_RUN_SUCCESSFULLY):
            self._keeps_layout = not self._run  # a callback has asked for other fragments instead
            return
        replaced = {
            place: self._page.pop(place)
            for place in list(self._page)
            if any(place[:depth] in self._run for depth in range(len(place), 0, -1))
        }
        self._keeps_layout = bool(replaced) and replaced == self._run
        self._page |= self._run
        self._run = {}


def batch_frames(session: AppSession) -> None:
    """May be called from any thread, and again."""
    session._call_soon_on_event_loop(functools.partial(_install, session))


def _install(session: AppSession) -> None:
    loop, wake, request_rerun = session._event_loop, session._message_enqueued_callback, session.request_rerun
    if wake is None or isinstance(session._browser_queue, Outbox):
        return

    def note_and_request(client_state: ClientState | None) -> None:
        widgets = client_state.widget_states.widgets if client_state else ()
        outbox.is_streaming = any(_MOVING in widget.json_value for widget in widgets)
        request_rerun(client_state)

    turnstile = Turnstile(note_and_request)
    outbox = Outbox(lambda seconds: loop.call_later(1.1 * seconds, wake), turnstile.see)
    for msg in session._browser_queue.flush():
        outbox.enqueue(msg)
    session._browser_queue = outbox
    session.request_rerun = turnstile.request  # type: ignore[method-assign, assignment]


def _is_element(msg: ForwardMsg) -> bool:
    return msg.HasField("ref_hash") or msg.delta.HasField("new_element")


def _is_news(msg: ForwardMsg) -> bool:
    return msg.WhichOneof("type") not in _BOOKKEEPING and not msg.delta.HasField("add_block")
