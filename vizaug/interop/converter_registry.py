"""The table of twins: which step is which transform of another library. `twins/` fills it."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from vizaug.interop.syntax_tree import Call
from vizaug.pipeline.transform import Transform

if TYPE_CHECKING:
    from vizaug.interop.export_context import ExportContext
    from vizaug.interop.import_context import ImportContext

TV, ALBU, MONAI = "torchvision", "albumentations", "monai"

Calls = Call | Sequence[Call]
ImportedSteps = Transform | Sequence[Transform]
# Their first argument is the step or the other library's transform, as `ArgumentTracker`.
Exporter = Callable[[Any, "ExportContext"], Calls]
Importer = Callable[[Any, "ImportContext"], ImportedSteps]
W = TypeVar("W", bound=Exporter)
R = TypeVar("R", bound=Importer)

EXPORTERS: dict[tuple[str, type[Transform]], Exporter] = {}
IMPORTERS: dict[tuple[str, str], Importer] = {}


class NoEquivalentError(Exception):
    """This step, with these arguments, has no counterpart. The message is a sentence that says why."""


class ArgumentTracker:
    """Stands for a transform, and records which arguments a twin looks at.

    An argument that is set and that no twin looked at is reported, so none is ever lost in silence.
    """

    def __init__(self, wrapped: Any, **overrides: Any) -> None:
        self.wrapped, self._overrides = wrapped, overrides
        self._seen: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        self._seen.add(name)
        return self._overrides[name] if name in self._overrides else getattr(self.wrapped, name)

    def mark_used(self, *names: str) -> None:
        """Marks arguments that make no difference here."""
        self._seen.update(names)

    def was_read(self, name: str) -> bool:
        return name in self._seen

    def unread_arguments(self, defaults: Mapping[str, Any]) -> list[str]:
        values = {name: getattr(self.wrapped, name, default) for name, default in defaults.items()}
        return [
            name for name in defaults if name not in self._seen and not _alike(values[name], defaults[name])
        ]


def exporter(library: str, *steps: type[Transform]) -> Callable[[W], W]:
    def enter(writer: W) -> W:
        EXPORTERS.update({(library, step): writer for step in steps})
        return writer

    return enter


def importer(library: str, *names: str) -> Callable[[R], R]:
    def enter(reader: R) -> R:
        IMPORTERS.update({(library, name): reader for name in names})
        return reader

    return enter


def register_pair(
    library: str,
    step: type[Transform],
    arguments: str = "",
    *,
    name: str | None = None,
    differs: str = "",
    extra_args: Callable[[Any, "ExportContext"], Mapping[str, Any] | None] | None = None,
) -> None:
    """Enters, for both directions, a pair whose arguments match one for one.

    `arguments` lists them as "ours" or "ours=theirs". `extra_args` checks a step before it is written, and may
    return more arguments for the call.
    """
    theirs = name or step.__name__
    names = {entry.split("=")[0]: entry.split("=")[-1] for entry in arguments.split()}

    @exporter(library, step)
    def write(own: Any, out: "ExportContext") -> Call:
        out.differs(differs)
        more = (extra_args(own, out) if extra_args else None) or {}
        return out.call(theirs, **{**out.arguments(own, names), **more})

    @importer(library, theirs)
    def read(other: Any, into: "ImportContext") -> Transform:
        into.differs(differs.replace("It ", "The original ").replace("Its ", "The original's "))
        return step(**into.arguments(other, names))


def register_unsupported(library: str, why: str, *steps: type[Transform]) -> None:
    """Enters steps that have no twin, where there is more to say than that."""

    @exporter(library, *steps)
    def write(own: Any, out: "ExportContext") -> Call:
        raise NoEquivalentError(why)


def _alike(value: Any, default: Any) -> bool:
    """Libraries store a default in their own way: a list for a tuple, a range for a number, an enum."""
    value, default = (getattr(each, "value", each) for each in (value, default))
    if isinstance(value, list | tuple):
        defaults = default if isinstance(default, list | tuple) else [default] * len(value)
        return len(value) == len(defaults) and all(map(_alike, value, defaults))
    return not hasattr(value, "shape") and bool(value == default)
