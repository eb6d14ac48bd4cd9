"""The parts of a frame that the browser keeps, encoded. web/assets.js decodes them."""

import math
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
import torch
from numpy.typing import NDArray

from vizaug.core.sample import Sample
from vizaug.core.tensors import Array, as_tensor
from vizaug.render.annotations import OverlayShape, annotation_shapes
from vizaug.render.class_stats import class_id_map, class_shares_from_ids, run_lengths
from vizaug.render.display import preview_size, resize_nearest, to_numpy, to_rgb
from vizaug.render.palette import HATCH_COLOURS, HEATMAP_COLOURS, class_colour
from vizaug.ui.viewer.panels import HeatMap, Panel, PanelShape, Points

_JPEG_QUALITY = 85
_HEAT_SIDE = 512
# Inflating waits its turn behind Streamlit's own drawing, so small blobs go as they are.
_PLAIN_RUNS = 8192
_PLAIN_HEAT_BYTES = 160_000
_DETAIL_BYTES = 4 << 20
_DETAIL_SIDE = 768
_BLEND_BYTES = 4 << 20


class EncodedAsset(NamedTuple):
    """Facts for the JSON header, and named blobs."""

    facts: dict[str, Any]
    blobs: dict[str, bytes]


def picture_asset(panel: Panel, sample: Sample, *, lossless: bool, caption: str) -> EncodedAsset:
    rgb = to_rgb(sample, window=panel.window, bands=panel.bands, max_side=panel.max_side)
    facts = {"lossless": lossless, "caption": caption}
    return EncodedAsset(facts, {"image": _png(rgb) if lossless else encode_jpeg(rgb)})


def mask_asset(sample: Sample, max_side: int) -> EncodedAsset:
    """The classes, and the mask as runs of places in their list. Shares are those of the full mask."""
    ids, ignore = class_id_map(sample)
    shares = class_shares_from_ids(sample, ids, ignore)
    size = preview_size(sample.size, max_side)
    values, lengths = run_lengths(resize_nearest(ids, size).ravel())
    listed = np.array([entry.id for entry in shares], dtype=np.int64)
    order = listed.argsort()
    places = order[np.searchsorted(listed[order], values.astype(np.int64))]
    classes = [{**entry._asdict(), "colour": class_colour(entry.id)} for entry in shares]
    facts = {"height": size[0], "width": size[1], "classes": classes, "hatch": HATCH_COLOURS}
    blobs = _run_blobs(places, lengths)
    if (blend := _blend(sample, size)) is not None:
        return EncodedAsset(facts | blend.facts, blobs | blend.blobs)
    return EncodedAsset(facts, blobs)


def _blend(sample: Sample, size: tuple[int, ...]) -> EncodedAsset | None:
    """One-hot planes as 256 greys each, if they hold more than 0 and 1, as after MixUp."""
    mask = sample.mask
    if mask is None or not sample.planes or not mask.is_floating_point():
        return None
    planes = to_numpy(mask)
    if not any(((plane > 0) & (plane < 1)).any() for plane in planes):
        return None
    height, width = preview_size(size, max(math.isqrt(_BLEND_BYTES // len(planes)), 1))
    levels = np.stack([resize_nearest(plane, (height, width)) for plane in planes]).clip(0, 1) * 255
    blend = {
        "height": height,
        "width": width,
        "ids": sample.planes,
        "shares": to_json_floats(planes.mean((1, 2)), 6),
    }
    return EncodedAsset(
        {"blend": blend, "dtype": "uint8"}, {"values": _deflate(levels.round().astype(np.uint8))}
    )


def _run_blobs(places: NDArray[Any], lengths: NDArray[Any]) -> dict[str, bytes]:
    if len(places) <= _PLAIN_RUNS and max(places.max(), lengths.max()) < 2**16:
        return {"shortRuns": np.concatenate([places, lengths]).astype("<u2").tobytes()}
    return {"runs": _deflate(np.concatenate([places, lengths]).astype("<u4"))}


def marked_asset(marked: Array, max_side: int) -> EncodedAsset:
    """Like a mask of two classes."""
    flags = to_numpy(as_tensor(marked, "marked pixels")) != 0
    size = preview_size(flags.shape, max_side)
    return EncodedAsset(
        {"height": size[0], "width": size[1]}, _run_blobs(*run_lengths(resize_nearest(flags, size).ravel()))
    )


def heat_asset(heat: HeatMap) -> EncodedAsset:
    values = to_numpy(as_tensor(heat.values, "heat map")).astype(np.float32)
    finite = values[np.isfinite(values)]
    low, high = heat.range or (min(finite.min(initial=0), 0), finite.max(initial=0))
    size = preview_size(values.shape, _HEAT_SIDE)
    facts = {
        "height": size[0],
        "width": size[1],
        "range": (float(low), float(high)),
        "colours": HEATMAP_COLOURS,
    }
    shown = resize_nearest(values, size)
    is_small = shown.nbytes <= _PLAIN_HEAT_BYTES
    blobs = {"plainValues": shown.tobytes()} if is_small else {"values": _deflate(shown)}
    return EncodedAsset(facts | {"dtype": "float32"}, blobs)


def objects_asset(sample: Sample) -> EncodedAsset:
    shapes = [
        _figure(mark) | ({} if mark.object_index is None else {"own": class_colour(mark.object_index + 1)})
        for mark in annotation_shapes(sample)
    ]
    return EncodedAsset({"shapes": shapes, "boxed": sample.boxes is not None}, {})


def detail_asset(panel: Panel, sample: Sample, x: int, y: int) -> EncodedAsset:
    """The real values around a pixel: of the whole picture where that is small."""
    height, width = sample.size
    is_reduced = max(height, width) > panel.max_side
    pixels = _DETAIL_BYTES // (len(sample.image) * sample.image.itemsize)
    side = max(height, width) if height * width <= pixels else max(1, min(_DETAIL_SIDE, math.isqrt(pixels)))
    top, left = (max(0, min(at - side // 2, end - side)) for at, end in ((y, height), (x, width)))
    area = (..., slice(top, top + side), slice(left, left + side))
    tile = sample._replace_unchecked(
        image=sample.image[area], mask=None if sample.mask is None else sample.mask[area]
    )
    values = to_numpy(tile.image.to(torch.uint8) if tile.image.dtype == torch.bool else tile.image)
    facts = {
        "left": left,
        "top": top,
        "height": tile.size[0],
        "width": tile.size[1],
        "dtype": values.dtype.name,
    }
    blobs = {"values": _deflate(values, level=0 if values.dtype.kind == "f" else 1)}
    if is_reduced:
        blobs["image"] = _png(to_rgb(tile, window=panel.window, bands=panel.bands))
        if tile.mask is not None:
            blobs["ids"] = _deflate(class_id_map(tile)[0].astype("<f8"))
    return EncodedAsset(facts, blobs)


def shapes_to_json(shapes: Iterable[PanelShape]) -> list[dict[str, Any]]:
    return [_figure(shape) | {"group": shape.group, "selected": bool(shape.selected)} for shape in shapes]


def _figure(shape: PanelShape | OverlayShape) -> dict[str, Any]:
    return {
        "points": to_json_floats(shape.points),
        "kind": shape.kind,
        "label": shape.label,
        "colour": shape.colour,
    }


def to_json_floats(points: Points | Sequence[float] | None, digits: int = 3) -> list[float | None] | None:
    """A flat list for JSON, which has no NaN or infinity: they become null."""
    if points is None:
        return None
    array = np.asarray(to_numpy(points) if isinstance(points, torch.Tensor) else points, dtype=np.float64)
    if np.isfinite(array).all():
        return list(array.round(digits).ravel().tolist())
    return [value if math.isfinite(value) else None for value in array.round(digits).ravel().tolist()]


def _packed(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The encoders also check the strides of axes of length 1, which `ascontiguousarray` leaves alone."""
    return rgb.ravel().reshape(rgb.shape)


def encode_jpeg(rgb: NDArray[np.uint8]) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(_packed(rgb), level=_JPEG_QUALITY))


def _png(rgb: NDArray[np.uint8]) -> bytes:
    # A fixed filter and run-length matching: several times faster than the defaults, and little larger.
    quick = {"level": 1, "strategy": imagecodecs.PNG.STRATEGY.RLE, "filter": imagecodecs.PNG.FILTER.SUB}
    return bytes(imagecodecs.png_encode(_packed(rgb), **quick))


def _deflate(values: NDArray[Any], level: int = 1) -> bytes:
    return zlib.compress(values.tobytes(), level)
