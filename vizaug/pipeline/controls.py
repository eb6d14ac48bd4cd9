"""The kinds of argument that a transform can declare.

A control goes in an argument's `Annotated[...]`. It validates the value, converts it to one stored form, and
describes the argument's widget in the app.
"""

from __future__ import annotations

import inspect
import math
import numbers
from collections.abc import Iterable, Mapping, Sized
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Any

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from vizaug.core.signatures import plain_signature
from vizaug.pipeline.docstrings import inherited_args, replace_args


@dataclass(frozen=True, eq=False)
class Control:
    """An argument that is validated by its type alone, and that has no widget.

    Args:
        help: The widget's help. By default, the argument's entry in the transform's docstring.
        optional: Whether None is allowed.
        advanced: Whether the app hides the widget until the user asks for more.
    """

    help: str = ""
    _: KW_ONLY
    optional: bool = False
    advanced: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.help, str):
            raise TypeError("A control's first argument is its help. Name the others, as in Span(low=0).")

    def describe(self) -> str:
        """The argument's entry in a docstring."""
        return self.help

    def stored_type(self, declared: Any) -> Any:
        """The type of the stored form, for an argument whose type is `declared`."""
        return declared

    def coerce(self, value: Any) -> Any:
        """Converts a `value` as callers may write it to the stored form."""
        return value

    def check(self, value: Any) -> Any:
        """Returns a stored `value`, or raises ValueError if it is out of bounds."""
        return value

    def __get_pydantic_core_schema__(self, declared: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        stored = handler.generate_schema(self.stored_type(declared))
        checked = core_schema.no_info_after_validator_function(self.check, stored)
        schema = core_schema.no_info_before_validator_function(self.coerce, checked)
        return core_schema.nullable_schema(schema) if self.optional else schema


@dataclass(frozen=True, eq=False)
class Flag(Control):
    """A bool, shown as a switch: `Annotated[bool, Flag()]`.

    Example:
        >>> from vizaug.plugins import Flag
        >>> Flag("Clip the result.", advanced=True).help
        'Clip the result.'
    """


@dataclass(frozen=True, eq=False)
class StepKey(Control):
    """A step's `key`: its name within the list that holds it."""

    def check(self, value: Any) -> Any:
        if value is not None and (not value or "/" in value or not value.isprintable()):
            raise ValueError('must be printable text without "/"')
        return value


@dataclass(frozen=True, eq=False)
class Choice(Control):
    """One of several values: `Annotated[str, Choice(options=("nearest", "bilinear"))]`.

    Args:
        options: The allowed values.
        labels: Their names in the app.
        aliases: Other spellings, each mapped to its option.

    Example:
        >>> from vizaug.plugins import Choice
        >>> Choice(options=("png", "jpg"), aliases={"jpeg": "jpg"}).coerce("jpeg")
        'jpg'
    """

    options: tuple[Any, ...] = ()
    _: KW_ONLY
    labels: tuple[str, ...] | None = None
    aliases: Mapping[Any, Any] = field(default_factory=dict)

    def describe(self) -> str:
        return f"{self.help} One of {', '.join(map(repr, self.options))}."

    def stored_type(self, declared: Any) -> Any:
        return Any

    def coerce(self, value: Any) -> Any:
        value = getattr(value, "value", value)  # an enum member, such as torchvision's InterpolationMode
        return next((option for alias, option in self.aliases.items() if alias == value), value)

    def check(self, value: Any) -> Any:
        if value not in self.options:
            raise ValueError(f"must be one of {', '.join(repr(option) for option in self.options)}")
        return self.options[self.options.index(value)]


@dataclass(frozen=True, eq=False)
class Number(Control):
    """One number: `Annotated[float, Number(low=0, high=1)]`.

    Args:
        low: The smallest allowed value.
        high: The largest allowed value.
        slider: The (low, high) of the app's slider. By default the limits; if infinite, the value is typed.
        step: The slider's step, which is at least 1 for whole numbers.
        whole: Whether it must be an integer.
        above_low: Whether `low` itself is excluded.
        unit: Shown beside the value, such as "px".

    Example:
        >>> from vizaug.plugins import Number
        >>> Number(low=0, high=1).check(2)
        Traceback (most recent call last):
        ValueError: must be at most 1
    """

    low: float = -math.inf
    high: float = math.inf
    _: KW_ONLY
    slider: tuple[float, float] | None = None
    step: float = 0.01
    whole: bool = False
    above_low: bool = False
    unit: str = ""

    def stored_type(self, declared: Any) -> Any:
        return int if self.whole else float

    def check(self, value: Any) -> Any:
        if not math.isfinite(value):
            raise ValueError("must be finite")
        if value < self.low or (self.above_low and value == self.low):
            raise ValueError(f"must be {'above' if self.above_low else 'at least'} {self.low:g}")
        if value > self.high:
            raise ValueError(f"must be at most {self.high:g}")
        return value


@dataclass(frozen=True, eq=False)
class Numbers(Number):
    """A tuple of numbers, such as one for each channel: `Annotated[Sequence[float], Numbers()]`.

    Args:
        lengths: The allowed lengths. None allows any but 0.
        repeat: How many times a single number is repeated.
        parts: The entries' names.
        neutral: The value that None stands for.

    Example:
        >>> from vizaug.plugins import Numbers
        >>> Numbers(lengths=(3,), repeat=3).coerce(0.5)
        (0.5, 0.5, 0.5)
    """

    _: KW_ONLY
    lengths: tuple[int, ...] | None = None
    repeat: int = 1
    parts: tuple[str, ...] = ()
    neutral: float | None = None

    def stored_type(self, declared: Any) -> Any:
        return tuple[int, ...] if self.whole else tuple[float, ...]

    def coerce(self, value: Any) -> Any:
        value = _to_builtin(self.neutral if value is None else value)
        return (value,) * self.repeat if isinstance(value, numbers.Real) else value

    def check(self, value: Any) -> Any:
        if not value or (self.lengths and len(value) not in self.lengths):
            wanted = " or ".join(str(length) for length in self.lengths or ("one", "more"))
            raise ValueError(f"must have {wanted} entries")
        return tuple(Number.check(self, entry) for entry in value)


@dataclass(frozen=True, eq=False)
class Size(Numbers):
    """Whole pixels along the last axes, such as (height, width): `Annotated[Sequence[int], Size()]`.

    Example:
        >>> from vizaug.plugins import Size
        >>> Size().coerce(224)
        (224, 224)
    """

    low: float = 1
    _: KW_ONLY
    slider: tuple[float, float] | None = (1, 1024)
    step: float = 1
    whole: bool = field(default=True, init=False)
    above_low: bool = field(default=False, init=False)
    neutral: float | None = field(default=None, init=False)
    lengths: tuple[int, ...] | None = (2, 3)
    repeat: int = 2
    unit: str = "px"

    def coerce(self, value: Any) -> Any:
        sides = super().coerce(value)
        is_single = isinstance(sides, tuple) and len(sides) == 1 and 1 not in (self.lengths or (1,))
        return sides * self.repeat if is_single else sides


@dataclass(frozen=True, eq=False)
class Span(Numbers):
    """A (low, high) range to draw from: `Annotated[float | Sequence[float], Span(low=0, high=1)]`.

    Args:
        parts: Names for several ranges, which are stored end to end.
        neutral: A single number d means `neutral` ± d, cut to the limits. Without this, it means exactly d.

    Example:
        >>> from vizaug.plugins import Span
        >>> Span(low=0, neutral=1).coerce(0.25)
        (0.75, 1.25)
    """

    lengths: tuple[int, ...] | None = field(default=None, init=False)
    repeat: int = field(default=1, init=False)

    def coerce(self, value: Any) -> Any:
        value = _to_builtin(value)
        if self.neutral is None:
            if isinstance(value, tuple) and len(value) == 1:
                return value * 2
            return (value, value) if isinstance(value, numbers.Real) else value
        value = 0.0 if value is None else value
        if isinstance(value, int | float):
            if not 0 <= value <= max(self.high - self.neutral, self.neutral - self.low):
                raise ValueError(
                    f"must be (low, high), or one distance from {self.neutral:g} within the limits"
                )
            value = (max(self.neutral - value, self.low), min(self.neutral + value, self.high))
        if isinstance(value, tuple) and len(value) == 2:
            return value + (self.neutral,) * (2 * len(self.parts) - 2)
        return value

    def check(self, value: Any) -> Any:
        if len(value) != 2 * max(len(self.parts), 1):
            for_each = f", or those of {' and '.join(self.parts)} in turn" if self.parts else ""
            raise ValueError(f"must be (low, high){for_each}")
        if any(low > high for low, high in zip(value[::2], value[1::2], strict=True)):
            raise ValueError("must have its low end first")
        return super().check(value)


@dataclass(frozen=True, eq=False)
class IntPairs(Numbers):
    """Pairs of whole numbers, from a list of pairs or a dict. They are stored end to end."""

    _: KW_ONLY
    whole: bool = True
    step: float = 1

    def coerce(self, value: Any) -> Any:
        value = _to_builtin(value.items() if isinstance(value, Mapping) else value)
        if isinstance(value, tuple) and all(isinstance(pair, Sized) and len(pair) == 2 for pair in value):
            return tuple(entry for pair in value for entry in _to_builtin(pair))
        return value

    def check(self, value: Any) -> Any:
        if len(value) % 2:
            raise ValueError("must be pairs of numbers")
        return super().check(value)


def _to_builtin(value: Any) -> Any:
    """Python numbers and tuples in place of arrays, tensors and lists."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    is_series = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return tuple(value) if is_series else value


# The public controls' `help()`: a signature without types, and the inherited arguments too.
for _control in (Flag, Choice, Number, Numbers, Size, Span):
    _names, _entries = inspect.signature(plain_signature(_control)).parameters, inherited_args(_control)
    _taken = {name: entry for name, entry in _entries.items() if name in _names}
    _control.__doc__ = replace_args(inspect.getdoc(_control) or "", _taken)

Chance = Annotated[float, Number("The probability that the step runs.", 0, 1)]
