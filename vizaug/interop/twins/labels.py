"""Steps on labels, and those that mix samples."""

from typing import Any

from vizaug.interop.libraries import MASK
from vizaug.interop.reading import Reading
from vizaug.interop.source import Name
from vizaug.interop.table import ALBU, MONAI, TV, Calls, Made, NoTwinError, reads, twin, unsupported, writes
from vizaug.interop.writing import Writing
from vizaug.transforms.arguments import pairs
from vizaug.transforms.axes import AddChannel
from vizaug.transforms.boxes import SanitizeBoundingBoxes
from vizaug.transforms.labels import OneHot, RemapIds
from vizaug.transforms.mixing import CutMix, MixUp, Mosaic


def _least_box(step: Any, out: Writing) -> dict[str, Any]:
    least = {name: max(getattr(step, name), 1.0) for name in ("min_size", "min_area")}
    out.differs("Its limits are at least 1." * (min(step.min_size, step.min_area) < 1))
    out.remark("It needs boxes, and `labels` in the target.")
    return least


twin(TV, SanitizeBoundingBoxes, "min_size min_area", also=_least_box)


@writes(ALBU, SanitizeBoundingBoxes)
def _albu_sanitize(step: Any, out: Writing) -> Calls:
    out.differs("Its limits are in `bbox_params`, and hold after every step.")
    out.box_limits = {"min_width": step.min_size, "min_height": step.min_size, "min_area": step.min_area}
    if step.min_visibility:
        out.box_limits["min_visibility"] = step.min_visibility
    if step.max_aspect_ratio is not None:
        out.box_limits["max_accept_ratio"] = step.max_aspect_ratio
    return []


@writes(TV, MixUp, CutMix)
def _tv_mixing(step: Any, out: Writing) -> Calls:
    name = type(step.subject).__name__
    raise NoTwinError(
        f"Its twin takes whole batches of pictures and labels: call v2.{name}(alpha={step.alpha}, "
        f"num_classes={step.num_classes or '...'}) after the DataLoader."
    )


@reads(TV, "MixUp", "CutMix")
def _read_mixing(other: Any, into: Reading) -> Made:
    make = MixUp if type(other.subject).__name__ == "MixUp" else CutMix
    return make(alpha=other.alpha, num_classes=other.num_classes)


unsupported(ALBU, "A.Mosaic needs the other pictures in every call, as `mosaic_metadata`.", Mosaic)
unsupported(MONAI, "Start with mt.EnsureChannelFirstd if the arrays have no channel axis.", AddChannel)


@writes(MONAI, OneHot)
def _monai_one_hot(step: Any, out: Writing) -> Calls:
    if step.classes is None or step.classes != tuple(range(len(step.classes))):
        raise NoTwinError("Its twin needs `classes` to be given, as 0 to n - 1.")
    if step.ignore is not None or out.mask_fill not in (None, *step.classes):
        raise NoTwinError("Its twin cannot ignore an id.")
    out.has_planes = True
    return out.call("AsDiscreted", MASK, to_onehot=len(step.classes))


@writes(MONAI, RemapIds)
def _monai_remap(step: Any, out: Writing) -> Calls:
    old, new = zip(*pairs(step.mapping), strict=True)
    return out.call("MapLabelValued", MASK, orig_labels=old, target_labels=new, dtype=Name("torch.int64"))
