"""Walks a pipeline and writes each step through the table, keeping note of how well that went."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from vizaug.interop.converter_registry import ALBU, EXPORTERS, MONAI, TV, ArgumentTracker, NoEquivalentError
from vizaug.interop.converter_utils import (
    CV_BORDERS,
    CV_INTERPOLATIONS,
    SINGLE_FILL_NOTE,
    midpoint,
    round_float,
    tv_interpolation,
    unwrap_single,
)
from vizaug.interop.helper_classes import HELPER_CLASSES
from vizaug.interop.syntax_tree import BlockEntry, Call, CodeName, StepBlock
from vizaug.interop.value_ranges import InputRange
from vizaug.pipeline.compose import as_steps
from vizaug.pipeline.lambda_step import Lambda
from vizaug.pipeline.registry import registered_transforms
from vizaug.pipeline.transform import Geometric, Transform
from vizaug.transforms.choice.containers import RandomChoice
from vizaug.transforms.flip_and_turn.flips import FlipBase
from vizaug.transforms.pixels import ColourTransform

Fidelity = Literal["exact", "approximate", "unsupported"]

_PREFIXES = {TV: "v2", ALBU: "A", MONAI: "mt"}
_IDLE = {TV: Call("v2.Identity"), ALBU: Call("A.NoOp", p=1.0), MONAI: Call("mt.Identityd", "image")}
_OPENCV_CHANNELS = 4  # the most values that a fill may have
# The families whose steps follow a sample's value range, which the other libraries do not keep.
_WITHIN_RANGE = {"jitter", "tone_curves", "intensity", "noise", "policies", "weather"}
LAMBDA_NOTE = "It is a function, not a declared step. Add it here by hand."


class StepStatus(NamedTuple):
    """How well the code stands for one step."""

    key: str  # as in a run's trace: "RandomChoice-1/JPEG-1" within another step
    fidelity: Fidelity
    explanation: str  # sentences; for an exact step, none or a caution

    def __str__(self) -> str:
        return f"{self.key.rpartition('/')[2]}: {self.fidelity}" + f". {self.explanation}" * bool(
            self.explanation
        )


class ExportContext:
    """What a twin knows of the steps before it, and where it says what differs."""

    def __init__(self, library: str) -> None:
        self.library = library
        self.statuses: list[StepStatus] = []
        self.pipeline_warnings: dict[str, None] = {}  # on the whole pipeline, each once
        self.helpers: dict[str, None] = {}  # the classes that the code must define, each once
        self.mask_fill: int | None = None
        # What the image holds here. The code expects uint8 pictures, and MONAI's expects float volumes.
        self.values: Literal["bytes", "unit", "other"] = "unit" if library == MONAI else "bytes"
        # While the code holds the picture in 0..1: the range in which vizaug has it at this step.
        self.scaled_from: InputRange | None = None
        self.label_kinds = {"mask", "boxes"}
        self.box_limits: dict[str, float] = {}
        self.has_geometry = False  # whether a step so far moves pixels, and so accepts boxes and keypoints
        self.is_one_hot = False  # whether the mask is one-hot by now
        self._path = ""
        self._notes: dict[str, bool] = {}  # each sentence on this step, and whether it makes it approximate

    def differs(self, explanation: str) -> None:
        if explanation:
            self._notes[explanation] = True

    def fix_at_midpoint(self, step: Any, name: str) -> Any:
        """One value for a range that the twin does not draw from."""
        low, high = getattr(step, name)
        if low == high:
            return low
        value = round(midpoint((low, high))) if isinstance(low, int) else midpoint((low, high))
        self.differs(f"`{name}` is fixed at its middle, {value:g}.")
        return value

    def add_note(self, text: str) -> None:
        self._notes.setdefault(text, False)

    def add_warning(self, text: str) -> None:
        self.pipeline_warnings[text] = None

    def call_helper(self, name: str, /, *args: Any, **kwargs: Any) -> Call:
        self.helpers[HELPER_CLASSES[name]] = None
        return Call(name, *args, **kwargs)

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Call:
        return Call(f"{_PREFIXES[self.library]}.{name}", *args, **kwargs)

    def arguments(self, step: Any, names: Mapping[str, str]) -> dict[str, Any]:
        """A step's arguments under the library's names and in its forms."""
        written: dict[str, Any] = {}
        for ours, theirs in names.items():
            value = getattr(step, ours)
            if theirs == "fill":
                written |= self.fill(value)
            elif ours == "interpolation":
                written[theirs] = self.warping(value)
            elif theirs in ("border_mode", "padding_mode"):
                written |= self.border(value)
            elif value is not None:
                written[theirs] = value
        return written

    def warping(self, interpolation: str) -> CodeName:
        if self.library == ALBU:
            return CV_INTERPOLATIONS[interpolation]
        if interpolation == "bicubic":
            self.differs("It interpolates bilinearly, having no bicubic.")
        return tv_interpolation("bilinear" if interpolation == "bicubic" else interpolation)

    def fill(self, fill: Any) -> dict[str, Any]:
        """The arguments that give image and mask each its own value in padding."""
        if self.library == ALBU and len(fill) > _OPENCV_CHANNELS:
            self.differs(SINGLE_FILL_NOTE * (len(set(fill)) > 1))
            fill = fill[0]
        if "mask" not in self.label_kinds:
            return {"fill": unwrap_single(fill)}
        if self.library == ALBU:
            return {"fill": unwrap_single(fill), "fill_mask": self.mask_padding()}
        return {"fill": {CodeName("tv_tensors.Mask"): self.mask_padding(), "others": unwrap_single(fill)}}

    def scaled_zero(self) -> float:
        """What vizaug's pixel value 0 is in the code."""
        return self.scaled_from.to_unit(0) if self.scaled_from else 0

    def undo_scaling(self) -> list[Call]:
        """The calls that bring the picture back to the values that it has in vizaug."""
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
        if border == "minimum":
            self.differs("It pads with a constant, not with the picture's least value.")
        if border in ("constant", "minimum"):
            return {}
        if self.library == ALBU:
            if border != "edge":
                self.add_note("It may repeat boxes and keypoints in the mirrored padding.")
            return {"border_mode": CV_BORDERS[border]}
        self.differs("It fails where the padding is about as wide as the picture." * (border != "edge"))
        self.add_note("With this padding it refuses boxes.")
        self.label_kinds -= {"boxes"}
        return {"padding_mode": border}

    def block(self, steps: Sequence[object], *, one_call_each: bool = False) -> StepBlock:
        """With `one_call_each`, every step is exactly one call, so that a choice among them keeps its odds."""
        entries = [self._entry(step) for step in as_steps(steps)]
        for entry in entries if one_call_each else ():
            entry.calls = [self.compose_calls(entry.calls)]
        if self.library == TV and not any(entry.calls for entry in entries):  # it refuses an empty list
            entries.append(BlockEntry("", [_IDLE[TV]]))
        return StepBlock(entries)

    def compose_calls(self, calls: Sequence[Call]) -> Call:
        if len(calls) < 2:
            return calls[0] if calls else _IDLE[self.library]
        if self.library == ALBU:
            return self.call("Sequential", list(calls), p=1.0)
        return self.call("Compose", list(calls))

    def wrap_random_apply(self, steps: StepBlock | list[Call], p: float) -> Call:
        if self.library == TV:
            return self.call("RandomApply", steps, p=p)
        if self.library == ALBU:
            return self.call("Sequential", steps, p=p)
        step = self.call("Compose", steps) if isinstance(steps, StepBlock) else self.compose_calls(steps)
        return self.call("OneOf", [step, _IDLE[MONAI]], weights=(p, round_float(1 - p)))

    def _entry(self, step: Transform) -> BlockEntry:
        outer, place = (self._path, self._notes), len(self.statuses)
        key = f"{self._path}{step.key}"
        self._path, self._notes = f"{key}/", {}
        try:
            calls = self._calls(step)
            mark = StepStatus(
                key, "approximate" if any(self._notes.values()) else "exact", " ".join(self._notes)
            )
        except NoEquivalentError as error:
            calls, mark = [], StepStatus(key, "unsupported", str(error))
        self._path, self._notes = outer
        self.statuses.insert(place, mark)
        return BlockEntry(str(mark), calls)

    def _calls(self, step: Transform) -> list[Call]:
        writer = EXPORTERS.get((self.library, type(step)))
        if writer is None:
            raise NoEquivalentError(
                LAMBDA_NOTE if isinstance(step, Lambda) else "It has no twin, and is left out."
            )
        values, scaled_from = self.values, self.scaled_from
        watched = ArgumentTracker(step, **(scaled_from.scaled_arguments(step) if scaled_from else {}))
        if values == "other" and type(step).__module__.rpartition(".")[2] in _WITHIN_RANGE:
            self.differs("It takes 0 to 1 for the value range, and may clip the rest. Normalise after it.")
        written = writer(watched, self)
        if values == "bytes" and step._probability() != 1:  # a conversion that may not have run
            self.values = values
        self._note_differences(step, scaled_from)
        calls = [written] if isinstance(written, Call) else list(written)
        self.has_geometry |= isinstance(step, Geometric) and bool(calls)
        p = 1.0 if watched.was_read("p") else getattr(watched, "p", 1.0)
        defaults = {
            each.name: each.default for each in registered_transforms()[type(step).__name__].arguments
        }
        for name in watched.unread_arguments(defaults):
            self.differs(f"`{name}` is not carried over.")
        if self.library == ALBU:  # every transform has a gate there, and most are half shut by default
            if len(calls) == 1 and "p" not in calls[0].kwargs:
                calls[0].kwargs["p"], p = p, 1.0
            for call in calls:
                call.kwargs.setdefault("p", 1.0)
        return calls if p == 1 or not calls else [self.wrap_random_apply(calls, p)]

    def _note_differences(self, step: Transform, scaled_from: InputRange | None) -> None:
        """Notes what holds for a whole family of steps. `scaled_from` is as it was before the step."""
        if (
            scaled_from
            and not self.scaled_from
            and (step._probability() != 1 or isinstance(step, RandomChoice))
        ):
            self.differs(f"Where nothing normalises them, the values stay in 0 to 1, and not {scaled_from}.")
        if scaled_from and scaled_from.reverses_order_for(step):
            self.differs("It sees the values in reverse order, since black is the highest.")
        if isinstance(step, FlipBase) and self.library != MONAI:
            self.add_note("Keypoints keep their order, where vizaug swaps left and right ones by `flip_idx`.")
        if isinstance(step, ColourTransform):
            self.add_warning("Colour steps are written for grey and RGB. Split off alpha or a fourth band.")
