"""Encodes the assets of a frame: the images, masks and heat maps that static/assets.js decodes and caches."""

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
from vizaug.render.display import DisplaySettings, describe_image, preview_size, resize_nearest, to_numpy
from vizaug.render.palette import HATCH_COLOURS, HEATMAP_COLOURS, class_colour
from vizaug.views.viewer.panels import HeatMap, PanelShape, Points

_JPEG_QUALITY = 85
_HEAT_SIDE = 512
# Small blobs are sent uncompressed, since the browser takes longer to start its decompression.
_MAX_UNCOMPRESSED_RUNS = 8192
_MAX_UNCOMPRESSED_BYTES = 160_000
_DETAIL_BYTES = 4 << 20
_DETAIL_SIDE = 768
_BLEND_BYTES = 4 << 20


class EncodedAsset(NamedTuple):
    meta: dict[str, Any]  # for the frame's JSON header
    blobs: dict[str, bytes]


def picture_asset(
    sample: Sample, display: DisplaySettings, max_side: int, lossless: bool, original: Sample
) -> EncodedAsset:
    """The image of `sample` as a PNG or JPEG, with a caption that describes the `original` it came from."""
    rgb = display.to_rgb(sample, max_side)
    meta = {"lossless": lossless, "caption": describe_image(original)}
    return EncodedAsset(meta, {"image": _encode_png(rgb) if lossless else encode_jpeg(rgb)})


def mask_asset(sample: Sample, max_side: int) -> EncodedAsset:
    """The list of classes, with their shares of the full mask, and a run-length code of indices into it."""
    ids, ignore = class_id_map(sample)
    shares = class_shares_from_ids(sample, ids, ignore)
    size = preview_size(sample.size, max_side)
    values, lengths = run_lengths(resize_nearest(ids, size).ravel())
    class_ids = np.array([entry.id for entry in shares], dtype=np.int64)
    order = class_ids.argsort()
    indices = order[np.searchsorted(class_ids[order], values.astype(np.int64))]
    classes = [{**entry._asdict(), "colour": class_colour(entry.id, sample.classes)} for entry in shares]
    meta = {"height": size[0], "width": size[1], "classes": classes, "hatch": HATCH_COLOURS}
    blobs = _encode_runs(indices, lengths)
    if (blend := _encode_soft_planes(sample, size)) is not None:
        return EncodedAsset(meta | blend.meta, blobs | blend.blobs)
    return EncodedAsset(meta, blobs)


def _encode_soft_planes(sample: Sample, size: tuple[int, ...]) -> EncodedAsset | None:
    """One-hot planes as uint8, if they hold fractions, as after MixUp. Otherwise None."""
    mask = sample.mask
    if mask is None or not sample.planes or not mask.is_floating_point():
        return None
    planes = to_numpy(mask)
    if not any(((plane > 0) & (plane < 1)).any() for plane in planes):
        return None
    height, width = preview_size(size, max(math.isqrt(_BLEND_BYTES // len(planes)), 1))
    levels = np.stack([resize_nearest(plane, (height, width)) for plane in planes]).clip(0, 1) * 255
    shares = to_json_floats(planes.mean((1, 2)), 6)
    blend = {"height": height, "width": width, "ids": sample.planes, "shares": shares}
    blobs = {"values": _deflate(levels.round().astype(np.uint8))}
    return EncodedAsset({"blend": blend, "dtype": "uint8"}, blobs)


def _encode_runs(indices: NDArray[Any], lengths: NDArray[Any]) -> dict[str, bytes]:
    if len(indices) <= _MAX_UNCOMPRESSED_RUNS and max(indices.max(), lengths.max()) < 2**16:
        return {"shortRuns": np.concatenate([indices, lengths]).astype("<u2").tobytes()}
    return {"runs": _deflate(np.concatenate([indices, lengths]).astype("<u4"))}


def marked_asset(marked: Array, max_side: int) -> EncodedAsset:
    """Marked pixels, run-length encoded like a mask of two classes."""
    flags = to_numpy(as_tensor(marked, "marked pixels")) != 0
    height, width = size = preview_size(flags.shape, max_side)
    runs = run_lengths(resize_nearest(flags, size).ravel())
    return EncodedAsset({"height": height, "width": width}, _encode_runs(*runs))


def heat_asset(heat: HeatMap) -> EncodedAsset:
    values = to_numpy(as_tensor(heat.values, "heat map")).astype(np.float32)
    finite = values[np.isfinite(values)]
    low, high = heat.range or (min(finite.min(initial=0), 0), finite.max(initial=0))
    height, width = size = preview_size(values.shape, _HEAT_SIDE)
    meta = {"height": height, "width": width, "range": (float(low), float(high)), "colours": HEATMAP_COLOURS}
    preview = resize_nearest(values, size)
    is_small = preview.nbytes <= _MAX_UNCOMPRESSED_BYTES
    blobs = {"plainValues": preview.tobytes()} if is_small else {"values": _deflate(preview)}
    return EncodedAsset(meta | {"dtype": "float32"}, blobs)


def objects_asset(sample: Sample) -> EncodedAsset:
    shapes = []
    for shape in annotation_shapes(sample):
        shapes.append(_shape_to_json(shape))
        if shape.object_index is not None:  # the colour for "By object"
            shapes[-1]["own"] = class_colour(shape.object_index + 1)
    return EncodedAsset({"shapes": shapes, "boxed": sample.boxes is not None}, {})


def detail_asset(sample: Sample, display: DisplaySettings, max_side: int, x: int, y: int) -> EncodedAsset:
    """The stored values in a tile around pixel (x, y), for the hover text. A small image is sent whole."""
    height, width = sample.size
    is_reduced = max(height, width) > max_side
    pixels = _DETAIL_BYTES // (len(sample.image) * sample.image.itemsize)
    side = max(height, width) if height * width <= pixels else max(1, min(_DETAIL_SIDE, math.isqrt(pixels)))
    top, left = (max(0, min(centre - side // 2, end - side)) for centre, end in ((y, height), (x, width)))
    area = (..., slice(top, top + side), slice(left, left + side))
    arrays = {name: getattr(sample, name) for name in ("image", "mask", "nodata")}
    tile = sample._replace_unchecked(**{name: it[area] for name, it in arrays.items() if it is not None})
    values = to_numpy(tile.image.to(torch.uint8) if tile.image.dtype == torch.bool else tile.image)
    rows, columns = tile.size
    meta = {"left": left, "top": top, "height": rows, "width": columns, "dtype": values.dtype.name}
    blobs = {"values": _deflate(values, level=0 if values.dtype.kind == "f" else 1)}
    if is_reduced:
        blobs["image"] = _encode_png(display.to_rgb(tile))
        if tile.mask is not None:
            blobs["ids"] = _deflate(class_id_map(tile)[0].astype("<f8"))
    return EncodedAsset(meta, blobs)


def shapes_to_json(shapes: Iterable[PanelShape]) -> list[dict[str, Any]]:
    return [
        _shape_to_json(shape) | {"group": shape.group, "selected": bool(shape.selected)} for shape in shapes
    ]


def _shape_to_json(shape: PanelShape | OverlayShape) -> dict[str, Any]:
    points = to_json_floats(shape.points)
    return {"points": points, "kind": shape.kind, "label": shape.label, "colour": shape.colour}


def to_json_floats(points: Points | Sequence[float] | None, digits: int = 3) -> list[float] | None:
    """A flat list, rounded to keep frames short."""
    if points is None:
        return None
    array = np.asarray(to_numpy(points) if isinstance(points, torch.Tensor) else points, dtype=np.float64)
    with np.errstate(over="ignore"):
        return list(np.where(abs(array) < 2**53, array.round(digits), array).ravel().tolist())


def _make_contiguous(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Like `ascontiguousarray`, but it also resets the strides of axes of length 1, which encoders check."""
    return rgb.ravel().reshape(rgb.shape)


def encode_jpeg(rgb: NDArray[np.uint8]) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(_make_contiguous(rgb), level=_JPEG_QUALITY))


def _encode_png(rgb: NDArray[np.uint8]) -> bytes:
    # A fixed filter and run-length matching: several times faster than the defaults, and little larger.
    options = {"level": 1, "strategy": imagecodecs.PNG.STRATEGY.RLE, "filter": imagecodecs.PNG.FILTER.SUB}
    return bytes(imagecodecs.png_encode(_make_contiguous(rgb), **options))


def _deflate(values: NDArray[Any], level: int = 1) -> bytes:
    return zlib.compress(values.tobytes(), level)
