"""The `@transform` decorator, and the registry of transforms that it fills."""

import dataclasses
import inspect
import reprlib
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, TypeVar, dataclass_transform

import pydantic
from pydantic_core import ArgsKwargs, ErrorDetails

from vizaug.core.errors import InputError
from vizaug.core.text import closest_match
from vizaug.pipeline.controls import Control
from vizaug.pipeline.docstrings import Entry, description, inherited_args, replace_args
from vizaug.pipeline.transform import Transform

T = TypeVar("T", bound=Transform)

REQUIRED = dataclasses.MISSING
_CONFIG = pydantic.ConfigDict(extra="forbid", validate_default=True, arbitrary_types_allowed=True)


@dataclass(frozen=True)
class ArgumentSpec:
    name: str
    control: Control  # with its help filled in from the docstring
    default: Any  # in its stored form, or REQUIRED


@dataclass(frozen=True)
class TransformSpec:
    """What widgets, recipes, the reference and the tests know about a transform. See `transform`."""

    cls: type[Transform]
    family: str
    example: Mapping[str, Any]
    offered: bool
    arguments: tuple[ArgumentSpec, ...]  # in the constructor's order, without `key`
    description: str  # the docstring, up to its arguments

    @property
    def name(self) -> str:
        return self.cls.__name__

    @property
    def summary(self) -> str:
        """The first paragraph of the docstring."""
        return " ".join(self.description.split("\n\n")[0].split())


_registry: dict[str, TransformSpec] = {}


def registered_transforms() -> Mapping[str, TransformSpec]:
    """Every transform by name. Importing `vizaug.transforms` adds the built-in ones."""
    return MappingProxyType(_registry)


@dataclass_transform(frozen_default=True)
def transform(
    family: str, *, example: Mapping[str, Any] | None = None, offered: bool = True
) -> Callable[[type[T]], type[T]]:
    """Makes a class a frozen, validated dataclass, and registers it for recipes and the app.

    Each field needs a control, such as `Span`, in its `Annotated[...]`. The app shows the docstring's first
    paragraph, and each field's entry under `Args:`. A control may hold that help instead, as its first
    argument; it is then added to the docstring.

    Args:
        family: The heading under which the app lists the step.
        example: The arguments that the app starts with. They should have a visible effect.
        offered: Whether the app's picker lists the step.

    Returns:
        The class decorator.

    Example:
        >>> from typing import Annotated
        >>> from vizaug.plugins import Number, Pixelwise, transform
        >>> @transform("My steps")
        ... class Dim(Pixelwise):
        ...     gain: Annotated[float, Number("The factor on all values.", 0, 1)] = 0.5
        ...     def apply(self, batch, drawn):
        ...         return batch.recoloured(lambda values, white: values * self.gain)
        >>> Dim(0.25)(torch.ones(1, 2))
        tensor([[0.2500, 0.2500]])
    """

    def register(cls: type[T]) -> type[T]:
        earlier = _registry.get(cls.__name__)
        # The same module may declare it again, as a notebook cell that is run twice does.
        if earlier is not None and earlier.cls.__module__ != cls.__module__:
            raise InputError(
                f"{earlier.cls.__module__} already has a transform named {cls.__name__}. "
                "Recipes know steps by name, so choose another."
            )
        docstring = inspect.getdoc(cls) or ""  # empty under `python -OO`
        dataclass(frozen=True, repr=False)(cls)
        controls, signature = _find_controls(cls), _constructor_signature(cls)
        entries = dict.fromkeys(signature.parameters, Entry("")) | inherited_args(cls)
        entries |= {name: Entry(control.describe()) for name, control in controls.items() if control.help}
        cls.__doc__ = replace_args(docstring, {name: entries[name] for name in signature.parameters})
        arguments = tuple(
            _make_argument(cls.__dataclass_fields__[name], controls[name], entries[name].text)
            for name in signature.parameters
            if name in controls and name != "key"
        )
        cls.__init__ = _make_init(cls, signature, arguments)  # type: ignore[method-assign]
        cls.__repr__ = _make_repr(arguments)  # type: ignore[method-assign, assignment]
        spec = TransformSpec(cls, family, example or {}, offered, arguments, description(docstring))
        _registry[cls.__name__] = spec
        return cls

    return register


def _find_controls(cls: type[Transform]) -> dict[str, Control]:
    hints = typing.get_type_hints(cls, include_extras=True)
    controls = {}
    for field in dataclasses.fields(cls):
        marks = [mark for mark in typing.get_args(hints[field.name]) if isinstance(mark, Control)]
        if not marks:
            raise TypeError(
                f"{cls.__name__}.{field.name} needs a control, as in Annotated[float, Number(...)]."
            )
        controls[field.name] = marks[-1]
    return controls


def _constructor_signature(cls: type[Transform]) -> inspect.Signature:
    """The constructor's signature without annotations, and with `key` last."""
    parameters = sorted(inspect.signature(cls).parameters.values(), key=lambda entry: entry.name == "key")
    return inspect.Signature([entry.replace(annotation=entry.empty) for entry in parameters])


def _make_argument(field: dataclasses.Field[Any], control: Control, help: str) -> ArgumentSpec:
    default = field.default
    if default is not REQUIRED and not (default is None and control.optional):
        default = control.check(control.coerce(default))
    return ArgumentSpec(field.name, dataclasses.replace(control, help=control.help or help), default)


def _make_repr(arguments: tuple[ArgumentSpec, ...]) -> Callable[[Transform], str]:
    def __repr__(self: Transform) -> str:
        """The call that makes this step, without the arguments that are at their defaults."""
        values = ((argument, getattr(self, argument.name)) for argument in arguments)
        changed = [f"{argument.name}={value!r}" for argument, value in values if value != argument.default]
        return f"{type(self).__name__}({', '.join(changed + [f'key={self.key!r}'] * bool(self.key))})"

    return __repr__


def _make_init(
    cls: type[Transform], signature: inspect.Signature, arguments: tuple[ArgumentSpec, ...]
) -> Callable[..., None]:
    """A constructor that validates its arguments, and raises InputError with a plain message."""
    # The validator is kept off the class, since `help()` would list all of pydantic's attributes.
    validator = pydantic.TypeAdapter(pydantic.with_config(_CONFIG)(cls)).validator
    delattr(cls, "__pydantic_config__")
    names = [argument.name for argument in arguments]
    by_position = [name for name, field in cls.__dataclass_fields__.items() if not field.kw_only]

    def __init__(self: Transform, /, *args: Any, **kwargs: Any) -> None:
        # Named here, since pydantic orders positions by annotations, which a base class can change.
        named = dict(zip(by_position, args, strict=False))
        if len(named) == len(args) and named.keys().isdisjoint(kwargs):
            args, kwargs = (), named | kwargs
        try:
            validator.validate_python(ArgsKwargs(args, kwargs), self_instance=self)
        except pydantic.ValidationError as error:
            problems = dict.fromkeys(_explain(details, names, by_position) for details in error.errors())
            raise InputError(f"{type(self).__name__}: {' '.join(problems)}") from None
        except OverflowError:
            raise InputError(f"{type(self).__name__}: An argument is far too large.") from None

    instance = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    vars(__init__)["__signature__"] = inspect.Signature([instance, *signature.parameters.values()])
    return __init__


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
    if message.endswith("."):  # a whole sentence, raised by a control
        return f"In `{name}`: {message}"
    return f"`{name}` {message.removeprefix('Input ')}, but got {reprlib.repr(details['input'])}."
