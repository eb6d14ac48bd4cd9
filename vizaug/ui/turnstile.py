"""Keeps a fragment's rerun out of the way of the whole page's.

Controls send messages by themselves, such as when they come to rest, so one may arrive as the visitor turns
to another page. Streamlit would merge the two requests, and lose the new page or draw the old one into it.
"""

from collections.abc import Callable

from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg


class Turnstile:
    """One visitor's requests. `run` gets each when it is due, or never if its page has been left."""

    def __init__(self, run: Callable[[ClientState | None], object]) -> None:
        self._run = run
        self._page: str | None = None
        self._is_page_running = False
        self._waiting: list[ClientState] = []

    def request(self, state: ClientState | None) -> None:
        if state is None or not state.fragment_id:
            self._is_page_running, self._waiting = True, []  # it brings every control's newest value
            self._run(state)
        elif self._is_page_running:
            self._waiting.append(state)
        elif self._page in (None, state.page_script_hash):
            self._run(state)

    def see(self, msg: ForwardMsg) -> None:
        """Takes each message on its way to the browser."""
        if msg.HasField("navigation"):
            self._page = msg.navigation.page_script_hash
        elif msg.HasField("new_session"):
            self._is_page_running = not msg.metadata.run.fragment_ids
        elif msg.HasField("script_finished") and msg.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
            self._is_page_running = False
        if not self._is_page_running:
            waiting, self._waiting = self._waiting, []
            for state in waiting:
                self.request(state)
