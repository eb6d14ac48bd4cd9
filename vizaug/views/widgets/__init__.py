"""What views are made of. A widget is plain data with callbacks, and `static/widgets` draws it.

    def controls(workspace: Workspace) -> Widgets:
        state = workspace.state(CounterState)
        yield Text(f"Pressed {state.count} times", style="caption")
        yield Row(Button("more", "More", state.increment), Download("count", ".txt", "count.txt", state.text))

All text is shown as it is, except that of `Html`. A `key` is unique on its page, names what the widget
acts on and not its position, and is the element's `data-key`. `css` adds classes.
"""

from vizaug.views.widgets.base import Input, Json, Widget, Widgets
from vizaug.views.widgets.containers import Column, Details, Dialog, Menu, Part, Regions, Row, Table
from vizaug.views.widgets.content import Alert, Code, Html, Swatch, Text
from vizaug.views.widgets.inputs import Button, Download, Select, Task, TextInput, Toggle, Uploader

__all__ = [
    "Alert", "Button", "Code", "Column", "Details", "Dialog", "Download", "Html", "Input", "Json", "Menu",
    "Part", "Regions", "Row", "Select", "Swatch", "Table", "Task", "Text", "TextInput", "Toggle", "Uploader",
    "Widget", "Widgets",
]  # fmt: skip
