"""Uses a page as a visitor does, without a browser or a server."""

import collections
import json
import struct

from vizaug.io.source import MemoryFile
from vizaug.views.address import open_link
from vizaug.views.screen import Screen
from vizaug.views.widgets import Alert, Code, Html, Input, Select, Table, Text, Uploader
from vizaug.views.workspace import Workspace


class OpenPage:
    """After each action it runs any task to its end, and writes a whole frame. `page[key]` is a widget."""

    def __init__(self, name="playground", query="", workspace=None, run_tasks=True):
        self.workspace, self.run_tasks = workspace or Workspace(device="cpu"), run_tasks
        self.screen = Screen(self.workspace)
        if query:
            open_link(self.workspace, query)
        self.go_to(name)

    def go_to(self, name):
        return self.send("page", name)

    def send(self, key, value=None, moving=False):
        assert key == "page" or self[key]
        self.screen.apply(key, json.loads(json.dumps(value)), moving)
        return self.refresh(moving)

    def refresh(self, moving=False):
        self.frame = read_header(self.screen.frame(moving=moving))
        while self.run_tasks and (task := self.screen.pending_task()):
            self.screen.run_task(task)
            self.frame = read_header(self.screen.frame())
        self.widgets = [widget for root in self.screen.regions.values() for widget in root.walk()]
        keys = collections.Counter(each.key for each in self.widgets if isinstance(each, Input) and each.key)
        assert not [key for key, count in keys.items() if count > 1]
        assert "vizaug could not do this" not in json.dumps(self.frame), self.alerts()
        return self

    def __getitem__(self, key):
        return {widget.key: widget for widget in self.all(Input)}[key]

    def __contains__(self, key):
        return any(widget.key == key for widget in self.all(Input))

    def all(self, kind):
        return [widget for widget in self.widgets if isinstance(widget, kind)]

    def click(self, key):
        assert not getattr(self[key], "disabled", False)
        return self.send(key)

    def choose(self, key, option):
        """Picks an option of a select, or a tab, by its value or its title."""
        assert isinstance(self[key], Select)
        values = [value for value, title in self[key].options.items() if option in (value, title)]
        return self.send(key, str(values[0]))

    def set(self, key, name, value, moving=False):
        """Sets a control of a group as the browser does: numbers as a list, and a choice by its index."""
        return self.send(key, {"name": name, "value": value}, moving)

    def upload(self, key, files):
        """`files` maps names to bytes."""
        on_files = self.screen.find(key, Uploader).on_files
        with self.screen.showing_errors():
            on_files([MemoryFile(name, data) for name, data in files.items()])
        return self.refresh()

    def download(self, key):
        return self.screen.download(key)[1]

    def alerts(self, kind=None):
        return [line for alert in self.all(Alert) if kind in (None, alert.kind) for line in alert.lines]

    def text(self):
        """All text, code, markup, table cells and alerts, a line each."""
        lines = [f"{each.lead} {each.text}".strip() for each in self.all(Text)]
        lines += [each.source for each in self.all(Code)] + [each.markup for each in self.all(Html)]
        lines += [" | ".join(filter(None, row)) for table in self.all(Table) for row in table.rows]
        return "\n".join(lines + self.alerts())


def read_header(frame):
    return json.loads(frame[4 : 4 + struct.unpack_from("<I", frame)[0]])
