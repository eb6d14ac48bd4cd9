"""A group of controls on a page, and their values."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

import pydantic
import streamlit as st

from vizaug.core.errors import InputError
from vizaug.pipeline.controls import Control, Number, Numbers
from vizaug.ui.controls import fields
from vizaug.ui.controls.inbox import Inbox, message_of, new_edits, receipt
from vizaug.ui.controls.mounting import Component
from vizaug.ui.text import error_message, humanise

MAX_SEED = 2**53 - 1  # a browser holds no larger whole number exactly
# The browser shows this control with previous, next and random buttons.
SEED_CONTROL = Number(
    "One seed always gives the same draws, here and in the library.", 0, MAX_SEED, whole=True
)

_WEB = Path(__file__).parent / "web"
_COMPONENT = Component("vizaug_controls", _WEB / "controls.js", _WEB / "controls.css")


@dataclass(frozen=True)
class ControlSpec:
    """One control of a group.

    Attributes:
        control: Its kind, limits and help. They may differ from run to run, as the number of slices does.
        default: Its value until the user sets one, and while the user's does not fit the control.
        label: By default, its name in words.
    """

    control: Control
    default: Any
    _: KW_ONLY
    label: str = ""


@dataclass
class ControlGroup(Inbox):
    """A group's values by name. The object lasts the whole session, so callbacks may keep it.

    A value is a tuple for Numbers, Size and Span, and the chosen option for a Choice.
    """

    settings: Mapping[str, ControlSpec] = field(default_factory=dict)
    _values: dict[str, Any] = field(default_factory=dict)
    _errors: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        setting = self.settings[name]
        if name in self._values:
            with contextlib.suppress(InputError):
                return _validate(name, setting, _clamp(setting.control, self._values[name]))
        return _validate(name, setting, setting.default)

    @property
    def values(self) -> dict[str, Any]:
        return {name: self[name] for name in self.settings}

    def set(self, name: str, value: Any) -> None:
        """Sets a value from a callback, such as a viewer's `on_click`. A number is held within its limits."""
        self._values[name] = value
        self._errors.pop(name, None)

    def reset(self, *names: str) -> None:
        """Restores the defaults of these controls, or of all if none is named."""
        for name in names or list(self._values):
            self._values.pop(name, None)
        self._errors = {}

    def receive(self, message: Mapping[str, Any] | None) -> None:
        """Applies the browser's edits. A refused one changes nothing, and is explained under its control."""
        for edit in new_edits(self, message):
            name = edit["name"]
            if name not in self.settings:  # the control has been removed since
                continue
            try:
                setting = self.settings[name]
                self.set(name, _validate(name, setting, fields.parse(setting.control, edit["value"])))
            except Exception as error:
                self._errors[name] = error_message(error)

    def describe(self) -> list[fields.Field]:
        return [
            fields.describe(name, setting.control, self[name])
            | {"label": setting.label or humanise(name), "problem": self._errors.get(name, "")}
            | ({"kind": "seed"} if setting.control is SEED_CONTROL else {})
            for name, setting in self.settings.items()
        ]


def control_group(
    settings: Mapping[str, ControlSpec],
    *,
    key: str,
    across: bool = False,
    on_change: Callable[[], None] | None = None,
) -> ControlGroup:
    """Shows controls, and returns their newest values. Those outlast a page switch, shown or not.

    Call it inside an `st.fragment`, before the pictures that depend on it.

    Args:
        key: Unique in the whole app, and without a double underscore.
        across: Side by side, wrapping, rather than one under another.
        on_change: Called before the rerun, with the edits already taken. It may call `st.rerun` to reach
            other fragments; `get_control_group(key).moving` tells whether to skip slow ones.
    """
    controls = get_control_group(key, settings)

    def on_message() -> None:
        controls.receive(message_of(key))
        if on_change is not None:
            on_change()

    data = {**receipt(controls), "fields": controls.describe(), "across": across}
    _COMPONENT(key=key, data=data, on_message_change=on_message)
    return controls


def get_control_group(key: str, settings: Mapping[str, ControlSpec] | None = None) -> ControlGroup:
    """A group without showing it, for when one value decides which other controls there are."""
    controls: ControlGroup = st.session_state.setdefault(f"{key}:strip", ControlGroup())
    # Edits come first: the browser made them on the controls as they were last shown.
    controls.receive(message_of(key))
    if settings is not None:
        controls.settings = settings
    return controls


def _clamp(control: Control, value: Any) -> Any:
    if isinstance(control, Numbers) and isinstance(value, tuple | list):
        return tuple(_clamp(control, entry) for entry in value)
    if isinstance(control, Number) and isinstance(value, int | float):
        return min(max(value, control.low), control.high)
    return value


def _validate(name: str, setting: ControlSpec, value: Any) -> Any:
    control = setting.control
    if value is None and control.optional:
        return None
    declared = Any if setting.default is None else type(setting.default)
    try:
        return control.check(_adapter(control.stored_type(declared)).validate_python(control.coerce(value)))
    except ValueError as error:
        reason = error.errors()[0]["msg"] if isinstance(error, pydantic.ValidationError) else str(error)
        title = setting.label or humanise(name)
        raise InputError(f"{title[:1].upper()}{title[1:]} {reason.removeprefix('Input ')}.") from None


@functools.cache
def _adapter(stored: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(stored)
