"""Converts an argument's control to the description of a widget, and the widget's value back."""

import ast
import math
from typing import Any

from vizaug.pipeline.controls import Choice, Control, Flag, Number, Numbers, Size, Span
from vizaug.views.text import humanise

Field = dict[str, Any]


def describe(name: str, control: Control, value: Any) -> Field:
    """The description of a widget that shows `value`, for static/controls/fields.js."""
    field = {"name": name, "label": humanise(name), "help": control.help, "advanced": control.advanced}
    if isinstance(control, Flag):
        return field | {"kind": "flag", "value": bool(value)}
    if isinstance(control, Choice):
        options, labels = choices(control)
        return field | {"kind": "choice", "options": labels, "value": options.index(value)}
    if not isinstance(control, Number):
        return field | {"kind": "text", "value": repr(value)}
    if control.optional:
        field |= {"optional": True, "start": entries(initial_value(control))}
    return field | ({"kind": "unset"} if value is None else _describe_numeric(name, control, entries(value)))


def parse(control: Control, value: Any) -> Any:
    """The argument that a widget's value stands for. The step itself validates it."""
    if isinstance(control, Choice):
        return choices(control)[0][value]
    if value is None or isinstance(control, Flag | Numbers):
        return value
    if isinstance(control, Number):
        return value[0]
    try:
        return ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return value


def choices(control: Choice) -> tuple[list[Any], list[str]]:
    """The options and their labels."""
    options = list(control.options)
    labels = list(control.labels or map(str, options))
    if control.optional and None not in options:
        return [None, *options], ["automatic", *labels]
    return options, labels


def slider_range(control: Number) -> tuple[float, float] | None:
    """The ends of a control's slider, both of them allowed values. None if it has no slider."""
    low, high = control.slider or (control.low, control.high)
    low, high = max(low, control.low), min(high, control.high)  # limits may follow the data
    if control.above_low and low <= control.low:
        low = control.low + slider_step(control)
    return (low, high) if -math.inf < low < high < math.inf else None


def slider_step(control: Number) -> float:
    return max(round(control.step), 1) if control.whole else control.step


def entries(value: Any) -> list[Any]:
    return list(value) if isinstance(value, tuple) else [value]


def _describe_numeric(name: str, control: Number, value: list[float]) -> Field:
    ends = 2 if isinstance(control, Span) else 1
    count = len(value) // ends
    bounds = slider_range(control)
    any_length = isinstance(control, Numbers) and not control.lengths
    return {
        "kind": "size" if isinstance(control, Size) else "sliders" if bounds or ends == 2 else "boxes",
        "value": value,
        "ends": ends,
        "rows": _row_names(control, count),
        "step": slider_step(control),
        "unit": "" if name == "degrees" else control.unit,
        "slider": bounds and {"min": bounds[0], "max": bounds[1], "step": slider_step(control)},
        "grows": any_length,
        "shrinks": any_length and count > 1,
    }


def _row_names(control: Number, count: int) -> list[str]:
    if isinstance(control, Numbers) and len(control.parts) == count:
        return list(control.parts)
    if isinstance(control, Size) and count in (2, 3):
        return ["depth", "height", "width"][-count:]
    return [str(row + 1) for row in range(count)] if count > 1 else [""]


def initial_value(control: Number) -> Any:
    """What an optional argument becomes when the user first sets it."""
    bounds = slider_range(control)
    middle = sum(bounds) / 2 if bounds else min(max(0, control.low + control.above_low), control.high)
    neutral = control.neutral if isinstance(control, Numbers) else None
    start = (round(middle) if control.whole else middle) if neutral is None else neutral
    if isinstance(control, Span):
        return (start,) * (2 * max(len(control.parts), 1))
    return (start,) * min(control.lengths or [1]) if isinstance(control, Numbers) else start
