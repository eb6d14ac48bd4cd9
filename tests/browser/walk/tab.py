"""A browser's tab without the browser: it speaks Streamlit's protocol, so only the server takes time.

AppTest would not do: it has no components, sends no downloads, and cannot leave a run that hangs.
"""

import contextlib
import json
import struct
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import requests
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.sync.client import ClientConnection, connect

from tests.browser.walk.samples import File
from tests.browser.walk.server import Fault, Hang, Server

_SILENT_CPU_S, _SILENT_S = 30, 300  # by the server's own clock, which a busy machine does not hasten
_WATCHING_PROGRESS_S = 2
_ENDS = (ForwardMsg.FINISHED_SUCCESSFULLY, ForwardMsg.FINISHED_FRAGMENT_RUN_SUCCESSFULLY)


class Node(NamedTuple):
    """An element or a block of the page."""

    kind: str
    proto: Any
    path: tuple[int, ...]
    fragment: str
    run: str

    @property
    def key(self) -> str:
        return self.proto.id.split("-", 2)[-1]

    @property
    def data(self) -> Any:
        """A component's. Of a viewer's frame, the header."""
        if not (frame := self.proto.bytes):
            text = self.proto.json
        else:
            text = frame[4 : 4 + struct.unpack_from("<I", frame)[0]]
        return json.loads(text, parse_constant=self._refuse)

    def _refuse(self, constant: str) -> None:
        raise Fault(f"{self.key} is sent {constant}, which a browser's JSON does not have.")


@contextlib.contextmanager
def open_tab(server: Server) -> Iterator["Tab"]:
    """A new visitor, on the first page."""
    stream = f"ws{server.address.removeprefix('http')}/_stcore/stream"
    with (
        requests.Session() as http,
        connect(stream, max_size=None, compression=None, proxy=None, ping_interval=None) as socket,
    ):
        http.trust_env = False  # no proxy
        http.headers["X-Xsrftoken"] = http.get(f"{server.address}/_stcore/health").cookies["_streamlit_xsrf"]
        tab = Tab(server, http, socket)
        tab.go_to("")
        yield tab


class Tab:
    def __init__(self, server: Server, http: requests.Session, socket: ClientConnection) -> None:
        self.server, self._http, self._socket = server, http, socket
        self.pages, self.page = list[str](), ""
        self._nodes: dict[tuple[int, ...], Node] = {}
        self._states: dict[str, WidgetState] = {}
        self._session = self._page_hash = self._run = ""
        self._serial = 0

    def nodes(self, kind: str | None = None) -> list[Node]:
        return [node for _, node in sorted(self._nodes.items()) if kind in (None, node.kind)]

    def components(self, name: str) -> list[Node]:
        return [each for each in self.nodes("bidi_component") if each.proto.component_name.startswith(name)]

    def find(self, key: str) -> Node | None:
        """The widget with this key, or else the first whose key starts so."""
        widgets = [
            node for node in self.nodes() if getattr(node.proto, "id", "") and node.key.startswith(key)
        ]
        return min(widgets, key=lambda node: node.key != key, default=None)

    def children(self, parent: Node) -> list[Node]:
        return [node for node in self.nodes() if node.path[:-1] == parent.path]

    def go_to(self, page: str) -> None:
        self.page, self._page_hash = page, ""
        self._rerun("")

    def set(self, node: Node, **value: Any) -> None:
        """`value` is one field of a WidgetState."""
        self._states[node.proto.id] = WidgetState(id=node.proto.id, **value)
        self._rerun(node.fragment)

    def press(self, node: Node) -> None:
        self._rerun(node.fragment, WidgetState(id=node.proto.id, trigger_value=True))

    def post(self, node: Node, *edits: dict[str, Any], moving: bool = False, **state: Any) -> None:
        """Sends a message, as web/channel.js does."""
        self._serial += 1
        message = {**state, "id": f"walk-{self._serial}", "edits": edits, "moving": moving}
        self.set(node, json_value=json.dumps({"message": message}))

    def trigger(self, node: Node, event: str, value: Any) -> None:
        id_ = f"$$STREAMLIT_INTERNAL_KEY_{node.proto.id}__events"
        events = json.dumps([{"event": event, "value": value}])
        self._rerun(node.fragment, WidgetState(id=id_, json_trigger_value=events))

    def upload(self, node: Node, files: Sequence[File]) -> None:
        asking = {
            "request_id": "up",
            "session_id": self._session,
            "file_names": [each.name for each in files],
        }
        places = self._ask(BackMsg(file_urls_request=asking), "file_urls_response").file_urls
        sent = []
        for file, place in zip(files, places, strict=True):
            self._http.put(self.server.address + place.upload_url, files={"file": file}).raise_for_status()
            sent.append(
                {"name": file.name, "size": len(file.data), "file_id": place.file_id, "file_urls": place}
            )
        self.set(node, file_uploader_state_value={"uploaded_file_info": sent})

    def download(self, node: Node) -> requests.Response:
        url = node.proto.url
        if id_ := node.proto.deferred_file_id:
            asking = {"request_id": "down", "session_id": self._session, "deferred_file": {"file_id": id_}}
            answer = self._ask(BackMsg(backend_operation_request=asking), "backend_operation_response")
            if answer.error_msg:
                self.server.check_log()
                raise Fault(answer.error_msg)
            url = answer.deferred_file.url
        response = self._http.get(self.server.address + url)
        response.raise_for_status()
        return response

    def _ask(self, request: BackMsg, answer: str) -> Any:
        self._socket.send(request.SerializeToString())
        return next(getattr(message, kind) for kind, message in self._arriving() if kind == answer)

    def _rerun(self, fragment: str, *triggers: WidgetState) -> None:
        request = {
            "widget_states": {"widgets": [*self._states.values(), *triggers]},
            "page_script_hash": self._page_hash,
            "page_name": self.page,
            "fragment_id": fragment,
        }
        self._socket.send(BackMsg(rerun_script=request).SerializeToString())
        run, began = None, self.server.cpu_seconds()
        for kind, message in self._arriving():
            if kind == "new_session":
                run = message.metadata.run
            is_over = kind == "script_finished" and message.script_finished in _ENDS
            if message.delta.new_element.HasField("progress"):  # the next move cuts long work short
                is_over = self.server.cpu_seconds() - began > _WATCHING_PROGRESS_S
            if is_over and run is not None:
                self._drop_stale(run.script_run_id, run.fragment_ids)
                return

    def _arriving(self) -> Iterator[tuple[str, ForwardMsg]]:
        while True:
            message = ForwardMsg.FromString(self._receive())
            kind = message.WhichOneof("type")
            if kind == "new_session":
                self._session = message.new_session.initialize.session_id or self._session
                self._run = message.metadata.run.script_run_id
            elif kind == "navigation":
                paths = {each.page_script_hash: each.url_pathname for each in message.navigation.app_pages}
                self.pages, self._page_hash = list(paths.values()), message.navigation.page_script_hash
                self.page = paths[self._page_hash]
            elif kind == "delta":
                self._place(message)
            yield kind, message

    def _receive(self) -> bytes:
        began, began_cpu = time.monotonic(), self.server.cpu_seconds()
        while time.monotonic() - began < _SILENT_S and self.server.cpu_seconds() - began_cpu < _SILENT_CPU_S:
            try:
                return self._socket.recv(timeout=0.2)
            except TimeoutError:
                self.server.check_memory()
        raise Hang(f"The server has been silent for {time.monotonic() - began:.0f} s.")

    def _place(self, message: ForwardMsg) -> None:
        delta, path = message.delta, tuple(message.metadata.delta_path)
        if delta.HasField("new_transient"):
            return
        holder = delta.add_block if delta.HasField("add_block") else delta.new_element
        if not delta.HasField("add_block") and path in self._nodes:
            self._nodes = {at: node for at, node in self._nodes.items() if at[: len(path)] != path}
        kind = holder.WhichOneof("type")
        proto = getattr(holder, kind) if kind else holder
        self._nodes[path] = Node(kind, proto, path, delta.fragment_id, self._run)
        if getattr(proto, "set_value", False):
            self._states.pop(proto.id, None)

    def _drop_stale(self, run: str, fragments: Sequence[str]) -> None:
        gone: list[tuple[int, ...]] = []
        rerun = [node.path for node in self._nodes.values() if node.fragment in fragments and node.run == run]
        for path, node in sorted(self._nodes.items()):
            is_within = any(path[: len(each)] == each for each in (*gone, *rerun))
            if node.run != run and (not fragments or node.fragment in fragments or is_within):
                gone.append(path)
                del self._nodes[path]
        shown = {getattr(node.proto, "id", "") for node in self._nodes.values()}
        self._states = {id_: state for id_, state in self._states.items() if id_ in shown}
