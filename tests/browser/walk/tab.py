"""A browser's tab without the browser, so that only the server takes time."""

import json
import struct
from typing import Any

from tests.browser.walk.server import Fault, Server
from tests.helpers.browser import ROOT
from tests.helpers.socket_client import SocketClient

PAGES = sorted(path.stem for path in (ROOT / "pages").glob("*.py"))
Widget = dict[str, Any]

_WATCHING_PROGRESS_S = 2  # of the server's CPU time


class Tab(SocketClient):
    """A visitor who does not wait for long work: the next move cuts it short."""

    def __init__(self, server: Server, page: str = "playground", **hello: object) -> None:
        self.server = server
        super().__init__(server.address, page, **hello)

    @property
    def page(self) -> str:
        return self.frame["page"]

    @property
    def is_at_rest(self) -> bool:
        return self.frame["id"] == self.serial and not self.frame["moving"] and not self.widgets("Task")

    def wait(self) -> None:
        until = self.server.cpu_seconds() + _WATCHING_PROGRESS_S
        while True:
            if isinstance(data := self.socket.recv(), bytes):
                header = data[4 : 4 + struct.unpack_from("<I", data)[0]]
                self.frame = json.loads(header, parse_constant=refuse_constant)
                if self.frame["id"] == self.serial and not self.widgets("Task"):
                    return
            elif self.frame and self.server.cpu_seconds() > until and json.loads(data)["progress"][0]:
                return  # work that tells its progress can be interrupted

    def drag(self, key: str, value: object) -> None:
        """Moves a control, and lets go of it."""
        self.send(key, value, moving=True)
        self.rest()

    def reload(self) -> None:
        self.__exit__()
        hello = {"token": self.token, "resumes": True, "query": self.frame["query"], "is_own_query": True}
        self.__init__(self.server, self.page, **hello)

    def within_reach(self) -> list[Widget]:
        """The enabled widgets that have a key. A dialog covers all but its own."""

        def flatten(widget: Widget) -> list[Widget]:
            return [widget, *(each for child in widget.get("children", ()) for each in flatten(child))]

        dialogs = self.widgets("Dialog")
        widgets = flatten(dialogs[-1]) if dialogs else self.widgets()
        return [widget for widget in widgets if widget.get("key") and not widget.get("disabled")]


def refuse_constant(constant: str) -> None:
    raise Fault(f"The JSON holds {constant}, which a browser cannot read.")
