"""Evidence as flat pictures."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from vizaug.auditing.findings import Evidence, Finding
from vizaug.core.sample import Sample
from vizaug.io.writing import encode_png
from vizaug.render.annotations import annotation_shapes
from vizaug.render.class_stats import class_id_map
from vizaug.render.display import middle_slice, resize_nearest, to_numpy, to_rgb
from vizaug.render.palette import HEATMAP_COLOURS, colourise_mask

_SIDE = 384
_OPACITY = 0.55
_MARKED = np.array([(255, 61, 219), (43, 0, 36)])  # the viewer's stripes
_STRIPE = 3
_ABOUT_OBJECTS = ("lost-objects", "loose-boxes", "keypoints")


def evidence_2d(finding: Finding) -> list[Evidence]:
    """Flat, and without boxes and points unless they are what the finding is about."""
    exhibits = [pick_slice(exhibit) for exhibit in finding._evidence]
    if finding.check in _ABOUT_OBJECTS:
        return exhibits
    bare = dict.fromkeys(("boxes", "box_labels", "keypoints", "instances"))
    return [exhibit._replace(sample=exhibit.sample._replace_unchecked(**bare)) for exhibit in exhibits]


def pick_slice(exhibit: Evidence) -> Evidence:
    """A picture as it is. Of a volume, the slice with most marked voxels, or else the middle one."""
    title, sample, marked = exhibit
    if len(sample.size) == 2:
        return exhibit
    at = int(marked.sum((1, 2)).argmax()) if marked is not None and marked.any() else sample.size[0] // 2
    mask = None if sample.mask is None else sample.mask[..., at : at + 1, :, :]
    one = middle_slice(sample._replace_unchecked(image=sample.image[:, at : at + 1], mask=mask))
    return Evidence(f"{title}, slice {at}", one, None if marked is None else marked[at])


def evidence_png(exhibit: Evidence) -> bytes:
    """A flat exhibit with its mask and objects over it, and its marked pixels striped."""
    _, sample, marked = exhibit
    scale = _SIDE / max(sample.size)
    size = (max(round(sample.size[0] * scale), 1), max(round(sample.size[1] * scale), 1))
    rgb = to_rgb(sample, max_side=_SIDE)
    pixels = np.stack([resize_nearest(rgb[..., channel], size) for channel in range(3)], -1)
    if sample.mask is not None:
        ids, ignore = class_id_map(sample)
        painted = colourise_mask(resize_nearest(ids, size), ignore)
        pixels = (pixels * (1 - _OPACITY) + painted * _OPACITY).round().astype(np.uint8)
    if marked is not None:
        # By maximum, since the fault is often a line one pixel wide.
        rows, columns = np.nonzero(
            to_numpy(torch.nn.functional.adaptive_max_pool2d(marked[None].float(), size)[0])
        )
        pixels[rows, columns] = _MARKED[(rows + columns) // _STRIPE % 3 // 2]
    return _png(_with_objects(pixels, sample, scale))


def heatmap_png(shares: torch.Tensor) -> bytes:
    """(rows, columns) from 0 to 1, in the viewer's colours."""
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in HEATMAP_COLOURS])
    values, places = np.nan_to_num(to_numpy(shares)), np.linspace(0, 1, len(stops))
    return _png(np.stack([np.interp(values, places, channel) for channel in stops.T], -1).astype(np.uint8))


def _with_objects(pixels: NDArray[Any], sample: Sample, scale: float) -> NDArray[Any]:
    from PIL import Image, ImageDraw

    image = Image.fromarray(pixels)
    pen = ImageDraw.Draw(image)
    for mark in annotation_shapes(sample):
        if not np.isfinite(mark.points).all():
            continue
        points = [(x, y) for x, y in (mark.points * scale).clip(-_SIDE, 2 * _SIDE).tolist()]
        if mark.kind == "points":
            for x, y in points:
                pen.ellipse((x - 3, y - 3, x + 3, y + 3), mark.colour, "black")
        elif mark.kind == "polygon":
            pen.line([*points, *points[:1]], mark.colour, 2 if mark.object_index is None else 1)
        else:
            for line in zip(points[::2], points[1::2], strict=True):
                pen.line(line, mark.colour)
    return np.array(image)


def _png(pixels: NDArray[Any]) -> bytes:
    return encode_png(torch.tensor(pixels).permute(2, 0, 1))
