"""What every page has beside its navigation: the device, what the link leaves out, and notices."""

from vizaug.views import devices
from vizaug.views.widgets import Alert, Row, Select, Text, Widgets
from vizaug.views.workspace import Workspace

_MAX_NOTICES = 3


def header(workspace: Workspace, link_note: str) -> Widgets:
    options, device = devices.available(), workspace.device
    yield Row(
        Text(link_note, style="caption", icon="link_off", css="link-note") if link_note else None,
        Select("device", "Device", options, device, workspace.move_to, icon="memory", hide_label=True),
    )
    workspace.notices[:] = list(dict.fromkeys(workspace.notices))[-_MAX_NOTICES:]
    if workspace.notices:
        yield Alert(
            "warning", *workspace.notices, key="notices", on_dismiss=workspace.notices.clear, css="toast"
        )
