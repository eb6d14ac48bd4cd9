"""Converts a pipeline's steps to another library's calls, and records how faithful each one is."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from vizaug.interop.argument_tracker import ArgumentTracker
from vizaug.interop.converter_utils import midpoint, round_float, unwrap_single
from vizaug.interop.helper_classes import HELPER_CLASSES
from vizaug.interop.libraries import ALBU, CV_BORDERS, CV_INTERPOLATIONS, MONAI, TV, tv_interpolation
from vizaug.interop.notes import SINGLE_FILL_NOTE, NoEquivalentError
from vizaug.interop.syntax_tree import BlockEntry, Call, Calls, CodeName, StepBlock
from vizaug.interop.targets import ExportTargets
from vizaug.interop.value_ranges import InputRange
from vizaug.pipeline.compose import as_steps
from vizaug.pipeline.lambda_step import Lambda
from vizaug.pipeline.transform import Geometric, Transform
from vizaug.transforms.blur_and_noise.noise import (
    GaussianNoise,
    MultiplicativeNoise,
    SaltAndPepper,
    ShotNoise,
)
from vizaug.transforms.choice.containers import RandomChoice
from vizaug.transforms.choice.policies import AugMix, AutoAugment, RandAugment, TrivialAugmentWide
from vizaug.transforms.flip_and_turn.flips import FlipBase
from vizaug.transforms.intensity import (
    IntensityWindow,
    RandomBiasField,
    RandomBrightnessContrast,
    RandomGamma,
)
from vizaug.transforms.pixels import ColourTransform

Fidelity = Literal["exact", "approximate", "unsupported"]
Exporter = Callable[[Any, "ExportContext"], Calls]

_PREFIXES = {TV: "v2", ALBU: "A", MONAI: "mt"}
_IDENTITY = {TV: Call("v2.Identity"), ALBU: Call("A.NoOp", p=1.0), MONAI: Call("mt.Identityd", "image")}
_OPENCV_CHANNELS = 4  # the most values that a fill may have
# Steps that respect a sample's `value_range`. Their equivalents assume that floats run from 0 to 1.
_RANGE_AWARE_STEPS = (
    ColourTransform, RandomBrightnessContrast, RandomGamma, IntensityWindow, RandomBiasField,
    GaussianNoise, ShotNoise, SaltAndPepper, MultiplicativeNoise,
    RandAugment, TrivialAugmentWide, AutoAugment, AugMix,
)  # fmt: skip
LAMBDA_NOTE = "It is a function, not a declared step. Add it here by hand."


class StepStatus(NamedTuple):
    """How faithfully the exported code reproduces one step."""

    key: str  # as in a run's trace, such as "RandomChoice-1/JPEG-1" for a nested step
    fidelity: Fidelity
    explanation: str  # what differs; for an exact step, empty or a caution

    def __str__(self) -> str:
        summary = f"{self.key.rpartition('/')[2]}: {self.fidelity}"
        return f"{summary}. {self.explanation}" if self.explanation else summary


class ExportContext:
    """The state of one export: what the steps so far did to the sample, and the notes for the user."""

    def __init__(
        self, library: str, exporters: Mapping[tuple[str, type[Transform]], Exporter], targets: ExportTargets
    ) -> None:
        self.library, self._exporters, self.targets = library, exporters, targets
        self.statuses: list[StepStatus] = []
        self.pipeline_warnings: dict[str, None] = {}  # an ordered set
        self.helpers: dict[str, None] = {}  # an ordered set of class definitions that the code needs
        self.mask_fill: int | None = None
        # The image's values at this step: uint8, floats from 0 to 1, or anything else.
        self.values: Literal["bytes", "unit", "other"] = "unit" if library == MONAI else "bytes"
        # The image's range in vizaug, for as long as the exported code holds it scaled to 0..1 instead.
        self.scaled_from: InputRange | None = None
        self.label_kinds = {"mask", "boxes", "oriented boxes"}  # those that every step so far accepts
        self.box_limits: dict[str, float] = {}  # arguments for Albumentations' BboxParams
        self.has_geometry = False  # whether a step so far moves pixels, and so accepts boxes and keypoints
        self.is_one_hot = False  # whether the mask is one-hot by now
        self._path = ""
        self._notes: dict[str, bool] = {}  # on the current step; True for those that make it approximate

    def differs(self, explanation: str, *, when: object = True) -> None:
        """Marks the current step as approximate, if `when` is true."""
        if explanation and when:
            self._notes[explanation] = True

    def fix_at_midpoint(self, step: Any, name: str) -> Any:
        """The middle of a range argument, for an equivalent that takes one fixed value."""
        low, high = getattr(step, name)
        if low == high:
            return low
        value = round(midpoint((low, high))) if isinstance(low, int) else midpoint((low, high))
        self.differs(f"`{name}` is fixed at its middle, {value:g}.")
        return value

    def add_note(self, text: str) -> None:
        """Adds a caution to the current step's comment, without making it approximate."""
        self._notes.setdefault(text, False)

    def add_warning(self, text: str) -> None:
        """Adds a comment above the whole pipeline."""
        self.pipeline_warnings[text] = None

    def call_helper(self, name: str, /, *args: Any, **kwargs: Any) -> Call:
        """A call of one of `HELPER_CLASSES`, whose definition is then added to the code."""
        self.helpers[HELPER_CLASSES[name]] = None
        return Call(name, *args, **kwargs)

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Call:
        return Call(f"{_PREFIXES[self.library]}.{name}", *args, **kwargs)

    def arguments(self, step: Any, names: Mapping[str, str]) -> dict[str, Any]:
        """A step's arguments in the library's form. `names` maps vizaug's names to the library's."""
        converted: dict[str, Any] = {}
        for name, library_name in names.items():
            value = getattr(step, name)
            if library_name == "fill":
                converted |= self.fill(value)
            elif name == "interpolation":
                converted[library_name] = self.warp_interpolation(value)
            elif library_name in ("border_mode", "padding_mode"):
                converted |= self.border(value)
            elif value is not None:
                converted[library_name] = value
        return converted

    def warp_interpolation(self, interpolation: str) -> CodeName:
        if self.library == ALBU:
            return CV_INTERPOLATIONS[interpolation]
        self.differs("It interpolates bilinearly, having no bicubic.", when=interpolation == "bicubic")
        return tv_interpolation("bilinear" if interpolation == "bicubic" else interpolation)

    def fill(self, fill: Any) -> dict[str, Any]:
        """The library's arguments for the padding values of the image and the mask."""
        if self.library == ALBU and len(fill) > _OPENCV_CHANNELS:
            self.differs(SINGLE_FILL_NOTE, when=len(set(fill)) > 1)
            fill = fill[0]
        if "mask" not in self.label_kinds:
            return {"fill": unwrap_single(fill)}
        if self.library == ALBU:
            return {"fill": unwrap_single(fill), "fill_mask": self.mask_padding()}
        return {"fill": {CodeName("tv_tensors.Mask"): self.mask_padding(), "others": unwrap_single(fill)}}

    def undo_scaling(self) -> list[Call]:
        """The calls that scale the image from 0..1 back to its range in vizaug."""
        scaled_from, self.scaled_from = self.scaled_from, None
        if scaled_from is None:
            return []
        self.values = "other"
        return [scaled_from.unscale_call(self.library)]

    def mask_padding(self) -> int:
        if self.mask_fill is None:
            self.add_warning(
                "Padding becomes class 0 in the mask. Set `mask_fill` in vizaug to keep it apart."
            )
        return self.mask_fill or 0

    def border(self, border: str) -> dict[str, Any]:
        """The library's argument for a border mode. A constant border is the default, and needs none."""
        self.differs("It pads with a constant, not with the picture's least value.", when=border == "minimum")
        if border in ("constant", "minimum"):
            return {}
        if self.library == ALBU:
            if border != "edge":
                self.add_note("It may repeat boxes and keypoints in the mirrored padding.")
            return {"border_mode": CV_BORDERS[border]}
        self.differs("It fails where the padding is about as wide as the picture.", when=border != "edge")
        self.add_note("With this padding it refuses boxes.")
        self.label_kinds -= {"boxes"}
        return {"padding_mode": border}

    def block(self, steps: Sequence[object], *, one_call_each: bool = False) -> StepBlock:
        """Exports a list of steps. `one_call_each` groups each step's calls, so a choice keeps its odds."""
        entries = [self._export_entry(step) for step in as_steps(steps)]
        for entry in entries if one_call_each else ():
            entry.calls = [self.compose_calls(entry.calls)]
        if self.library == TV and not any(entry.calls for entry in entries):  # v2.Compose([]) raises
            entries.append(BlockEntry("", [_IDENTITY[TV]]))
        return StepBlock(entries)

    def compose_calls(self, calls: Sequence[Call]) -> Call:
        if len(calls) < 2:
            return calls[0] if calls else _IDENTITY[self.library]
        if self.library == ALBU:
            return self.call("Sequential", list(calls), p=1.0)
        return self.call("Compose", list(calls))

    def wrap_random_apply(self, steps: StepBlock | list[Call], p: float) -> Call:
        if self.library == TV:
            return self.call("RandomApply", steps, p=p)
        if self.library == ALBU:
            return self.call("Sequential", steps, p=p)
        step = self.call("Compose", steps) if isinstance(steps, StepBlock) else self.compose_calls(steps)
        return self.call("OneOf", [step, _IDENTITY[MONAI]], weights=(p, round_float(1 - p)))

    def _export_entry(self, step: Transform) -> BlockEntry:
        outer, position = (self._path, self._notes), len(self.statuses)
        key = f"{self._path}{step.key}"
        self._path, self._notes = f"{key}/", {}
        try:
            calls = self._export_calls(step)
            fidelity: Fidelity = "approximate" if any(self._notes.values()) else "exact"
            status = StepStatus(key, fidelity, " ".join(self._notes))
        except NoEquivalentError as error:
            calls, status = [], StepStatus(key, "unsupported", str(error))
        self._path, self._notes = outer
        self.statuses.insert(position, status)  # before those of its nested steps
        return BlockEntry(str(status), calls)

    def _export_calls(self, step: Transform) -> list[Call]:
        export = self._exporters.get((self.library, type(step)))
        if export is None:
            raise NoEquivalentError(
                LAMBDA_NOTE if isinstance(step, Lambda) else "It has no equivalent, and is left out."
            )
        values, scaled_from = self.values, self.scaled_from
        tracked = ArgumentTracker(step, **(scaled_from.scaled_arguments(step) if scaled_from else {}))
        if values == "other" and isinstance(step, _RANGE_AWARE_STEPS):
            self.differs("It takes 0 to 1 for the value range, and may clip the rest. Normalise after it.")
        exported = export(tracked, self)
        calls = [exported] if isinstance(exported, Call) else list(exported)
        if values == "bytes" and step._probability() != 1:  # a dtype conversion may be skipped
            self.values = values
        self._note_differences(step, scaled_from)
        self.has_geometry |= isinstance(step, Geometric) and bool(calls)
        p = tracked.unread_probability()
        for name in tracked.unread_arguments():
            self.differs(f"`{name}` is not carried over.")
        if self.library == ALBU:  # each of its transforms has a `p`, and most default to 0.5
            if len(calls) == 1 and "p" not in calls[0].kwargs:
                calls[0].kwargs["p"], p = p, 1.0
            for call in calls:
                call.kwargs.setdefault("p", 1.0)
        return calls if p == 1 or not calls else [self.wrap_random_apply(calls, p)]

    def _note_differences(self, step: Transform, scaled_from: InputRange | None) -> None:
        """Adds the notes that many steps share. `scaled_from` is its value before the step."""
        may_be_skipped = step._probability() != 1 or isinstance(step, RandomChoice)
        if scaled_from and not self.scaled_from and may_be_skipped:
            self.differs(f"Where nothing normalises them, the values stay in 0 to 1, and not {scaled_from}.")
        if scaled_from and scaled_from.reverses_order_for(step):
            self.differs("It sees the values in reverse order, since black is the highest.")
        if isinstance(step, FlipBase) and self.library != MONAI:
            self.add_note("Keypoints keep their order, where vizaug swaps left and right ones by `flip_idx`.")
        if isinstance(step, ColourTransform):
            self.add_warning("Colour steps are written for grey and RGB. Split off alpha or a fourth band.")
