"""Converters for Compose and the other containers of steps."""

from typing import Any

from vizaug.interop.converter_registry import exporter, importer
from vizaug.interop.converter_utils import round_float
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext, ImportedSteps, wrap_random_apply
from vizaug.interop.libraries import ALBU, ALL_LIBRARIES, TV
from vizaug.interop.syntax_tree import Call, Calls
from vizaug.pipeline.compose import Compose
from vizaug.transforms.choice.containers import RandomApply, RandomChoice, RandomOrder
from vizaug.transforms.labels.boxes import SanitizeBoundingBoxes


@exporter(ALL_LIBRARIES, Compose, RandomApply)
def _export_compose(step: Any, ctx: ExportContext) -> Calls:
    outer_fill, inner_fill = ctx.mask_fill, getattr(step, "mask_fill", None)
    ctx.mask_fill = outer_fill if inner_fill is None else inner_fill
    block = ctx.block(step.transforms)
    ctx.mask_fill = outer_fill
    if step.p == 1 and ctx.library != ALBU:
        return ctx.call("Compose", block)
    return ctx.wrap_random_apply(block, step.p)


@exporter(ALL_LIBRARIES, RandomChoice)
def _export_random_choice(step: Any, ctx: ExportContext) -> Calls:
    if not step.transforms:
        return []
    values = ctx.values
    block = ctx.block(step.transforms, one_call_each=True)
    ctx.values = values
    if ctx.library != ALBU:
        odds = {"p" if ctx.library == TV else "weights": list(step.weights)} if step.weights else {}
        return ctx.call("RandomChoice" if ctx.library == TV else "OneOf", block, **odds)
    # Inside A.OneOf, a transform's `p` is its weight. One that needs a real probability gets a wrapper.
    for entry, weight in zip(block.entries, step.weights or [1.0] * len(block.entries), strict=True):
        relative_weight, (call,) = round_float(weight / max(step.weights or [1.0])), entry.calls
        if call.kwargs["p"] != 1:
            entry.calls = [ctx.wrap_random_apply([call], relative_weight)]
        else:
            entry.calls = [Call(call.name, *call.args, **{**call.kwargs, "p": relative_weight})]
    return ctx.call("OneOf", block)


@exporter(ALL_LIBRARIES, RandomOrder)
def _export_random_order(step: Any, ctx: ExportContext) -> Calls:
    if not step.transforms:
        return []
    count = {"n": len(step.transforms)} if ctx.library == ALBU else {}
    return ctx.call("RandomOrder", ctx.block(step.transforms, one_call_each=True), **count)


@importer(TV, "Compose")
@importer(ALBU, "Sequential")
def _import_compose(source: Any, ctx: ImportContext) -> ImportedSteps:
    return Compose(ctx.steps(source.transforms))


@importer(ALBU, "Compose", "ReplayCompose", "AnyLabels")
def _import_albu_compose(source: Any, ctx: ImportContext) -> ImportedSteps:
    source.mark_used("is_check_shapes", "strict", "seed", "save_applied_params", "save_key")
    # Further images and masks need no setting: any pipeline moves a Sample's extras.
    for name, kind in source.additional_targets.items():
        if kind not in ("image", "mask"):
            ctx.note_loss(f"The additional target {name!r} is not carried over. Join it to the {kind}.")
    boxes = getattr(source.processors.get("bboxes"), "params", None)
    ctx.has_boxes |= boxes is not None
    steps = ctx.steps(source.transforms)
    if boxes is not None:  # with bbox_params, Albumentations drops the boxes that were cropped away
        side = max(boxes.min_width, boxes.min_height, 1)
        limits = {"min_visibility": boxes.min_visibility, "max_aspect_ratio": boxes.max_accept_ratio}
        steps.append(SanitizeBoundingBoxes(side, max(boxes.min_area, 1), **limits))
        if max(min(boxes.min_width, boxes.min_height), 1) != side:
            ctx.differs(f"`min_width` and `min_height` became one length, {side:g}.")
        if boxes.check_each_transform and (any(limits.values()) or max(side, boxes.min_area) > 1):
            ctx.differs("The limits on boxes hold once, at the end, and not after every step.")
    if getattr(getattr(source.processors.get("keypoints"), "params", None), "remove_invisible", False):
        ctx.differs("Keypoints that leave the picture are marked invisible, and not removed.")
    return Compose(steps)


@importer(TV, "RandomApply")
def _import_tv_random_apply(source: Any, ctx: ImportContext) -> ImportedSteps:
    return wrap_random_apply(ctx.steps(source.transforms), source.p)


@importer(TV, "RandomChoice")
def _import_tv_random_choice(source: Any, ctx: ImportContext) -> ImportedSteps:
    steps = [ctx.import_as_one(child) for child in source.transforms]
    return RandomChoice(steps, weights=_weights_if_unequal(source.p))


@importer(ALBU, "OneOf")
def _import_albu_one_of(source: Any, ctx: ImportContext) -> ImportedSteps:
    steps = [ctx.import_as_one(child, ignore_p=True) for child in source.transforms]
    return RandomChoice(
        steps, source.p, weights=_weights_if_unequal([child.p for child in source.transforms])
    )


@importer(ALBU, "OneOrOther")
def _import_albu_one_or_other(source: Any, ctx: ImportContext) -> ImportedSteps:
    steps = [ctx.import_as_one(source.transforms[index], ignore_p=True) for index in (0, -1)]
    return RandomChoice(steps, weights=(source.p, round_float(1 - source.p)))


@importer(TV, "RandomOrder")
def _import_tv_random_order(source: Any, ctx: ImportContext) -> ImportedSteps:
    return RandomOrder([ctx.import_as_one(child) for child in source.transforms])


@importer(ALBU, "SomeOf", "RandomOrder")
def _import_albu_some_of(source: Any, ctx: ImportContext) -> ImportedSteps:
    steps = [ctx.import_as_one(child) for child in source.transforms]
    if source.n == 1 or source.replace:
        return [RandomChoice(steps) for _ in range(source.n)]
    if source.n < len(steps):
        ctx.note_loss(f"{source.n} of its steps run on average, and not always.")
        p = round_float(source.n / len(steps))
        steps = [wrap_random_apply([step], p)[0] for step in steps]
    return RandomOrder(steps) if source.class_name == "RandomOrder" else Compose(steps)


def _weights_if_unequal(weights: Any) -> Any:
    return weights if weights is not None and len(set(weights)) > 1 else None
