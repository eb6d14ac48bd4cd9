"""Tells from a few of a group's files whether they hold pictures, masks or numbered objects."""

import contextlib
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch.nn import functional

from vizaug.core.errors import InputError
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.masks import RawMask
from vizaug.io.raster import NumpyArray
from vizaug.io.raw_samples import read_any_mask, read_raw_sample

# "continuous" values change from pixel to pixel, as in a photo or a depth map. "regions" are even areas.
Texture = Literal["continuous", "regions", "binary", "blank"]
_TEXTURES: tuple[Texture, ...] = ("regions", "binary", "continuous", "blank")

_MAX_SAMPLED = 3
_MAX_COMPARED = 8
_MAX_EXAMINED_PIXELS = 1 << 16
# A file with no more values than this is a mask, however thin its regions are.
_FEW_VALUES = 16


@dataclass(frozen=True)
class Content:
    """What a file holds."""

    texture: Texture
    channels: int
    size: tuple[int, ...]
    dtype: str

    @property
    def is_mask(self) -> bool:
        return self.texture in ("regions", "binary")

    @property
    def is_deep_grey(self) -> bool:
        """One channel of over 8 bits, as depth and height are stored."""
        return self.channels == 1 and self.dtype != "uint8"


def sample_few(names: list[str]) -> list[str]:
    return names[:: len(names) // _MAX_SAMPLED + 1]


def read_content(tree: FileTree, names: list[str]) -> Content | None:
    """The content of most of a few files, not counting blank ones. None if none can be read."""
    found = []
    for name in sample_few(names):
        with contextlib.suppress(InputError):
            pixels = read_raw_sample([tree.file(name)]).image.numpy()
            found.append(Content(_find_texture(pixels), len(pixels), pixels.shape[1:], pixels.dtype.name))
    if not found:
        return None
    textures = [content.texture for content in found]
    is_continuous = textures.count("continuous") > sum(content.is_mask for content in found)
    texture = "continuous" if is_continuous else min(textures, key=_TEXTURES.index)
    first = found[0]
    return Content(texture, first.channels, first.size, first.dtype)


def read_few_masks(tree: FileTree, names: list[str]) -> list[RawMask]:
    masks = []
    for name in sample_few(names):
        with contextlib.suppress(InputError):
            masks.append(read_any_mask(tree.file(name)))
    return masks


def show_same_scenes(tree: FileTree, pairs: list[tuple[str, str]]) -> bool:
    """Whether the edges of paired files correlate, and more than those of unpaired ones, as all faces' do."""
    edges = []
    for pair in pairs[:: max(len(pairs) // _MAX_COMPARED, 1)][:_MAX_COMPARED]:
        with contextlib.suppress(InputError):
            edges.append([_read_edges(tree, name) for name in pair])
    if not edges:
        return False
    first, second = (torch.stack(side) for side in zip(*edges, strict=True))
    correlations = first @ second.T
    paired = float(correlations.diagonal().mean())
    others = correlations[~torch.eye(len(edges), dtype=torch.bool)]
    unpaired = float(others.mean()) if len(edges) > 1 else 0.0
    standard_error = float(others.std()) / len(edges) ** 0.5 if len(edges) > 2 else 0.0
    # Pictures that are all alike, such as a fixed camera's, leave little room above the unpaired ones.
    return paired > 0.25 and paired - unpaired >= max(0.25 * (1 - unpaired), 3.5 * standard_error)


def _read_edges(tree: FileTree, name: str) -> torch.Tensor:
    """The gradient's strength in a small grey copy, as a vector of mean 0 and length 1."""
    image = read_raw_sample([tree.file(name)]).image.numpy()
    plane = image[..., image.shape[-1] // 2] if image.ndim == 4 else image
    step = max(min(plane.shape[1:]) // 512, 1)
    grey = torch.from_numpy(np.nan_to_num(plane[:3, ::step, ::step].astype(np.float32))).mean(0)
    small = functional.interpolate(grey[None, None], (32, 32), mode="bilinear", antialias=True)[0, 0]
    strength = torch.hypot(*torch.gradient(small)).flatten()
    return functional.normalize(strength - strength.mean(), dim=0)


def count_objects(mask: RawMask) -> int:
    """How many objects it has if they are numbered from 1 and each is in one piece, else 0."""
    from scipy import ndimage

    numbers = mask.distinct[mask.distinct != 0]
    if (
        mask.is_colour
        or mask.lossy
        or not numbers.size
        or numbers[0] < 0
        or numbers[-1] > 1.25 * len(numbers)
    ):
        return 0
    boxes = [(number, box) for number, box in enumerate(ndimage.find_objects(mask.values), 1) if box]
    neighbours = np.ones((3,) * mask.values.ndim)
    pieces = [ndimage.label(mask.values[box] == number, neighbours)[1] for number, box in boxes[:32]]
    return len(numbers) if pieces.count(1) >= 0.9 * len(pieces) else 0


def _find_texture(pixels: NumpyArray) -> Texture:
    """Judges only the pixels that differ from the commonest value, since scans are largely black."""
    channels = pixels[:3]
    rows = channels.reshape(len(channels), -1, channels.shape[-1])
    rows = rows[:, :: rows[0].size // _MAX_EXAMINED_PIXELS | 1]
    with np.errstate(all="ignore"):
        values = np.nan_to_num(sum(row.astype(np.float64) * 65536.0**at for at, row in enumerate(rows)))
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= 2:
        return "binary" if len(distinct) == 2 else "blank"
    is_foreground = values[:, 1:] != distinct[counts.argmax()]
    repeats = (values[:, 1:] == values[:, :-1])[is_foreground].sum()
    # Smooth pictures repeat values too, but have more of them than a mask has classes or objects.
    is_plain = len(distinct) <= 64 or (len(channels) == 1 and repeats > 0.8 * is_foreground.sum())
    has_regions = len(distinct) <= _FEW_VALUES or (is_plain and 2 * repeats > is_foreground.sum())
    return "regions" if has_regions else "continuous"
