"""Blurs that imitate a camera's faults. A volume is blurred slice by slice."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated

import numpy as np

from vizaug.backends import plan
from vizaug.core.seeds import Dice
from vizaug.ops.filters import Kernel, gaussian_kernels
from vizaug.pipeline.batch import Batch, PlannedChange
from vizaug.pipeline.controls import Chance, Number, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Pixelwise
from vizaug.transforms.arguments import Floats, Ints, as_tuple
from vizaug.transforms.blur_and_noise.blur import kernel_size_span, plan_kernels
from vizaug.transforms.pixels import draw_balanced, draw_seed

Sigma = Annotated[Floats, Span(low=0, above_low=True, slider=(0.1, 10), step=0.1, unit="px")]


@transform(
    "Blur and noise", example={"blur_limit": (15, 21), "sigma_x_limit": (3, 6), "sigma_y_limit": (0.5, 2)}
)
class AdvancedBlur(Pixelwise):
    """Blurs with a generalised Gaussian of random widths, direction and steepness, as Real-ESRGAN does.

    Args:
        blur_limit (low, high): The kernel's odd side, in pixels.
        sigma_x_limit (low, high): Its width along x before rotation, in pixels.
        sigma_y_limit (low, high): Likewise along y.
        rotate_limit (low, high): Its rotation, in degrees clockwise. One number d means ±d.
        beta_limit (low, high): Its steepness: 1 is a Gaussian, and more approaches a disc. It is as often
            below 1 as above.
        noise_limit (low, high): A random factor on each of its weights.

    Example:
        >>> va.AdvancedBlur(3, 1, 1, beta_limit=1)(torch.tensor([[0, 0, 100, 0, 0]]).byte(), seed=0)
        tensor([[ 0, 26, 46, 28,  0]], dtype=torch.uint8)
    """

    blur_limit: Annotated[Ints, kernel_size_span(255, 31)] = (3, 7)
    sigma_x_limit: Sigma = (0.2, 1.0)
    sigma_y_limit: Sigma = (0.2, 1.0)
    rotate_limit: Annotated[Floats, Span(neutral=0, slider=(-90, 90), step=1, unit="°")] = 90
    beta_limit: Annotated[Floats, Span(low=0, high=100, above_low=True, slider=(0.1, 10), step=0.1)] = (
        0.5,
        8.0,
    )
    noise_limit: Annotated[Floats, Span(low=0, slider=(0, 2), advanced=True)] = (0.9, 1.1)
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {
            "side": 2 * dice.integer("side", *(side // 2 for side in as_tuple(self.blur_limit))) + 1,
            "sigma": (
                dice.uniform("sigma x", self.sigma_x_limit),
                dice.uniform("sigma y", self.sigma_y_limit),
            ),
            "angle": dice.uniform("angle", self.rotate_limit),
            "beta": draw_balanced(dice, "beta", self.beta_limit),
            "pattern_seed": draw_seed(dice),
        }

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        kernels = [self._kernel(params)[(None,) * (len(batch.size) - 2)] for params in drawn]
        return plan_kernels(batch, kernels)

    def _kernel(self, drawn: Drawn) -> Kernel:
        side, angle = drawn["side"], math.radians(drawn["angle"])
        y, x = np.indices((side, side)) - side // 2
        along, across = x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)
        with np.errstate(over="ignore"):
            squares = (along / drawn["sigma"][0]) ** 2 + (across / drawn["sigma"][1]) ** 2
            gaussian = np.exp(-0.5 * squares ** drawn["beta"])
        low, high = as_tuple(self.noise_limit)
        uniform = np.random.PCG64(drawn["pattern_seed"]).random_raw((side, side)) / 2**64
        kernel = gaussian * np.maximum(low + (high - low) * uniform, 1e-9)
        return np.asarray(kernel / kernel.sum())


@transform("Blur and noise")
class GlassBlur(Pixelwise):
    """Imitates frosted glass: blurs, gives each pixel a random neighbour's value, and blurs again.

    Args:
        sigma: The blurs' standard deviation, in pixels.
        max_delta: The distance of the farthest neighbour, in pixels.
        iterations: How many times the pixels are scattered.

    Example:
        >>> va.GlassBlur(sigma=0.5, max_delta=2)(torch.rand(3, 32, 32)).shape
        torch.Size([3, 32, 32])
    """

    sigma: Annotated[float, Number(low=0, high=100, slider=(0, 5), step=0.1, unit="px")] = 0.7
    max_delta: Annotated[int, Number(low=1, high=1000, whole=True, slider=(1, 16), unit="px")] = 4
    iterations: Annotated[int, Number(low=1, high=100, whole=True, slider=(1, 8))] = 2
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"noise_seed": dice.bits("noise")}

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        weights = (tuple(gaussian_kernels([self.sigma], 2 * math.ceil(3 * self.sigma) + 1)[0]),)
        blur, seeds = plan.SeparableFilter([weights, weights]), [params["noise_seed"] for params in drawn]
        return PlannedChange([blur, plan.ShufflePixels(seeds, self.max_delta, self.iterations), blur])


@transform("Blur and noise", example={"max_factor": (1.1, 1.2), "step_factor": (0.02, 0.03)})
class ZoomBlur(Pixelwise):
    """Blurs outwards from the centre, like zooming during the exposure. The mask is unchanged.

    Args:
        max_factor (low, high): The largest zoom.
        step_factor (low, high): The difference in zoom between the averaged copies.

    Example:
        >>> va.ZoomBlur(1.5, step_factor=0.1)(torch.tensor([[0, 0, 90, 0, 0, 90, 0, 0]]).byte())
        tensor([[ 0, 29, 73,  0,  0, 73, 29,  0]], dtype=torch.uint8)
    """

    max_factor: Annotated[Floats, Span(low=1, high=10, slider=(1, 2))] = (1.0, 1.31)
    step_factor: Annotated[Floats, Span(low=0.001, slider=(0.01, 0.1), step=0.005)] = (0.01, 0.03)
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        step = dice.uniform("step", self.step_factor)
        return {"step": step, "zooms": _count_zooms(dice.uniform("factor", self.max_factor), step)}

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        steps, zooms = np.array([(params["step"], params["zooms"]) for params in drawn]).T[..., None]
        # As many as there can be, so that a GPU's number of launches does not depend on the random values.
        copies = np.arange(_count_zooms(as_tuple(self.max_factor)[1], as_tuple(self.step_factor)[0]) + 1)
        # As in Albumentations, the original image has double weight.
        weights = np.where(copies == 0, 2, copies <= zooms) / (zooms + 2)
        return PlannedChange([plan.SumOfZooms(1 + copies * steps * (weights > 0), weights)])


def _count_zooms(factor: float, step: float) -> int:
    """The number of zooms 1 + step, 1 + 2 step, ... that are below `factor`."""
    return max(math.ceil((factor - 1) / step - 1e-9) - 1, 0)
