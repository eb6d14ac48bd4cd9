"""Converts another library's transforms to vizaug steps, and records what is lost or changed."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, cast, get_args

from vizaug.core.errors import InputError
from vizaug.core.move import Interpolation
from vizaug.interop.argument_tracker import ArgumentTracker
from vizaug.interop.helper_classes import HELPER_CLASSES
from vizaug.interop.libraries import ALBU, CV_BORDER_IDS, CV_INTERPOLATION_IDS, PILLOW_INTERPOLATION_IDS, TV
from vizaug.interop.notes import NoEquivalentError
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform
from vizaug.transforms.choice.containers import RandomApply

ImportedSteps = Transform | Sequence[Transform]
Importer = Callable[[Any, "ImportContext"], ImportedSteps]

# Never reported as lost: these change no result, or set how labels are resampled, which vizaug fixes.
_IGNORED_ARGUMENTS = {
    "p", "inplace", "labels_getter", "mask_interpolation", "area_for_downscale", "keypoint_remapping_method",
}  # fmt: skip
# Classes defined outside the library: by torchvision's reference training scripts, and by exported code.
_EXTERNAL_CLASSES = {"PadIfSmaller", "FixedSizeCrop", *HELPER_CLASSES}


def detect_library(transform: object) -> str | None:
    roots = {base.__module__.partition(".")[0] for base in type(transform).__mro__}
    return next((library for library in (TV, ALBU) if library in roots), None)


class ImportContext:
    """The state of one import: what the transforms so far imply, and the notes for the user."""

    def __init__(self, library: str, importers: Mapping[tuple[str, str], Importer]) -> None:
        self.library, self._importers = library, importers
        self.losses: list[str] = []  # transforms and arguments that were left out
        self.differences: list[str] = []  # how the imported ones behave differently
        self.previous: Transform | None = None  # the preceding step in the same list
        self.has_boxes = False
        self.is_scaled = False  # whether an earlier step scaled the values to 0..1
        self.value_range: tuple[float, float] | None = None  # of the input, if a transform reveals it
        self._mask_fills: list[tuple[str, int]] = []  # with the name of the transform that pads
        self._name = ""  # of the transform being imported

    def note_loss(self, what: str) -> None:
        self.losses.append(f"{self._name}: {what}")

    def differs(self, how: str, *, when: object = True) -> None:
        if how and when:
            self.differences.append(f"{self._name}: {how}")

    def arguments(self, source: Any, names: Mapping[str, str]) -> dict[str, Any]:
        """A transform's arguments in vizaug's form. `names` maps vizaug's names to the library's."""
        special = {"fill": self.fill, "interpolation": self.interpolation, "border_mode": self.border}
        return {
            name: special[library_name](source) if library_name in special else getattr(source, library_name)
            for name, library_name in names.items()
        }

    def interpolation(self, source: Any) -> Interpolation:
        mode = getattr(source.interpolation, "value", source.interpolation)
        numbers = CV_INTERPOLATION_IDS if self.library == ALBU else PILLOW_INTERPOLATION_IDS
        name = str(numbers.get(mode, mode)).removesuffix("-exact")
        if name in get_args(Interpolation):
            return cast("Interpolation", name)
        self.note_loss(f"Its interpolation, {mode}, became bicubic.")
        return "bicubic"

    def border(self, source: Any) -> str:
        if source.border_mode not in CV_BORDER_IDS:
            self.note_loss("Its `border_mode` became a constant fill.")
        return CV_BORDER_IDS.get(source.border_mode, "constant")

    def fill(self, source: Any, *, pads: bool = True) -> Any:
        """The image's fill. If the transform `pads`, its mask fill is recorded for `resolve_mask_fill`."""
        fill, mask_fill = source.fill, getattr(source, "fill_mask", 0)
        if isinstance(fill, Mapping):
            fill, mask_fill = lookup_by_type(fill, "Image", "Tensor"), lookup_by_type(fill, "Mask")
        border = getattr(source.wrapped, "border_mode", getattr(source.wrapped, "padding_mode", "constant"))
        if pads and border in (0, "constant"):
            self.fill_mask(mask_fill or 0)
        return 0 if fill is None else fill

    def fill_mask(self, value: Any) -> None:
        self._mask_fills.append((self._name, int(value[0] if isinstance(value, list | tuple) else value)))

    def resolve_mask_fill(self) -> int | None:
        """A pipeline has one `mask_fill`: picks the first that is not 0, and notes those that differ."""
        chosen = next((value for _, value in self._mask_fills if value), None)
        for name, value in self._mask_fills:
            if chosen not in (None, value):
                self.differences.append(f"{name}: Its mask fill, {value}, became the pipeline's, {chosen}.")
        return chosen

    def steps(self, sources: Iterable[Any]) -> list[Transform]:
        steps: list[Transform] = []
        for source in sources:
            self.previous = steps[-1] if steps else None
            steps += self.import_transform(source)
        return steps

    def import_as_one(self, source: Any, *, ignore_p: bool = False) -> Transform:
        """Imports a transform as exactly one step, so that a choice among several keeps its odds."""
        self.previous = None
        steps = self.import_transform(source, ignore_p=ignore_p)
        return steps[0] if len(steps) == 1 else Compose(steps)

    def import_transform(self, source: Any, *, ignore_p: bool = False) -> list[Transform]:
        """Imports a transform, or notes why not. With `ignore_p`, it is taken to run always."""
        if isinstance(source, Transform):
            return [source]
        outer, self._name = self._name, getattr(source, "__name__", type(source).__name__)
        try:
            return self._convert(source, ignore_p)
        except (NoEquivalentError, InputError) as error:
            self.note_loss(f"Left out. {error}")
        except AttributeError as error:
            self.note_loss(f"Left out. This version of {self.library} does not give it `{error.name}`.")
        finally:
            self._name = outer
        return []

    def _convert(self, source: Any, ignore_p: bool) -> list[Transform]:
        cls = type(source)
        convert = self._importers.get((self.library, cls.__name__))
        # A user's class may have the same name or base class, and do something else.
        package = cls.__module__.partition(".")[0]
        if convert is None or (package != self.library and cls.__name__ not in _EXTERNAL_CLASSES):
            raise NoEquivalentError("It has no equivalent.")
        tracked = ArgumentTracker(source, **({"p": 1.0} if ignore_p else {}))
        converted = convert(tracked, self)
        steps = [converted] if isinstance(converted, Transform) else list(converted)
        defaults = {
            name: parameter.default
            for name, parameter in inspect.signature(cls.__init__).parameters.items()
            if parameter.default is not parameter.empty and name not in _IGNORED_ARGUMENTS
        }
        for name in tracked.unread_arguments(defaults):
            self.note_loss(f"`{name}` is not carried over.")
        return wrap_random_apply(steps, tracked.unread_probability())


def wrap_random_apply(steps: list[Transform], p: float) -> list[Transform]:
    if p == 1 or not steps:
        return steps
    if len(steps) == 1 and getattr(steps[0], "p", None) == 1 and steps[0]._probability() == 1:
        return [steps[0].replace(p=p)]
    return [RandomApply(steps, p)]


def lookup_by_type(by_type: Mapping[Any, Any], *class_names: str) -> Any:
    """Looks a class name up in an argument such as torchvision's `fill={tv_tensors.Mask: 255}`."""
    named = {getattr(key, "__name__", key): value for key, value in by_type.items()}
    return next((named[cls] for cls in (*class_names, "others") if cls in named), None)
