"""Mirrors, quarter turns and swaps of axes."""

from typing import Any

from vizaug.interop.converter_registry import (
    ALBU,
    MONAI,
    TV,
    Calls,
    ImportedSteps,
    NoEquivalentError,
    exporter,
    importer,
    register_pair,
)
from vizaug.interop.converter_utils import BOTH_KEYS
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext
from vizaug.interop.syntax_tree import Call
from vizaug.transforms.axes import Transpose
from vizaug.transforms.flip_and_turn.flips import (
    RandomFlip,
    RandomHorizontalFlip,
    RandomRotate90,
    RandomVerticalFlip,
)

register_pair(TV, RandomHorizontalFlip, "p")
register_pair(TV, RandomVerticalFlip, "p")
register_pair(ALBU, RandomHorizontalFlip, "p", name="HorizontalFlip")
register_pair(ALBU, RandomVerticalFlip, "p", name="VerticalFlip")

_QUARTER_TURNS = (
    (),
    ("Transpose", "VerticalFlip"),
    ("HorizontalFlip", "VerticalFlip"),
    ("Transpose", "HorizontalFlip"),
)


@exporter(TV, RandomFlip)
@exporter(ALBU, RandomFlip)
def _flips(step: Any, out: ExportContext) -> Calls:
    step.mark_used("d", "p")
    names = ["HorizontalFlip"] * step.h + ["VerticalFlip"] * step.v
    return [out.call("Random" * (out.library == TV) + name, p=step.p) for name in names]


@exporter(MONAI, RandomFlip, RandomHorizontalFlip, RandomVerticalFlip)
def _monai_flips(step: Any, out: ExportContext) -> Calls:
    if isinstance(step.wrapped, RandomFlip):
        axes = [2] * step.h + [1] * step.v + [0] * step.d
    else:
        axes = [2 if isinstance(step.wrapped, RandomHorizontalFlip) else 1]
    return [out.call("RandFlipd", BOTH_KEYS, prob=step.p, spatial_axis=axis) for axis in axes]


@exporter(TV, RandomRotate90)
@exporter(ALBU, RandomRotate90)
@exporter(MONAI, RandomRotate90)
def _quarter_turns(step: Any, out: ExportContext) -> Calls:
    if out.library == ALBU and step.turns == (0, 3):
        return out.call("RandomRotate90")
    turns = [_turn(count, out) for count in range(step.turns[0], step.turns[1] + 1)]
    if len(turns) == 1:
        return turns[0]
    return out.call(
        "RandomChoice" if out.library == TV else "OneOf", [out.compose_calls(turn) for turn in turns]
    )


def _turn(count: int, out: ExportContext) -> list[Call]:
    if not count:
        return []
    if out.library == TV:
        return [out.call("RandomRotation", (90 * count,) * 2, expand=True)]
    if out.library == ALBU:
        return [out.call(name, p=1.0) for name in _QUARTER_TURNS[count]]
    return [out.call("Rotate90d", BOTH_KEYS, k=count, spatial_axes=(1, 2))]


@importer(ALBU, "RandomRotate90")
def _read_quarter_turns(other: Any, into: ImportContext) -> ImportedSteps:
    return RandomRotate90()


@importer(ALBU, "D4", "SquareSymmetry")
def _read_symmetries(other: Any, into: ImportContext) -> ImportedSteps:
    return [RandomHorizontalFlip(), RandomRotate90()]


@exporter(TV, Transpose)
@exporter(ALBU, Transpose)
@exporter(MONAI, Transpose)
def _transpose(step: Any, out: ExportContext) -> Calls:
    order = list(range(4 if out.library == MONAI else 3))
    first, second = (axis + len(order) * (axis < 0) for axis in (step.dim1, step.dim2))
    if not (0 < first < len(order) and 0 < second < len(order)):
        raise NoEquivalentError("Its twin swaps only spatial axes.")
    if first == second:
        return []
    if out.library == MONAI:
        out.add_note("It leaves a MetaTensor's affine as it is.")
        order[first], order[second] = second, first
        return out.call("Transposed", BOTH_KEYS, indices=tuple(order))
    if out.library == TV:
        return [*_turn(1, out), out.call("RandomVerticalFlip", p=1.0)]
    return out.call("Transpose")


@importer(ALBU, "Transpose")
def _read_transpose(other: Any, into: ImportContext) -> ImportedSteps:
    return Transpose(-2, -1)
