"""Converters for flips, 90° rotations and transposes."""

from typing import Any

from vizaug.interop.converter_registry import exporter, importer, register_pair
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext, ImportedSteps
from vizaug.interop.libraries import ALBU, ALL_LIBRARIES, BOTH_KEYS, MONAI, TV
from vizaug.interop.notes import NoEquivalentError
from vizaug.interop.syntax_tree import Call, Calls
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

# Albumentations has no fixed 90° rotation, so it is built from these, by the number of quarter turns.
_QUARTER_TURNS = {
    1: ("Transpose", "VerticalFlip"),
    2: ("HorizontalFlip", "VerticalFlip"),
    3: ("Transpose", "HorizontalFlip"),
}


@exporter((TV, ALBU), RandomFlip)
def _export_random_flip(step: Any, ctx: ExportContext) -> Calls:
    step.mark_used("d", "p")
    names = ["HorizontalFlip"] * step.h + ["VerticalFlip"] * step.v
    return [ctx.call(f"Random{name}" if ctx.library == TV else name, p=step.p) for name in names]


@exporter(MONAI, RandomFlip, RandomHorizontalFlip, RandomVerticalFlip)
def _export_monai_random_flip(step: Any, ctx: ExportContext) -> Calls:
    if isinstance(step.wrapped, RandomFlip):
        axes = [2] * step.h + [1] * step.v + [0] * step.d
    else:
        axes = [2 if isinstance(step.wrapped, RandomHorizontalFlip) else 1]
    return [ctx.call("RandFlipd", BOTH_KEYS, prob=step.p, spatial_axis=axis) for axis in axes]


@exporter(ALL_LIBRARIES, RandomRotate90)
def _export_random_rotate90(step: Any, ctx: ExportContext) -> Calls:
    if ctx.library == ALBU and step.turns == (0, 3):
        return ctx.call("RandomRotate90")
    turns = [_rotate90_calls(count, ctx) for count in range(step.turns[0], step.turns[1] + 1)]
    if len(turns) == 1:
        return turns[0]
    return ctx.call(
        "RandomChoice" if ctx.library == TV else "OneOf", [ctx.compose_calls(turn) for turn in turns]
    )


def _rotate90_calls(count: int, ctx: ExportContext) -> list[Call]:
    if not count:
        return []
    if ctx.library == TV:
        return [ctx.call("RandomRotation", (90 * count,) * 2, expand=True)]
    if ctx.library == ALBU:
        return [ctx.call(name, p=1.0) for name in _QUARTER_TURNS[count]]
    return [ctx.call("Rotate90d", BOTH_KEYS, k=count, spatial_axes=(1, 2))]


@importer(ALBU, "RandomRotate90")
def _import_albu_random_rotate90(source: Any, ctx: ImportContext) -> ImportedSteps:
    return RandomRotate90()


@importer(ALBU, "D4", "SquareSymmetry")
def _import_albu_square_symmetry(source: Any, ctx: ImportContext) -> ImportedSteps:
    return [RandomHorizontalFlip(), RandomRotate90()]


@exporter(ALL_LIBRARIES, Transpose)
def _export_transpose(step: Any, ctx: ExportContext) -> Calls:
    order = list(range(4 if ctx.library == MONAI else 3))
    first, second = (axis + len(order) * (axis < 0) for axis in (step.dim1, step.dim2))
    if not (0 < first < len(order) and 0 < second < len(order)):
        raise NoEquivalentError("Its equivalent swaps only spatial axes.")
    if first == second:
        return []
    if ctx.library == MONAI:
        ctx.add_note("It leaves a MetaTensor's affine as it is.")
        order[first], order[second] = second, first
        return ctx.call("Transposed", BOTH_KEYS, indices=tuple(order))
    if ctx.library == TV:
        return [*_rotate90_calls(1, ctx), ctx.call("RandomVerticalFlip", p=1.0)]
    return ctx.call("Transpose")


@importer(ALBU, "Transpose")
def _import_albu_transpose(source: Any, ctx: ImportContext) -> ImportedSteps:
    return Transpose(-2, -1)
