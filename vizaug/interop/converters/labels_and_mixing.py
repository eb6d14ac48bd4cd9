"""Converters for steps that change labels or mix samples."""

from typing import Any

from vizaug.interop.converter_registry import exporter, importer, register_pair
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext, ImportedSteps
from vizaug.interop.libraries import ALBU, MASK_KEY, MONAI, TV
from vizaug.interop.notes import NoEquivalentError
from vizaug.interop.syntax_tree import Calls, CodeName
from vizaug.transforms.arguments import as_pairs
from vizaug.transforms.axes import AddChannel
from vizaug.transforms.labels.boxes import SanitizeBoundingBoxes
from vizaug.transforms.labels.class_ids import OneHot, RemapIds
from vizaug.transforms.mix_samples.mixing import CutMix, MixUp, Mosaic


def _tv_sanitize_args(step: Any, ctx: ExportContext) -> dict[str, Any]:
    limits = {name: max(getattr(step, name), 1.0) for name in ("min_size", "min_area")}
    ctx.differs("Its limits are at least 1.", when=min(step.min_size, step.min_area) < 1)
    ctx.add_note("It needs boxes, and `labels` in the target.")
    return limits


register_pair(TV, SanitizeBoundingBoxes, "min_size min_area", extra_args=_tv_sanitize_args)


@exporter(ALBU, SanitizeBoundingBoxes)
def _export_albu_sanitize_bounding_boxes(step: Any, ctx: ExportContext) -> Calls:
    ctx.differs("Its limits are in `bbox_params`, and hold after every step.")
    ctx.box_limits = {"min_width": step.min_size, "min_height": step.min_size, "min_area": step.min_area}
    if step.min_visibility:
        ctx.box_limits["min_visibility"] = step.min_visibility
    if step.max_aspect_ratio is not None:
        ctx.box_limits["max_accept_ratio"] = step.max_aspect_ratio
    return []


@exporter(TV, MixUp, CutMix)
def _export_tv_mixing(step: Any, ctx: ExportContext) -> Calls:
    raise NoEquivalentError(
        f"Its equivalent takes whole batches of pictures and labels: call v2.{step.class_name}("
        f"alpha={step.alpha}, num_classes={step.num_classes or '...'}) after the DataLoader."
    )


@importer(TV, "MixUp", "CutMix")
def _import_tv_mixing(source: Any, ctx: ImportContext) -> ImportedSteps:
    step_class = MixUp if source.class_name == "MixUp" else CutMix
    return step_class(alpha=source.alpha, num_classes=source.num_classes)


@exporter(ALBU, Mosaic)
def _export_albu_mosaic(step: Any, ctx: ExportContext) -> Calls:
    raise NoEquivalentError("A.Mosaic needs the other pictures in every call, as `mosaic_metadata`.")


@exporter(MONAI, AddChannel)
def _export_monai_add_channel(step: Any, ctx: ExportContext) -> Calls:
    raise NoEquivalentError("Start with mt.EnsureChannelFirstd if the arrays have no channel axis.")


@exporter(MONAI, OneHot)
def _export_monai_one_hot(step: Any, ctx: ExportContext) -> Calls:
    if step.classes is None or step.classes != tuple(range(len(step.classes))):
        raise NoEquivalentError("Its equivalent needs `classes` to be given, as 0 to n - 1.")
    if step.ignore is not None or ctx.mask_fill not in (None, *step.classes):
        raise NoEquivalentError("Its equivalent cannot ignore an id.")
    ctx.is_one_hot = True
    return ctx.call("AsDiscreted", MASK_KEY, to_onehot=len(step.classes))


@exporter(MONAI, RemapIds)
def _export_monai_remap_ids(step: Any, ctx: ExportContext) -> Calls:
    old, new = zip(*as_pairs(step.mapping), strict=True)
    return ctx.call(
        "MapLabelValued", MASK_KEY, orig_labels=old, target_labels=new, dtype=CodeName("torch.int64")
    )
