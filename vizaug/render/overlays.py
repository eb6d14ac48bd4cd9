"""Masks, marked pixels and heat maps as RGB arrays, in the same colours as in the app's viewer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import adaptive_max_pool2d

from vizaug.core.tensors import Array
from vizaug.render.display import resize_nearest, to_numpy
from vizaug.render.palette import HEATMAP_COLOURS, colourise_mask, hex_to_rgb

OPACITY = 0.55
_STRIPE_COLOURS = hex_to_rgb(["#ff3ddb", "#ff3ddb", "#2b0024"])
_STRIPE_WIDTH = 3  # in pixels, for each of those colours


def overlay_mask(
    rgb: NDArray[np.uint8],
    ids: NDArray[Any],
    ignore: int | None,
    opacity: float = OPACITY,
    classes: Mapping[int, str] = {},
) -> NDArray[np.uint8]:
    """Blends class colours over an (H, W, 3) image. The `ids` are resized to fit it."""
    colours = colourise_mask(resize_nearest(ids, rgb.shape[:2]), ignore, classes)
    return np.round(rgb * (1 - opacity) + colours * opacity).astype(np.uint8)


def overlay_marked(rgb: NDArray[np.uint8], marked: Array, *, striped: bool = True) -> NDArray[np.uint8]:
    """Paints an (H, W, 3) image pink, striped or solid, where the 2D mask `marked`, of any size, is true."""
    # Max pooling keeps a line that is one pixel wide, which nearest-neighbour resizing could skip.
    resized = adaptive_max_pool2d(torch.as_tensor(marked)[None].float(), rgb.shape[:2])[0]
    rows, columns = np.nonzero(to_numpy(resized))
    stripe = (rows + columns) // _STRIPE_WIDTH % len(_STRIPE_COLOURS) if striped else 0
    painted = rgb.copy()
    painted[rows, columns] = _STRIPE_COLOURS[stripe]
    return painted


def colourise_heatmap(values: NDArray[Any]) -> NDArray[np.uint8]:
    """(H, W) values from 0 to 1 as (H, W, 3) colours. NaN counts as 0."""
    stops = np.linspace(0, 1, len(HEATMAP_COLOURS))
    channels = [np.interp(np.nan_to_num(values), stops, levels) for levels in hex_to_rgb(HEATMAP_COLOURS).T]
    return np.stack(channels, axis=-1).astype(np.uint8)
