"""Lists of steps, and choices among them."""

from typing import Any

from vizaug.interop.converter_registry import ALBU, MONAI, TV, Calls, ImportedSteps, exporter, importer
from vizaug.interop.converter_utils import round_float
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext, wrap_random_apply
from vizaug.interop.syntax_tree import Call
from vizaug.pipeline.compose import Compose
from vizaug.transforms.choice.containers import RandomApply, RandomChoice, RandomOrder
from vizaug.transforms.labels.boxes import SanitizeBoundingBoxes


@exporter(TV, Compose, RandomApply)
@exporter(ALBU, Compose, RandomApply)
@exporter(MONAI, Compose, RandomApply)
def _in_a_row(step: Any, out: ExportContext) -> Calls:
    outer, own = out.mask_fill, getattr(step, "mask_fill", None)
    out.mask_fill = outer if own is None else own
    block = out.block(step.transforms)
    out.mask_fill = outer
    return (
        out.call("Compose", block)
        if step.p == 1 and out.library != ALBU
        else out.wrap_random_apply(block, step.p)
    )


@exporter(TV, RandomChoice)
@exporter(ALBU, RandomChoice)
@exporter(MONAI, RandomChoice)
def _one_of(step: Any, out: ExportContext) -> Calls:
    if not step.transforms:
        return []
    values = out.values
    block = out.block(step.transforms, one_call_each=True)
    out.values = values
    if out.library != ALBU:
        odds = {"p" if out.library == TV else "weights": list(step.weights)} if step.weights else {}
        return out.call("RandomChoice" if out.library == TV else "OneOf", block, **odds)
    # There a step's `p` is its weight, and no longer its gate.
    for entry, weight in zip(block.entries, step.weights or [1.0] * len(block.entries), strict=True):
        share, (call,) = round_float(weight / max(step.weights or [1.0])), entry.calls
        if call.kwargs["p"] != 1:
            entry.calls = [out.wrap_random_apply([call], share)]
        else:
            entry.calls = [Call(call.name, *call.args, **{**call.kwargs, "p": share})]
    return out.call("OneOf", block)


@exporter(TV, RandomOrder)
@exporter(ALBU, RandomOrder)
@exporter(MONAI, RandomOrder)
def _shuffled(step: Any, out: ExportContext) -> Calls:
    count = {"n": len(step.transforms)} if out.library == ALBU else {}
    return (
        out.call("RandomOrder", out.block(step.transforms, one_call_each=True), **count)
        if step.transforms
        else []
    )


@importer(TV, "Compose")
@importer(ALBU, "Sequential")
def _read_row(other: Any, into: ImportContext) -> ImportedSteps:
    return Compose(into.steps(other.transforms))


@importer(ALBU, "Compose", "ReplayCompose", "AnyLabels")
def _read_whole(other: Any, into: ImportContext) -> ImportedSteps:
    other.mark_used("is_check_shapes", "strict", "seed", "save_applied_params", "save_key")
    if other.additional_targets:
        into.note_loss(
            "`additional_targets` is not carried over. Stack them as channels, or call with one seed."
        )
    boxes = getattr(other.processors.get("bboxes"), "params", None)
    into.has_boxes |= boxes is not None
    steps = into.steps(other.transforms)
    if boxes is not None:  # it drops the boxes that are cut off
        side = max(boxes.min_width, boxes.min_height, 1)
        limits = {"min_visibility": boxes.min_visibility, "max_aspect_ratio": boxes.max_accept_ratio}
        steps.append(SanitizeBoundingBoxes(side, max(boxes.min_area, 1), **limits))
        if max(min(boxes.min_width, boxes.min_height), 1) != side:
            into.differs(f"`min_width` and `min_height` became one length, {side:g}.")
        if boxes.check_each_transform and (any(limits.values()) or max(side, boxes.min_area) > 1):
            into.differs("The limits on boxes hold once, at the end, and not after every step.")
    if getattr(getattr(other.processors.get("keypoints"), "params", None), "remove_invisible", False):
        into.differs("Keypoints that leave the picture are marked invisible, and not removed.")
    return Compose(steps)


@importer(TV, "RandomApply")
def _read_gate(other: Any, into: ImportContext) -> ImportedSteps:
    return wrap_random_apply(into.steps(other.transforms), other.p)


@importer(TV, "RandomChoice")
def _read_choice(other: Any, into: ImportContext) -> ImportedSteps:
    return RandomChoice([into.read_as_one(each) for each in other.transforms], weights=_uneven(other.p))


@importer(ALBU, "OneOf")
def _read_one_of(other: Any, into: ImportContext) -> ImportedSteps:
    steps = [into.read_as_one(each, ignore_p=True) for each in other.transforms]
    return RandomChoice(steps, other.p, weights=_uneven([each.p for each in other.transforms]))


@importer(ALBU, "OneOrOther")
def _read_either(other: Any, into: ImportContext) -> ImportedSteps:
    steps = [into.read_as_one(other.transforms[place], ignore_p=True) for place in (0, -1)]
    return RandomChoice(steps, weights=(other.p, round_float(1 - other.p)))


@importer(TV, "RandomOrder")
def _read_order(other: Any, into: ImportContext) -> ImportedSteps:
    return RandomOrder([into.read_as_one(each) for each in other.transforms])


@importer(ALBU, "SomeOf", "RandomOrder")
def _read_some(other: Any, into: ImportContext) -> ImportedSteps:
    steps = [into.read_as_one(each) for each in other.transforms]
    if other.n == 1 or other.replace:
        return [RandomChoice(steps) for _ in range(other.n)]
    if other.n < len(steps):
        into.note_loss(f"{other.n} of its steps run on average, and not always.")
        steps = [
            each for step in steps for each in wrap_random_apply([step], round_float(other.n / len(steps)))
        ]
    return RandomOrder(steps) if type(other.wrapped).__name__ == "RandomOrder" else Compose(steps)


def _uneven(weights: Any) -> Any:
    return weights if weights is not None and len(set(weights)) > 1 else None
