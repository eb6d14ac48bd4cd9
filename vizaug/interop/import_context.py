"""Walks another library's pipeline and makes steps of it through the table, keeping note of what is lost."""

import inspect
from collections.abc import Iterable, Mapping
from typing import Any, cast, get_args

from vizaug.core.errors import InputError
from vizaug.core.move import Interpolation
from vizaug.interop.converter_registry import ALBU, IMPORTERS, TV, ArgumentTracker, NoEquivalentError
from vizaug.interop.converter_utils import (
    CV_BORDER_NUMBERS,
    CV_INTERPOLATION_NUMBERS,
    PILLOW_INTERPOLATION_NUMBERS,
)
from vizaug.interop.helper_classes import HELPER_CLASSES
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform
from vizaug.transforms.choice.containers import RandomApply

# They change no result, or set how labels are carried, which follows one rule here.
_IMMATERIAL = {
    "p", "inplace", "labels_getter", "mask_interpolation", "area_for_downscale", "keypoint_remapping_method",
}  # fmt: skip
# torchvision's reference recipes define these themselves, as our own code for it does the helpers.
_REFERENCE_STEPS = {"PadIfSmaller", "FixedSizeCrop", *HELPER_CLASSES}


def detect_library(thing: object) -> str | None:
    roots = {base.__module__.partition(".")[0] for base in type(thing).__mro__}
    return next((library for library in (TV, ALBU) if library in roots), None)


class ImportContext:
    """What a twin knows of the transforms before it, and where it says what it lost."""

    def __init__(self, library: str) -> None:
        self.library = library
        self.losses: list[str] = []
        self.differences: list[str] = []  # of what did come over
        self.previous: Transform | None = None  # the step just before, in a row
        self.has_boxes = False
        self._mask_fills: list[tuple[str, int]] = []  # by the name of each transform that pads
        self.is_scaled = False  # whether an earlier step brought the values to 0..1
        self.value_range: tuple[float, float] | None = None  # the input's, if a transform tells it
        self._name = ""

    def note_loss(self, what: str) -> None:
        self.losses.append(f"{self._name}: {what}")

    def differs(self, how: str) -> None:
        if how:
            self.differences.append(f"{self._name}: {how}")

    def arguments(self, other: Any, names: Mapping[str, str]) -> dict[str, Any]:
        """A transform's arguments under our names and in our forms."""
        special = {"fill": self.fill, "interpolation": self.interpolation, "border_mode": self.border}
        return {
            ours: special[theirs](other) if theirs in special else getattr(other, theirs)
            for ours, theirs in names.items()
        }

    def interpolation(self, other: Any) -> Interpolation:
        mode = getattr(other.interpolation, "value", other.interpolation)
        numbers = CV_INTERPOLATION_NUMBERS if self.library == ALBU else PILLOW_INTERPOLATION_NUMBERS
        name = str(numbers.get(mode, mode)).removesuffix("-exact")
        if name in get_args(Interpolation):
            return cast("Interpolation", name)
        self.note_loss(f"Its interpolation, {mode}, became bicubic.")
        return "bicubic"

    def border(self, other: Any) -> str:
        if other.border_mode not in CV_BORDER_NUMBERS:
            self.note_loss("Its `border_mode` became a constant fill.")
        return CV_BORDER_NUMBERS.get(other.border_mode, "constant")

    def fill(self, other: Any, *, pads: bool = True) -> Any:
        """The image's fill. That of the mask goes to the pipeline, which has one for all its steps."""
        fill, for_mask = other.fill, getattr(other, "fill_mask", 0)
        if isinstance(fill, Mapping):
            fill, for_mask = lookup_by_type(fill, "Image", "Tensor"), lookup_by_type(fill, "Mask")
        border = getattr(other.wrapped, "border_mode", getattr(other.wrapped, "padding_mode", "constant"))
        if pads and border in (0, "constant"):
            self.fill_mask(for_mask or 0)
        return 0 if fill is None else fill

    def fill_mask(self, value: Any) -> None:
        self._mask_fills.append((self._name, int(value[0] if isinstance(value, list | tuple) else value)))

    def resolve_mask_fill(self) -> int | None:
        """The pipeline's one fill: the first that is not 0. The transforms that had another are noted."""
        chosen = next((value for _, value in self._mask_fills if value), None)
        for name, value in self._mask_fills:
            if chosen not in (None, value):
                self.differences.append(f"{name}: Its mask fill, {value}, became the pipeline's, {chosen}.")
        return chosen

    def steps(self, others: Iterable[Any]) -> list[Transform]:
        steps: list[Transform] = []
        for other in others:
            self.previous = steps[-1] if steps else None
            steps += self.read(other)
        return steps

    def read_as_one(self, other: Any, *, ignore_p: bool = False) -> Transform:
        """Exactly one step, so that a choice among several keeps its odds."""
        self.previous = None
        steps = self.read(other, ignore_p=ignore_p)
        return steps[0] if len(steps) == 1 else Compose(steps)

    def read(self, other: Any, *, ignore_p: bool = False) -> list[Transform]:
        """If it is `ignore_p`, its own gate does not count."""
        if isinstance(other, Transform):
            return [other]
        outer, self._name = self._name, getattr(other, "__name__", type(other).__name__)
        try:
            return self._made(other, ignore_p)
        except (NoEquivalentError, InputError) as error:
            self.note_loss(f"Left out. {error}")
        except AttributeError as error:
            self.note_loss(f"Left out. This version of {self.library} does not give it `{error.name}`.")
        finally:
            self._name = outer
        return []

    def _made(self, other: Any, ignore_p: bool) -> list[Transform]:
        kind = type(other)
        reader = IMPORTERS.get((self.library, kind.__name__))
        # A class of the user's may share a name, or a base, and do something else.
        is_theirs = kind.__module__.partition(".")[0] == self.library or kind.__name__ in _REFERENCE_STEPS
        if reader is None or not is_theirs:
            raise NoEquivalentError("It has no twin.")
        watched = ArgumentTracker(other, **({"p": 1.0} if ignore_p else {}))
        made = reader(watched, self)
        steps = [made] if isinstance(made, Transform) else list(made)
        defaults = {
            name: parameter.default
            for name, parameter in inspect.signature(kind.__init__).parameters.items()
            if parameter.default is not parameter.empty and name not in _IMMATERIAL
        }
        for name in watched.unread_arguments(defaults):
            self.note_loss(f"`{name}` is not carried over.")
        return wrap_random_apply(steps, 1.0 if watched.was_read("p") else getattr(watched, "p", 1.0))


def wrap_random_apply(steps: list[Transform], p: float) -> list[Transform]:
    if p == 1 or not steps:
        return steps
    if len(steps) == 1 and getattr(steps[0], "p", None) == 1 and steps[0]._probability() == 1:
        return [steps[0].replace(p=p)]
    return [RandomApply(steps, p)]


def lookup_by_type(by_type: Mapping[Any, Any], *kinds: str) -> Any:
    """An entry of torchvision's dicts that are keyed by the type of the input."""
    named = {getattr(key, "__name__", key): value for key, value in by_type.items()}
    return next((named[kind] for kind in (*kinds, "others") if kind in named), None)
