"""The sources of attention. Each gives one value for each cell of a window."""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from vizaug.core.errors import InputError
from vizaug.io.images import read_image
from vizaug.io.source import File, file_name
from vizaug.render import to_rgb
from vizaug.render.display import to_numpy
from vizaug.views.patches.pyramid import Box, LevelWindow, Pair, Pyramid, crop_view

Attention = NDArray[np.float32]

_MAX_PIXELS = 8_000_000


def edge_strength(pyramid: Pyramid, window: LevelWindow, space: Pair) -> Attention:
    """The gradient magnitude on the window's level, which is all that a network there could see."""
    level = pyramid.levels[window.level]

    def edges(rows: slice, columns: slice) -> NDArray[Any]:
        grey = to_rgb(crop_view(level, rows, columns)).sum(-1, dtype=np.float32)
        down, across = (np.gradient(grey, axis=axis) if grey.shape[axis] > 1 else 0 * grey for axis in (0, 1))
        return np.asarray(np.hypot(down, across))

    return _cell_means(edges, level.size, window.box, space)


def class_fraction(pyramid: Pyramid, window: LevelWindow, space: Pair, class_id: int) -> Attention:
    """A class's share of each cell, on the finest level that is quick to read: others lose thin lines."""
    boxes = [pyramid.scale_box(window.box, window.level, n) for n in range(len(pyramid.levels))]
    quick = [n for n, (x0, y0, x1, y1) in enumerate(boxes) if (x1 - x0) * (y1 - y0) <= _MAX_PIXELS]
    number = max([window.level, *quick])
    mask = pyramid.levels[number].mask
    assert mask is not None
    return _cell_means(lambda *part: to_numpy(mask[part]) == class_id, mask.shape, boxes[number], space)


def from_heat_map(pyramid: Pyramid, window: LevelWindow, space: Pair, heat: NDArray[np.float32]) -> Attention:
    """The mean of a heat map of any size, stretched over the whole picture."""
    (height, width), (x0, y0, x1, y1) = pyramid.levels[window.level].size, window.box
    down, across = heat.shape[0] / height, heat.shape[1] / width
    box = (x0 * across, y0 * down, x1 * across, y1 * down)
    return _cell_means(lambda *part: heat[part], heat.shape, box, space)


def uniform(pyramid: Pyramid, window: LevelWindow, space: Pair) -> Attention:
    return from_heat_map(pyramid, window, space, np.ones((1, 1), np.float32))


def from_cells(space: Pair, cells: Collection[Pair]) -> Attention:
    attention = np.zeros(space, np.float32)
    for cell in cells:
        attention[cell] = 1
    return attention


def read_heat_map(file: File) -> NDArray[np.float32]:
    """An image's brightness, scaled to [0, 1]. Negative values shift it up, so that the lowest is 0."""
    image = to_numpy(read_image(file))
    heat = image[: 3 if len(image) >= 3 else 1].mean(0, dtype=np.float32)
    finite = np.isfinite(heat)
    heat = np.where(finite, heat - heat.min(initial=0, where=finite), 0)
    if not heat.any():
        raise InputError(f"{file_name(file)}: this heat map is all zero. Bright pixels draw attention.")
    return np.asarray(heat / heat.max(), np.float32)


def _cell_means(
    read: Callable[[slice, slice], NDArray[Any]], size: tuple[int, ...], box: Box, space: Pair
) -> Attention:
    """Each cell's mean, by area, of the values that `read` gives for a part of a picture. Outside is zero."""
    x0, y0, x1, y1 = box
    rows, down = _overlaps(y0, y1, space[0], size[0])
    columns, across = _overlaps(x0, x1, space[1], size[1])
    if not down.size or not across.size:
        return np.zeros(space, np.float32)
    values = torch.from_numpy(np.ascontiguousarray(read(rows, columns))).float()
    return (torch.from_numpy(down) @ values @ torch.from_numpy(across).T).numpy()


def _overlaps(start: float, stop: float, cells: int, side: int) -> tuple[slice, NDArray[np.float32]]:
    """The pixels from `start` to `stop` of an axis, and (cells, pixels) weights that average each cell."""
    first, last = max(math.floor(start), 0), min(math.ceil(stop), side)
    edges, pixels = np.linspace(start, stop, cells + 1)[:, None], np.arange(first, last)
    shares = np.diff((edges - pixels).clip(0, 1), axis=0) * cells / (stop - start)
    return slice(first, last), np.where(shares > 1e-9, shares, 0).astype(np.float32)
