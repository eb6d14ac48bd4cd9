"""A group of controls on a page, and their values."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import pydantic

from vizaug.core.errors import InputError
from vizaug.pipeline.controls import Control, Number, Numbers
from vizaug.views.controls import fields
from vizaug.views.text import error_message, humanise
from vizaug.views.widgets import Input

MAX_SEED = 2**53 - 1  # a browser holds no larger whole number exactly
# The browser shows this control with previous, next and random buttons.
SEED_CONTROL = Number(
    "One seed always gives the same draws, here and in the library.", 0, MAX_SEED, whole=True
)


@dataclass(frozen=True)
class ControlSpec:
    """One control of a group.

    Attributes:
        control: Its kind, limits and help. They may differ from frame to frame, as the number of slices does.
        default: Its value until the user sets one, and while the user's does not fit the control.
        label: By default, its name in words.
    """

    control: Control
    default: Any
    _: KW_ONLY
    label: str = ""


@dataclass
class ControlGroup:
    """A group's values by name. It lasts as long as the workspace, so callbacks may keep it.

    A value is a tuple for Numbers, Size and Span, and the chosen option for a Choice.
    """

    key: str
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

    def edit(self, name: str, value: Any) -> None:
        """Applies a widget's value. A refused one changes nothing, and is explained under its control."""
        if (setting := self.settings.get(name)) is not None:
            try:
                self.set(name, _validate(name, setting, fields.parse(setting.control, value)))
            except Exception as error:
                self._errors[name] = error_message(error)

    def describe(self) -> list[fields.Field]:
        return [
            fields.describe(name, setting.control, self[name])
            | {"label": setting.label or humanise(name), "problem": self._errors.get(name, "")}
            | ({"kind": "seed"} if setting.control is SEED_CONTROL else {})
            for name, setting in self.settings.items()
        ]


class Controls(Input):
    """Shows a group's controls: one under another, or `across`. `on_change` gets an edited one's name."""

    def __init__(
        self,
        group: ControlGroup,
        *,
        across: bool = False,
        on_change: Callable[[str], object] = lambda _: None,
        css: str = "",
    ) -> None:
        super().__init__(group.key, css=css)
        self.across, self.fields, self._group, self._on_change = across, group.describe(), group, on_change

    def handle(self, value: Any) -> None:
        match value:
            case {"name": str(name), "value": new}:
                self._group.edit(name, new)
                self._on_change(name)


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
