"""The colours of classes and heat maps, which the app, the figures and the reports all share."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vizaug.pipeline.padding_ids import is_background_name

# A dark grey for the background; then Okabe and Ito's colours for colour-blind readers.
_BASE_COLOURS = ("#3a3f4b", "#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7")
_PALETTE_SIZE = 512
# The stripes of ignored pixels.
HATCH_COLOURS = ("#f2f2f2", "#1a1a1a")

# From low to high. Lightness rises throughout, so a heat map is still readable in greyscale.
HEATMAP_COLOURS = ("#0b0724", "#4a1173", "#9c2a6e", "#e0533c", "#f9a321", "#fcf6a8")

# Linear RGB as seen with full colour vision, protanopia and deuteranopia (Viénot, Brettel and Mollon, 1999).
_VISIONS = np.array(
    [
        np.eye(3),
        [[0.1124, 0.8876, 0], [0.1124, 0.8876, 0], [0.0040, -0.0040, 1]],
        [[0.2928, 0.7072, 0], [0.2928, 0.7072, 0], [-0.0223, 0.0223, 1]],
    ]
)
# The two matrices of Oklab, a colour space in which distance approximates perceived difference.
_TO_CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]])
_TO_OKLAB = np.array([[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])
# Distance weights, by Oklab axis and kind of vision. Hue counts more than lightness, since two shades of one
# hue look alike in an overlay. With full colour vision, colours must be 2.5 times as far apart.
_WEIGHTS = np.outer([1, 1.5, 1.5], [1 / 2.5, 1, 1])[..., None]


def background_id(classes: Mapping[int, str]) -> int:
    """The lowest id with a name such as "background" or "unlabelled", or else 0."""
    if is_background_name(classes.get(0)):  # the usual case, which needs no walk through a long list
        return 0
    return min((id_ for id_, name in classes.items() if is_background_name(name)), default=0)


def class_colour(class_id: int, classes: Mapping[int, str] = {}) -> str:
    """The id's colour as "#rrggbb". Ids 0 to 511 all differ; beyond them, colours repeat, but for the grey.

    The background among `classes` (a sample's, by id) swaps colours with id 0, and so is dark grey. Nothing
    else depends on the list, so a class keeps its colour when others are found, merged or reordered.
    """
    if class_id == 0 or is_background_name(classes.get(class_id)):
        background = background_id(classes)
        class_id = {0: background, background: 0}.get(class_id, class_id)
    return _build_palette()[0 if class_id == 0 else 1 + (class_id - 1) % (_PALETTE_SIZE - 1)]


def colourise_mask(
    ids: NDArray[Any], ignore: int | None = None, classes: Mapping[int, str] = {}
) -> NDArray[np.uint8]:
    """(H, W) ids as (H, W, 3) class colours, with ignored pixels hatched."""
    present, index = np.unique(ids, return_inverse=True)
    painted = hex_to_rgb([class_colour(id_, classes) for id_ in present.tolist()])[index.reshape(ids.shape)]
    if ignore is not None:
        rows, columns = np.nonzero(ids == ignore)
        stripe = max(2, max(ids.shape) // 100)
        painted[rows, columns] = hex_to_rgb(HATCH_COLOURS)[(rows + columns) // stripe % 2]
    return painted


def hex_to_rgb(colours: Sequence[str]) -> NDArray[np.uint8]:
    """N colours written as "#rrggbb", as an (N, 3) array."""
    return np.array([list(bytes.fromhex(colour[1:])) for colour in colours], np.uint8)


@functools.cache
def _build_palette() -> tuple[str, ...]:
    """Greedily adds the colour farthest from all earlier ones, in the kind of vision where it is closest."""
    grid = itertools.product(range(0, 256, 17), repeat=3)
    colours = np.concatenate([hex_to_rgb(_BASE_COLOURS), np.array(list(grid), np.uint8)])
    linear = (colours / 255) ** 2.2
    oklab = np.cbrt(np.clip(linear @ _VISIONS.transpose(0, 2, 1), 0, 1) @ _TO_CONES.T) @ _TO_OKLAB.T
    # A darker colour would vanish on the background's grey, and a lighter one in the light theme.
    min_distance = np.where((oklab[0, :, 0] > 0.54) & (oklab[0, :, 0] < 0.93), np.inf, -1.0)
    oklab = np.ascontiguousarray(oklab.transpose(2, 0, 1))
    chosen: list[int] = []
    while len(chosen) < _PALETTE_SIZE:
        chosen.append(len(chosen) if len(chosen) < len(_BASE_COLOURS) else int(min_distance.argmax()))
        distances = np.square((oklab - oklab[..., chosen[-1], None]) * _WEIGHTS).sum(0)
        min_distance = np.minimum(min_distance, distances.min(0))
    return tuple(f"#{colour.tobytes().hex()}" for colour in colours[chosen])
