"""Converts any image to uint8 RGB for display, and describes its real shape, dtype and range."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from vizaug.core.errors import InputError, format_size
from vizaug.core.sample import RangeBound, Sample
from vizaug.core.tensors import dtype_name, view_as_dtype, view_as_signed, working_dtype
from vizaug.core.text import percent
from vizaug.core.value_range import DefaultRange, RangeCheck, finite_min_max

_STRIP_PIXELS = 1 << 21
_MISSING_GREYS = np.array([150, 205], np.uint8)


@dataclass(frozen=True)
class DisplaySettings:
    """How to display an image and its augmented versions. The data itself is never changed.

    Attributes:
        window: The values shown as black and white, as fractions of a sample's `value_range`, so that one
            window suits both a source and its normalised output.
        bands: As in `to_rgb`. A picture that lacks one of them is shown with its default bands.
        colour_map: Gives the colours in place of the bands, for data that is no picture.
    """

    window: tuple[float, float] = (0.0, 1.0)
    bands: tuple[int, ...] | None = None
    colour_map: Callable[[Sample], NDArray[np.uint8]] | None = None

    def apply_window(self, sample: Sample) -> Sample:
        """The same tensors, with the window as their `value_range`."""
        if self.window == (0, 1):
            return sample
        black, white = sample.value_range
        return sample._replace_unchecked(
            value_range=tuple(black + fraction * (white - black) for fraction in self.window)
        )

    def valid_bands(self, sample: Sample) -> tuple[int, ...] | None:
        return self.bands if self.bands and max(self.bands) < len(sample.image) else None

    def to_rgb(self, sample: Sample, max_side: int | None = None) -> NDArray[np.uint8]:
        if self.colour_map is None:
            return to_rgb(self.apply_window(sample), bands=self.valid_bands(sample), max_side=max_side)
        sample = middle_slice(sample)
        # Not averaged, which would give ids and depths that no pixel has.
        small = resize_nearest(to_numpy(sample.image.permute(1, 2, 0)), preview_size(sample.size, max_side))
        return self.colour_map(sample._replace_unchecked(image=torch.from_numpy(small).permute(2, 0, 1)))


def to_numpy(tensor: Tensor) -> NDArray[Any]:
    """The tensor as an array. 16-bit and smaller floats become float32, which NumPy handles quickly."""
    tensor = tensor.detach().cpu()
    return (tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor).numpy()


def middle_slice(sample: Sample) -> Sample:
    """A volume's middle slice along its first axis, without boxes or keypoints. A 2D sample is unchanged."""
    if len(sample.size) == 2:
        return sample
    middle = sample.size[0] // 2
    return Sample(
        sample.image[:, middle],
        None if sample.mask is None else sample.mask[..., middle, :, :],
        classes=sample.classes,
        ignore=sample.ignore,
        name=sample.name,
        value_range=sample.value_range,
        alpha=sample.alpha,
        planes=sample.planes,
        nodata=None if sample.nodata is None else sample.nodata[middle],
    )


def preview_size(size: Sequence[int], max_side: int | None) -> tuple[int, int]:
    """The (H, W) `size`, scaled down if a side is longer than `max_side`."""
    height, width = size
    scale = 1.0 if max_side is None else min(1.0, max_side / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def resize_nearest(values: NDArray[Any], size: tuple[int, ...]) -> NDArray[Any]:
    """Resizes an (H, W) or (H, W, C) array of any dtype, as torch's "nearest-exact" does."""
    old_size = values.shape[:2]
    if old_size == size:
        return values
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(old_size, size, strict=True)
    )
    return np.asarray(values.take(rows, axis=0).take(columns, axis=1))


def is_full_range_uint8(sample: Sample) -> bool:
    """Whether the image's values are shown unchanged: uint8, from 0 to 255."""
    black, white = sample.value_range
    return sample.image.dtype == torch.uint8 and isinstance(black, int | float) and (black, white) == (0, 255)


def to_rgb(
    sample: Sample, *, bands: Sequence[int] | None = None, max_side: int | None = None
) -> NDArray[np.uint8]:
    """The image as (H, W, 3), which may share the sample's memory.

    `value_range` is mapped to 0..255 and rounded, which undoes a normalising step exactly. Missing data
    (`nodata`, or NaN) is a grey checkerboard.

    Args:
        bands: One channel to show as grey, or up to three as red, green and blue. By default, the first
            three, or the first alone where there are fewer.
        max_side: Shrinks a longer picture to this, with antialiasing.
    """
    sample = middle_slice(sample)
    bands = _resolve_bands(bands, len(sample.image))
    image = sample.image.detach()
    if bands != list(range(len(image))):
        image = view_as_dtype(view_as_signed(image)[bands], image.dtype)
    if is_full_range_uint8(sample):
        levels = image.cpu()
    else:
        black, white = (_broadcast_level(level, bands, image) for level in _display_range(sample))
        levels = _quantise(image, black, white)
    size = preview_size(sample.size, max_side)
    if size != sample.size:
        levels = functional.interpolate(levels[None], size, mode="bilinear", antialias=True)[0]
    if len(levels) == 3 and levels.permute(1, 2, 0).is_contiguous():
        rgb = levels.permute(1, 2, 0).numpy()
    else:
        planes = list(levels.numpy())
        rgb = np.stack(planes * 3 if len(planes) == 1 else [*planes, np.zeros_like(planes[0])][:3], axis=-1)
    if sample.nodata is not None:
        return mark_missing(rgb.copy(), resize_nearest(to_numpy(sample.nodata), size))
    if image.is_floating_point() and image.sum().isnan():  # a sum is far quicker than a test of each value
        return mark_missing(rgb, resize_nearest(to_numpy(image.isnan().any(0)), size))
    return rgb


def mark_missing(rgb: NDArray[np.uint8], missing: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Paints a checkerboard into the (H, W, 3) image, in place, where the (H, W) `missing` is true."""
    rows, columns = np.nonzero(missing)
    square = max(1, max(missing.shape) // 48)
    rgb[rows, columns] = _MISSING_GREYS[(rows // square + columns // square) % 2, None]
    return rgb


def _display_range(sample: Sample) -> tuple[RangeBound, RangeBound]:
    """The sample's value range, or the image's minimum and maximum if it exceeds a default range."""
    if isinstance(sample.value_range, DefaultRange) and not RangeCheck(sample.image).passes():
        low, high = finite_min_max(sample.image.float())
        return (low, high) if low < high else sample.value_range
    return sample.value_range


def describe_image(sample: Sample) -> str:
    """The image's real shape, dtype and range, such as "3 × 224 × 224 · float32 · −2.12 to 2.64"."""
    values = to_numpy(sample.image)
    if sample.nodata is not None and not sample.nodata.all():  # the value that fills the gaps is no data
        values = values[:, ~to_numpy(sample.nodata)]
    low, high = values.min(), values.max()
    notes = []
    if not (np.isfinite(low) and np.isfinite(high)):
        finite = values[np.isfinite(values)]
        missing = int(np.isnan(values).sum())
        counts = {"NaN": missing, "infinite": values.size - finite.size - missing}
        notes = [f"{count:,} {name}" for name, count in counts.items() if count]
        low, high = (finite.min(), finite.max()) if finite.size else (None, None)
    if sample.nodata is not None and sample.nodata.any():
        notes.append(f"{percent(float(sample.nodata.float().mean()))} without data")
    span = [] if low is None else [f"{format_number(low)} to {format_number(high)}"]
    return " · ".join([_describe_tensor(sample.image), *span, *notes])


def describe_mask(sample: Sample) -> str:
    """The mask's real shape and dtype."""
    return "" if sample.mask is None else _describe_tensor(sample.mask)


def _describe_tensor(tensor: Tensor) -> str:
    return f"{format_size(tuple(tensor.shape))} · {dtype_name(tensor.dtype)}"


def format_number(value: np.generic | float) -> str:
    number = value.item() if isinstance(value, np.generic) else value
    if isinstance(number, float):
        return (f"{number:.0f}" if 1000 <= abs(number) < 1e7 else f"{number + 0:.3g}").replace("-", "−")
    return f"{number:d}".replace("-", "−")


def _resolve_bands(bands: Sequence[int] | None, channels: int) -> list[int]:
    if bands is None:
        return [0, 1, 2] if channels >= 3 else [0]
    if not 1 <= len(bands) <= 3 or not all(0 <= band < channels for band in bands):
        raise InputError(
            f"Bands {list(bands)} cannot be shown. Choose one to three from 0 to {channels - 1}."
        )
    return list(bands)


def _broadcast_level(level: RangeBound, bands: list[int], image: Tensor) -> Tensor:
    """A black or white level as a tensor that broadcasts over the chosen bands."""
    dtype = working_dtype(image.dtype)
    per_band = (
        level.detach().cpu()[bands] if isinstance(level, Tensor) else torch.tensor([level], dtype=dtype)
    )
    return per_band.to(dtype).view(-1, 1, 1)


def _quantise(image: Tensor, black: Tensor, white: Tensor) -> Tensor:
    gain = 255 / (white - black)
    # Converted in strips of rows, so that a huge image is never held as floats all at once.
    strips = torch.split(image, math.ceil(_STRIP_PIXELS / image.shape[-1]), dim=1)
    scaled = ((strip.cpu().to(black.dtype) - black).mul_(gain) for strip in strips)
    levels = [strip.nan_to_num_(0).clamp_(0, 255).round_().to(torch.uint8) for strip in scaled]
    return levels[0] if len(levels) == 1 else torch.cat(levels, dim=1)
