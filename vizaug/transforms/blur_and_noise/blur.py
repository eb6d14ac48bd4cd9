"""Blurs. They mirror the image at its edges. In a volume, kernels are scaled by the voxel spacing."""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, cast

import numpy as np
import torch
from numpy.typing import NDArray

from vizaug.backends import plan
from vizaug.core.errors import InputError, format_size
from vizaug.core.move import Interpolation
from vizaug.core.seeds import Dice
from vizaug.ops.filters import Kernel, gaussian_kernels
from vizaug.ops.median import median_filter
from vizaug.pipeline.batch import Batch, PlannedChange
from vizaug.pipeline.controls import Chance, Choice, Size, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Pixelwise
from vizaug.transforms.arguments import Floats, Ints, as_tuple
from vizaug.transforms.pixels import axis_scales

_MAX_MEDIAN_WINDOW = 7**3


@dataclass(frozen=True, eq=False)
class OddSpan(Span):
    """A range of odd kernel sizes."""

    def check(self, value: Any) -> Any:
        if any(side % 2 == 0 for side in value):
            raise ValueError("must be odd")
        return super().check(value)


def kernel_size_span(high: int, slider_end: int) -> OddSpan:
    return OddSpan(low=1, high=high, whole=True, slider=(1, slider_end), step=2, unit="px")


@transform("Blur and noise", example={"kernel_size": 13, "sigma": (1.0, 3.0)})
class GaussianBlur(Pixelwise):
    """Blurs with a Gaussian of random width. The image is mirrored at its edges.

    In a volume, pixels are voxels of the finest axis.

    Args:
        kernel_size: The kernel's odd length in pixels: one for all axes, or (width, height) as in
            torchvision.
        sigma (low, high): The standard deviation, in pixels.

    Example:
        >>> va.GaussianBlur(3, sigma=1.0)(torch.tensor([[0, 0, 100, 0, 0]]).byte())
        tensor([[ 0, 27, 45, 27,  0]], dtype=torch.uint8)
    """

    kernel_size: Annotated[Ints, Size(low=1, high=999, lengths=(1, 2, 3), repeat=1, slider=(1, 51), step=2)]
    sigma: Annotated[Floats, Span(low=0, above_low=True, slider=(0.1, 10), step=0.1, unit="px")] = (0.1, 2.0)
    _: KW_ONLY
    p: Chance = 1.0

    def __post_init__(self) -> None:
        if any(length % 2 == 0 for length in as_tuple(self.kernel_size)):
            raise ValueError(f"`kernel_size` must be odd, but got {self.kernel_size}.")

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"sigma": dice.uniform("sigma", self.sigma), **_volume_scales(scene)}

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        lengths, rank = as_tuple(self.kernel_size), len(batch.size)
        lengths = lengths * rank if len(lengths) == 1 else lengths
        if len(lengths) > rank:
            raise InputError("`kernel_size` has three entries, but the image has two spatial axes.")
        sigmas = np.array([params["sigma"] * _drawn_scales(params) for params in drawn])
        kernels = [gaussian_kernels(sigmas[:, -1 - index], length) for index, length in enumerate(lengths)]
        return PlannedChange([plan.SeparableFilter(kernels[::-1])])


@transform("Blur and noise", example={"blur_limit": (7, 13)})
class BoxBlur(Pixelwise):
    """Replaces each pixel by the mean of a square window around it.

    Args:
        blur_limit (low, high): The window's odd side, in pixels. In a volume, in voxels of the finest axis.

    Example:
        >>> va.BoxBlur(3)(torch.tensor([[0, 0, 90, 0, 0]]).byte())
        tensor([[ 0, 30, 30, 30,  0]], dtype=torch.uint8)
    """

    blur_limit: Annotated[Ints, kernel_size_span(255, 31)] = (3, 7)
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"window": _draw_window_size(dice, scene, self.blur_limit)}

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        reach = as_tuple(self.blur_limit)[1] // 2
        sides = np.array([params["window"] for params in drawn]).T[..., None]
        return PlannedChange(
            [plan.SeparableFilter(list((np.abs(np.arange(-reach, reach + 1)) <= sides // 2) / sides))]
        )


@transform("Blur and noise", example={"blur_limit": (11, 25)})
class MotionBlur(Pixelwise):
    """Blurs along a line of random length and direction. The image stays centred on its mask.

    Args:
        blur_limit (low, high): The line's length, in pixels. In a volume, in voxels of the finest axis.
        angle_range (low, high): The line's direction, in degrees anticlockwise from horizontal.
        tilt_range (low, high): In a volume, the degrees by which the line rises out of the last two axes. One
            number d means ±d.

    Example:
        >>> va.MotionBlur(3, angle_range=0)(torch.tensor([[0, 0, 90, 0, 0]]).byte())
        tensor([[ 0, 30, 30, 30,  0]], dtype=torch.uint8)
    """

    blur_limit: Annotated[Floats, Span(low=1, high=255, slider=(1, 51), step=1, unit="px")] = (3, 7)
    _: KW_ONLY
    angle_range: Annotated[Floats, Span(low=-360, high=360, slider=(0, 180), step=1, unit="°")] = (0, 180)
    tilt_range: Annotated[Floats, Span(low=-90, high=90, neutral=0, step=1, unit="°", advanced=True)] = 90
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        drawn = {
            "length": dice.uniform("length", self.blur_limit),
            "angle": dice.uniform("angle", self.angle_range),
        }
        if len(scene.size) == 3:  # a uniform sine makes all directions in 3D equally likely
            sines = tuple(math.sin(math.radians(end)) for end in as_tuple(self.tilt_range))
            drawn["tilt"] = math.degrees(math.asin(dice.uniform("tilt", sines)))
        return {**drawn, **_volume_scales(scene)}

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        return plan_kernels(batch, [_line_kernel(params) for params in drawn])


@transform("Blur and noise", example={"radius": (3, 8)})
class Defocus(Pixelwise):
    """Blurs with a disc, like a lens that is out of focus. In a volume the disc is a ball.

    Args:
        radius (low, high): The disc's radius, in pixels. In a volume, in voxels of the finest axis.

    Example:
        >>> va.Defocus(radius=1)(torch.tensor([[0, 0, 100, 0, 0]]).byte())
        tensor([[ 0, 20, 60, 20,  0]], dtype=torch.uint8)
    """

    radius: Annotated[Floats, Span(low=0, high=100, slider=(0, 20), step=0.1, unit="px")] = (3, 10)
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"radius": dice.uniform("radius", self.radius), **_volume_scales(scene)}

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        return plan_kernels(batch, [_disc_kernel(params) for params in drawn])


@transform("Blur and noise", example={"blur_limit": (5, 7)})
class MedianBlur(Pixelwise):
    """Replaces each pixel by the median of a window around it, which removes specks and keeps edges.

    Args:
        blur_limit (low, high): The window's odd side, in pixels. In a volume, in voxels of the finest axis.

    Example:
        >>> va.MedianBlur(3)(torch.tensor([[0, 0, 99, 0, 0, 50, 50, 50]]).byte())
        tensor([[ 0,  0,  0,  0,  0, 50, 50, 50]], dtype=torch.uint8)
    """

    blur_limit: Annotated[Ints, kernel_size_span(17, 11)] = (3, 7)
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"window": _draw_window_size(dice, scene, self.blur_limit)}

    def _batch_key(self, drawn: Drawn) -> Hashable:
        return tuple(drawn["window"])

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        window = drawn[0]["window"]
        if math.prod(window) > _MAX_MEDIAN_WINDOW:
            raise InputError(
                f"A median of {format_size(window)} voxels is too slow to offer. Keep `blur_limit` to 7."
            )
        values = batch.images() if batch.dtype == torch.uint8 else batch.values()
        return batch.with_values(median_filter(values, window), in_range=True)


@transform("Blur and noise", example={"scale_range": (0.15, 0.3)})
class Downscale(Pixelwise):
    """Simulates a low resolution: keeps only some pixels, and enlarges them to the original size.

    The mask keeps its detail. In a volume, an axis that is already coarse enough is unchanged.

    Args:
        scale_range (low, high): The fraction of pixels kept along each axis.
        upscale: How they are enlarged: "bilinear", "bicubic", or "nearest", which shows blocks.

    Example:
        >>> va.Downscale(0.5, upscale="nearest")(torch.tensor([[1, 2, 3, 4, 5, 6]]).byte())
        tensor([[2, 2, 4, 4, 6, 6]], dtype=torch.uint8)
    """

    scale_range: Annotated[Floats, Span(low=0, high=1, above_low=True, slider=(0.05, 1))] = (0.25, 0.5)
    upscale: Annotated[str, Choice(options=("nearest", "bilinear", "bicubic"))] = "bilinear"
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        scale = dice.uniform("scale", self.scale_range)
        sides = zip(scene.size, axis_scales(scene), strict=True)
        return {
            "scale": scale,
            "size": tuple(max(round(side * min(scale / axis_scale, 1)), 1) for side, axis_scale in sides),
        }

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        op = plan.ShrinkAndEnlarge([params["size"] for params in drawn], cast("Interpolation", self.upscale))
        may_overshoot = self.upscale == "bicubic" or not _is_short_integer(batch)
        return PlannedChange([plan.WithinExtremes(op) if may_overshoot else op])


def plan_kernels(batch: Batch, kernels: Sequence[Kernel]) -> PlannedChange:
    """Filters each sample with its kernel, whose weights must be non-negative and sum to 1."""
    if not _is_short_integer(batch):
        return PlannedChange([plan.WithinExtremes(plan.Correlate(kernels))])
    # For speed, drop the weights that together change no value by a hundredth of an integer level.
    threshold = 0.01 / 256**batch.dtype.itemsize
    return PlannedChange(
        [plan.Correlate([kernel * (kernel >= threshold / kernel.size) for kernel in kernels])]
    )


def _is_short_integer(batch: Batch) -> bool:
    """Whether the images are 8 or 16-bit integers, whose rounding hides floating-point error."""
    return batch.dtype.itemsize <= 2 and not batch.dtype.is_floating_point


def _draw_window_size(dice: Dice, scene: Scene, sides: Ints) -> tuple[int, ...]:
    reach = dice.integer("side", *(side // 2 for side in as_tuple(sides)))
    return tuple(2 * round(reach * scale) + 1 for scale in axis_scales(scene))


def _volume_scales(scene: Scene) -> Drawn:
    """The drawn entry that scales a kernel to a volume's spacing. Empty in 2D."""
    return {"axis_scales": axis_scales(scene)} if len(scene.size) == 3 else {}


def _drawn_scales(drawn: Drawn) -> NDArray[np.float64]:
    return np.array(drawn.get("axis_scales", (1.0, 1.0)))


def _line_kernel(drawn: Drawn) -> Kernel:
    """An antialiased line: points at most a pixel apart, each spread linearly over its nearest pixels."""
    scales, (angle, tilt) = _drawn_scales(drawn), np.radians([drawn["angle"], drawn.get("tilt", 0)])
    direction = np.array([np.sin(tilt), -np.cos(tilt) * np.sin(angle), np.cos(tilt) * np.cos(angle)])
    end = (direction[-len(scales) :] * scales * (drawn["length"] - 1) / 2).round(9)
    reach = np.ceil(np.abs(end)).astype(int)
    points = np.linspace(reach - end, reach + end, math.ceil(drawn["length"]))
    kernel = np.zeros(2 * reach + 2)
    for corner in itertools.product((0, 1), repeat=len(scales)):
        pixels = points.astype(int) + corner
        np.add.at(kernel, tuple(pixels.T), (1 - np.abs(pixels - points)).prod(1))
    return kernel[*(slice(-1),) * len(scales)] / len(points)


def _disc_kernel(drawn: Drawn) -> Kernel:
    """A disc whose edge fades over one pixel, so that the blur grows smoothly with the radius."""
    scales, outer = _drawn_scales(drawn), max(drawn["radius"], 0.5) + 0.5
    reaches = np.ceil(outer * scales).astype(int) - 1
    offsets = np.ix_(
        *(np.arange(-reach, reach + 1) / scale for reach, scale in zip(reaches, scales, strict=True))
    )
    kernel = np.clip(outer - np.sqrt(sum(offset**2 for offset in offsets)), 0, 1)
    return np.asarray(kernel / kernel.sum())
