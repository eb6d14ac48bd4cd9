"""A finding's evidence as 2D images, for the HTML report."""

import numpy as np
import torch
from numpy.typing import NDArray

from vizaug.auditing.findings import Evidence, Finding
from vizaug.core.sample import OBJECT_FIELDS
from vizaug.io.writing import encode_png
from vizaug.render.class_stats import class_id_map
from vizaug.render.display import DisplaySettings, middle_slice, resize_nearest, to_numpy
from vizaug.render.overlays import colourise_heatmap, overlay_marked, overlay_mask

_LONGER_SIDE = 384
_OBJECT_CHECKS = ("lost-objects", "loose-boxes", "keypoints", "oriented-boxes")


def evidence_2d(finding: Finding) -> list[Evidence]:
    """The finding's evidence in 2D, without boxes and keypoints unless the finding is about them."""
    slices = [pick_slice(evidence) for evidence in finding._evidence]
    if finding.check in _OBJECT_CHECKS:
        return slices
    no_objects = dict.fromkeys(OBJECT_FIELDS)
    return [evidence._replace(sample=evidence.sample._replace_unchecked(**no_objects)) for evidence in slices]


def pick_slice(evidence: Evidence) -> Evidence:
    """A volume's slice with the most marked voxels, or else its middle one. 2D evidence is unchanged."""
    title, sample, marked = evidence
    if len(sample.size) == 2:
        return evidence
    index = int(marked.sum((1, 2)).argmax()) if marked is not None and marked.any() else sample.size[0] // 2
    mask = None if sample.mask is None else sample.mask[..., index : index + 1, :, :]
    sliced = middle_slice(sample._replace_unchecked(image=sample.image[:, index : index + 1], mask=mask))
    return Evidence(f"{title}, slice {index}", sliced, None if marked is None else marked[index])


def evidence_png(evidence: Evidence, display: DisplaySettings | None = None) -> bytes:
    """2D evidence as a PNG, with its mask and objects drawn over the image and its marked pixels striped."""
    _, sample, marked = evidence
    size = tuple(max(round(side * (_LONGER_SIDE / max(sample.size))), 1) for side in sample.size)
    rgb = resize_nearest((display or DisplaySettings()).to_rgb(sample, max_side=_LONGER_SIDE), size)
    if sample.mask is not None:
        rgb = overlay_mask(rgb, *class_id_map(sample), classes=sample.classes)
    if marked is not None:
        rgb = overlay_marked(rgb, marked)
    if sample.object_count:
        from vizaug.render.drawing import overlay_annotations  # loads matplotlib, which is slow

        rgb = overlay_annotations(rgb, sample)
    return _encode_rgb(rgb)


def heatmap_png(values: torch.Tensor) -> bytes:
    """(H, W) values from 0 to 1 as a PNG."""
    return _encode_rgb(colourise_heatmap(to_numpy(values)))


def _encode_rgb(rgb: NDArray[np.uint8]) -> bytes:
    return encode_png(torch.tensor(rgb).permute(2, 0, 1))
