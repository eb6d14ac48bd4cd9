"""The table of twins: which step is which transform of another library. `twins/` fills it."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from vizaug.interop.source import Call
from vizaug.pipeline.transform import Transform

if TYPE_CHECKING:
    from vizaug.interop.reading import Reading
    from vizaug.interop.writing import Writing

TV, ALBU, MONAI = "torchvision", "albumentations", "monai"

Calls = Call | Sequence[Call]
Made = Transform | Sequence[Transform]
# Their first argument is the step or the other library's transform, as `Watched`.
Writer = Callable[[Any, "Writing"], Calls]
Reader = Callable[[Any, "Reading"], Made]
W = TypeVar("W", bound=Writer)
R = TypeVar("R", bound=Reader)

WRITERS: dict[tuple[str, type[Transform]], Writer] = {}
READERS: dict[tuple[str, str], Reader] = {}


class NoTwinError(Exception):
    """This step, with these arguments, has no counterpart. The message is a sentence that says why."""


class Watched:
    """Stands for a transform, and records which arguments a twin looks at.

    An argument that is set and that no twin looked at is reported, so none is ever lost in silence.
    """

    def __init__(self, subject: Any, **overrides: Any) -> None:
        self.subject, self._overrides = subject, overrides
        self._seen: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        self._seen.add(name)
        return self._overrides[name] if name in self._overrides else getattr(self.subject, name)

    def skip(self, *names: str) -> None:
        """Marks arguments that make no difference here."""
        self._seen.update(names)

    def has_seen(self, name: str) -> bool:
        return name in self._seen

    def overlooked(self, defaults: Mapping[str, Any]) -> list[str]:
        values = {name: getattr(self.subject, name, default) for name, default in defaults.items()}
        return [
            name for name in defaults if name not in self._seen and not _alike(values[name], defaults[name])
        ]


def writes(library: str, *steps: type[Transform]) -> Callable[[W], W]:
    def enter(writer: W) -> W:
        WRITERS.update({(library, step): writer for step in steps})
        return writer

    return enter


def reads(library: str, *names: str) -> Callable[[R], R]:
    def enter(reader: R) -> R:
        READERS.update({(library, name): reader for name in names})
        return reader

    return enter


def twin(
    library: str,
    step: type[Transform],
    arguments: str = "",
    *,
    name: str | None = None,
    differs: str = "",
    also: Callable[[Any, "Writing"], Mapping[str, Any] | None] | None = None,
) -> None:
    """Enters, for both directions, a pair whose arguments match one for one.

    `arguments` lists them as "ours" or "ours=theirs". `also` checks a step before it is written, and may
    return more arguments for the call.
    """
    theirs = name or step.__name__
    names = {entry.split("=")[0]: entry.split("=")[-1] for entry in arguments.split()}

    @writes(library, step)
    def write(own: Any, out: "Writing") -> Call:
        out.differs(differs)
        more = (also(own, out) if also else None) or {}
        return out.call(theirs, **{**out.arguments(own, names), **more})

    @reads(library, theirs)
    def read(other: Any, into: "Reading") -> Transform:
        into.differs(differs.replace("It ", "The original ").replace("Its ", "The original's "))
        return step(**into.arguments(other, names))


def unsupported(library: str, why: str, *steps: type[Transform]) -> None:
    """Enters steps that have no twin, where there is more to say than that."""

    @writes(library, *steps)
    def write(own: Any, out: "Writing") -> Call:
        raise NoTwinError(why)


def _alike(value: Any, default: Any) -> bool:
    """Libraries store a default in their own way: a list for a tuple, a range for a number, an enum."""
    value, default = (getattr(each, "value", each) for each in (value, default))
    if isinstance(value, list | tuple):
        defaults = default if isinstance(default, list | tuple) else [default] * len(value)
        return len(value) == len(defaults) and all(map(_alike, value, defaults))
    return not hasattr(value, "shape") and bool(value == default)
