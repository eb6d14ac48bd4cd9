"""Python's end of web/channel.js."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from vizaug.ui.crowd import CROWD


class Receiver(Protocol):
    last_message: str
    moving: bool


@dataclass(kw_only=True)
class Inbox:
    """
    Attributes:
        last_message: The id of the last message that was applied.
        moving: A control is being dragged, so quick pictures matter more than perfect ones.
    """

    last_message: str = ""
    moving: bool = False


def message_of(key: str) -> Mapping[str, Any] | None:
    """The newest message of the component with this key."""
    message: Mapping[str, Any] | None = st.session_state.get(key, {}).get("message")
    return message


def new_edits(receiver: Receiver, message: Mapping[str, Any] | None) -> list[Mapping[str, Any]]:
    """A message's edits the first time that it is seen, and none after that."""
    if message is None or message["id"] == receiver.last_message:
        return []
    receiver.last_message = message["id"]
    receiver.moving = bool(message["moving"])
    if receiver.moving:
        CROWD.note_move(_visitor())
    return list(message["edits"])


def receipt(receiver: Receiver) -> dict[str, Any]:
    """What the channel needs in each answer."""
    pause = crowd_pause_ms() if receiver.moving else 0
    return {"seen": receiver.last_message, "moving": receiver.moving, "pause": pause}


def crowd_pause_ms() -> int:
    """How long this visitor's optional work gives way to others. Zero on a server with room."""
    return CROWD.pause_ms(_visitor())


def _visitor() -> str:
    context = get_script_run_ctx(suppress_warning=True)
    return context.session_id if context else ""
