"""A visitor that speaks the app's socket and routes as static/connection.js does, without a browser."""

import contextlib
import json
import struct
from urllib.parse import unquote

import requests
from websockets.sync.client import connect

PATIENCE_S = 240


class SocketClient:
    """`frame` is the header of the newest frame. `hello` overrides the fields of the first message."""

    def __init__(self, address, page="playground", max_queue=16, **hello):
        self.root, self.http = f"{address}/_vizaug", requests.Session()
        origin = "/".join(address.split("/")[:3])
        options = {
            "origin": origin,
            "max_size": None,
            "max_queue": max_queue,
            "proxy": None,
            "compression": None,
        }
        self._stack = contextlib.ExitStack()
        self.socket = self._stack.enter_context(connect(f"ws{self.root[4:]}/socket", **options))
        self.socket.send(json.dumps(hello))
        welcome = json.loads(self.socket.recv(PATIENCE_S))
        self.token, self.serial, self.frame = welcome["token"], welcome["applied"], None
        self.http.trust_env = False
        self.http.headers.update({"origin": origin, "x-vizaug-token": self.token})
        if page is not None:
            self.send("page", page)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()
        self.http.close()

    def post(self, *events, probes=None):
        """Sends one message of (key, value, moving) events, and does not wait for its answer."""
        self.serial += 1
        listed = [dict(zip(("key", "value", "moving"), event, strict=False)) for event in events]
        self.socket.send(json.dumps({"id": self.serial, "events": listed, "probes": probes or {}}))

    def receive(self, timeout=PATIENCE_S):
        """The next frame's header. Progress is skipped."""
        while isinstance(data := self.socket.recv(timeout), str):
            pass
        self.frame = json.loads(data[4 : 4 + struct.unpack_from("<I", data)[0]])
        return self.frame

    def wait(self, for_tasks=True, timeout=PATIENCE_S):
        """Waits for the answer to the last message, and for the end of any task."""
        while self.receive(timeout)["id"] < self.serial or (for_tasks and self.widgets("Task")):
            pass
        return self.frame

    def send(self, key, value=None, moving=False):
        self.post((key, value, moving))
        return self.wait()

    def rest(self):
        self.post()
        return self.wait()

    def widgets(self, *types):
        """Those of the newest frame, all or of these types. A moving frame lacks the frozen ones."""

        def walk(widget):
            yield widget
            for child in widget.get("children", ()):
                yield from walk(child)

        found = (widget for root in self.frame["regions"].values() for widget in walk(root))
        return [widget for widget in found if not types or widget["type"] in types]

    def __getitem__(self, key):
        return {widget.get("key"): widget for widget in self.widgets()}[key]

    def alerts(self):
        return [line for alert in self.widgets("Alert") for line in alert["lines"]]

    def upload(self, key, files):
        """`files` maps names to bytes. Gives the route's refusal, or ""."""
        parts = [("files", item) for item in files.items()]
        response = self.http.post(f"{self.root}/upload", params={"key": key}, files=parts, timeout=PATIENCE_S)
        self.rest()
        return "" if response.ok else response.json()["error"]

    def download(self, key):
        """The file's name and content. A refusal is raised, with its message."""
        response = self.http.post(f"{self.root}/download", params={"key": key}, timeout=PATIENCE_S)
        if not response.ok:
            raise requests.HTTPError(response.json()["error"], response=response)
        return unquote(response.headers["content-disposition"].partition("''")[2]), response.content
