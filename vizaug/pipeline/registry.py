"""The `@transform` decorator, and what it learns from each declaration."""

import dataclasses
import functools
import inspect
import reprlib
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, TypeVar, dataclass_transform

import pydantic
from pydantic_core import ErrorDetails

from vizaug.core.errors import InputError
from vizaug.core.text import closest_match
from vizaug.pipeline.controls import Control
from vizaug.pipeline.transform import Transform

T = TypeVar("T", bound=Transform)

REQUIRED = dataclasses.MISSING
_CONFIG = pydantic.ConfigDict(extra="forbid", validate_default=True, arbitrary_types_allowed=True)


@dataclass(frozen=True)
class ArgumentSpec:
    name: str
    control: Control
    default: Any  # in its stored form, or REQUIRED


@dataclass(frozen=True)
class TransformSpec:
    """All that widgets, recipes, the reference and the tests know about a transform."""

    cls: type[Transform]
    family: str
    example: Mapping[str, Any]  # arguments that make a first instance with a visible effect
    offered: bool  # whether the app lists it as a step
    arguments: tuple[ArgumentSpec, ...]  # in the constructor's order, without `key`

    @property
    def name(self) -> str:
        return self.cls.__name__

    @property
    def summary(self) -> str:
        """The first paragraph of the docstring."""
        return " ".join((inspect.getdoc(self.cls) or "").split("\n\n")[0].split())


_declarations: dict[str, TransformSpec] = {}


def registered_transforms() -> Mapping[str, TransformSpec]:
    """Every transform by name. Importing `vizaug.transforms` adds the built-in ones."""
    return MappingProxyType(_declarations)


@dataclass_transform(frozen_default=True)
def transform(
    family: str, *, example: Mapping[str, Any] | None = None, offered: bool = True
) -> Callable[[type[T]], type[T]]:
    """Makes a class a frozen, validated dataclass, and registers it under its name."""

    def declare(cls: type[T]) -> type[T]:
        earlier = _declarations.get(cls.__name__)
        # The same module may declare it again, as a notebook cell that is run twice does.
        if earlier is not None and earlier.cls.__module__ != cls.__module__:
            raise InputError(
                f"{earlier.cls.__module__} already has a transform named {cls.__name__}. "
                "Recipes know steps by name, so choose another."
            )
        pydantic.dataclasses.dataclass(cls, frozen=True, repr=False, config=_CONFIG)
        arguments = _arguments(cls)
        cls.__init__ = _with_clear_errors(cls, arguments)  # type: ignore[method-assign]
        cls.__repr__ = functools.partialmethod(_as_call, arguments)  # type: ignore[method-assign, assignment]
        _declarations[cls.__name__] = TransformSpec(cls, family, example or {}, offered, arguments)
        return cls

    return declare


def _arguments(cls: type[Transform]) -> tuple[ArgumentSpec, ...]:
    hints = typing.get_type_hints(cls, include_extras=True)
    arguments = []
    for field in sorted(dataclasses.fields(cls), key=lambda field: bool(field.kw_only)):
        if field.name == "key":
            continue
        controls = [
            mark for mark in getattr(hints[field.name], "__metadata__", ()) if isinstance(mark, Control)
        ]
        if not controls:
            raise TypeError(
                f"{cls.__name__}.{field.name} needs a control, as in Annotated[float, Number(...)]."
            )
        control, default = controls[-1], field.default
        if default is not REQUIRED and not (default is None and control.optional):
            default = control.check(control.coerce(default))
        arguments.append(ArgumentSpec(field.name, control, default))
    return tuple(arguments)


def _as_call(step: Transform, arguments: tuple[ArgumentSpec, ...]) -> str:
    values = {each.name: getattr(step, each.name) for each in arguments}
    changed = [
        f"{each.name}={values[each.name]!r}" for each in arguments if values[each.name] != each.default
    ]
    return f"{type(step).__name__}({', '.join(changed + [f'key={step.key!r}'] * bool(step.key))})"


def _with_clear_errors(cls: type[Transform], arguments: tuple[ArgumentSpec, ...]) -> Callable[..., None]:
    init = cls.__init__
    names = [argument.name for argument in arguments]
    by_position = [name for name, field in cls.__dataclass_fields__.items() if not field.kw_only]

    @functools.wraps(init)
    def checked_init(self: Transform, /, *args: Any, **kwargs: Any) -> None:
        try:
            init(self, *args, **kwargs)
        except pydantic.ValidationError as error:
            problems = dict.fromkeys(_explain(details, names, by_position) for details in error.errors())
            raise InputError(f"{type(self).__name__}: {' '.join(problems)}") from None
        except OverflowError:
            raise InputError(f"{type(self).__name__}: An argument is far too large.") from None

    return checked_init


def _explain(details: ErrorDetails, names: list[str], by_position: list[str]) -> str:
    message = details["msg"].removeprefix("Value error, ")
    if not details["loc"]:
        return message
    place = details["loc"][0]
    if details["type"] == "unexpected_positional_argument":
        return f"Too many arguments without a name. By position it takes {', '.join(by_position) or 'none'}."
    name = by_position[place] if isinstance(place, int) else place
    if details["type"] == "unexpected_keyword_argument":
        close = closest_match(name, names)
        hint = f"Did you mean `{close}`?" if close else f"It takes {', '.join(names) or 'none'}."
        return f"There is no argument `{name}`. {hint}"
    if details["type"].startswith("missing"):
        return f"`{name}` is required."
    if message.endswith("."):  # a whole sentence of our own
        return f"In `{name}`: {message}"
    return f"`{name}` {message.removeprefix('Input ')}, but got {reprlib.repr(details['input'])}."
