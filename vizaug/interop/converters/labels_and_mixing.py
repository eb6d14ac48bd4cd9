"""Steps on labels, and those that mix samples."""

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
    register_unsupported,
)
from vizaug.interop.converter_utils import MASK_KEY
from vizaug.interop.export_context import ExportContext
from vizaug.interop.import_context import ImportContext
from vizaug.interop.syntax_tree import CodeName
from vizaug.transforms.arguments import as_pairs
from vizaug.transforms.axes import AddChannel
from vizaug.transforms.labels.boxes import SanitizeBoundingBoxes
from vizaug.transforms.labels.class_ids import OneHot, RemapIds
from vizaug.transforms.mix_samples.mixing import CutMix, MixUp, Mosaic


def _least_box(step: Any, out: ExportContext) -> dict[str, Any]:
    least = {name: max(getattr(step, name), 1.0) for name in ("min_size", "min_area")}
    out.differs("Its limits are at least 1." * (min(step.min_size, step.min_area) < 1))
    out.add_note("It needs boxes, and `labels` in the target.")
    return least


register_pair(TV, SanitizeBoundingBoxes, "min_size min_area", extra_args=_least_box)


@exporter(ALBU, SanitizeBoundingBoxes)
def _albu_sanitize(step: Any, out: ExportContext) -> Calls:
    out.differs("Its limits are in `bbox_params`, and hold after every step.")
    out.box_limits = {"min_width": step.min_size, "min_height": step.min_size, "min_area": step.min_area}
    if step.min_visibility:
        out.box_limits["min_visibility"] = step.min_visibility
    if step.max_aspect_ratio is not None:
        out.box_limits["max_accept_ratio"] = step.max_aspect_ratio
    return []


@exporter(TV, MixUp, CutMix)
def _tv_mixing(step: Any, out: ExportContext) -> Calls:
    name = type(step.wrapped).__name__
    raise NoEquivalentError(
        f"Its twin takes whole batches of pictures and labels: call v2.{name}(alpha={step.alpha}, "
        f"num_classes={step.num_classes or '...'}) after the DataLoader."
    )


@importer(TV, "MixUp", "CutMix")
def _read_mixing(other: Any, into: ImportContext) -> ImportedSteps:
    make = MixUp if type(other.wrapped).__name__ == "MixUp" else CutMix
    return make(alpha=other.alpha, num_classes=other.num_classes)


register_unsupported(ALBU, "A.Mosaic needs the other pictures in every call, as `mosaic_metadata`.", Mosaic)
register_unsupported(
    MONAI, "Start with mt.EnsureChannelFirstd if the arrays have no channel axis.", AddChannel
)


@exporter(MONAI, OneHot)
def _monai_one_hot(step: Any, out: ExportContext) -> Calls:
    if step.classes is None or step.classes != tuple(range(len(step.classes))):
        raise NoEquivalentError("Its twin needs `classes` to be given, as 0 to n - 1.")
    if step.ignore is not None or out.mask_fill not in (None, *step.classes):
        raise NoEquivalentError("Its twin cannot ignore an id.")
    out.is_one_hot = True
    return out.call("AsDiscreted", MASK_KEY, to_onehot=len(step.classes))


@exporter(MONAI, RemapIds)
def _monai_remap(step: Any, out: ExportContext) -> Calls:
    old, new = zip(*as_pairs(step.mapping), strict=True)
    return out.call(
        "MapLabelValued", MASK_KEY, orig_labels=old, target_labels=new, dtype=CodeName("torch.int64")
    )
