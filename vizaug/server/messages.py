"""What a browser may send over the socket. static/connection.js writes it."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, JsonValue

MAX_MESSAGE_LENGTH = 256 * 1024
MAX_MESSAGES_A_SECOND = 300  # a drag sends one for each frame of the display at most

_Coordinate = Annotated[int, Field(ge=0, lt=2**31)]


class Refusal(Exception):
    """Closes the socket, with this reason."""


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)


class Hello(_Strict):
    """The first message.

    Attributes:
        token: The one that the tab was last given, if any.
        resumes: The tab has reloaded or lost its connection, so it is not a copy of one that is still open.
        query: That of the tab's address.
        is_own_query: The app wrote it, so a workspace that still exists is at least as new.
        had_own_data: The workspace of `token` held uploads or corrected labels.
    """

    token: str | None = None
    resumes: bool = False
    page: str = ""
    query: str = ""
    is_own_query: bool = False
    had_own_data: bool = False


class WidgetEvent(_Strict):
    """`moving` is true for the events of sliders, the editor and the like, which get quick frames."""

    key: str
    value: JsonValue = None
    moving: bool = False


class Message(_Strict):
    """Each later message. A frame answers it, with its `id`. One without events asks for a frame at rest."""

    id: Annotated[int, Field(ge=1, lt=2**53)]
    events: Annotated[list[WidgetEvent], Field(max_length=64)] = []
    probes: dict[str, list[tuple[_Coordinate, _Coordinate, _Coordinate]]] = {}
