"""Exporting for images with an unusual value range, such as a CT scan's.

The other libraries assume 0..255 for uint8 and 0..1 for floats. So the exported code scales such an image
to 0..1 first, and scales it back at the end unless a step has normalised it.
"""

from typing import Any, NamedTuple

import torch

from vizaug.interop.converter_utils import round_float
from vizaug.interop.libraries import IMAGE_KEY, MONAI, TV
from vizaug.interop.syntax_tree import Call
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform
from vizaug.transforms.colour.tone_curves import RandomSolarize
from vizaug.transforms.intensity import IntensityWindow
from vizaug.transforms.normalise import RangeNormalize, StdNormalize

# Arguments given as pixel values. A `threshold` of at most 1 is a fraction of the range instead.
_PIXEL_VALUE_ARGUMENTS = ("fill", "value", "threshold", "fixed_min", "fixed_max")


class InputRange(NamedTuple):
    black: float
    white: float
    is_integer: bool  # `Normalize` scales integer images to 0..1, and takes floats as they are
    knows_dtype: bool  # False if `is_integer` is only a guess from the range

    def __str__(self) -> str:
        return f"{self.black:.12g} to {self.white:.12g}"

    def to_unit(self, value: float) -> float:
        return round_float((value - self.black) / (self.white - self.black)) + 0.0

    def scaled_arguments(self, step: Transform) -> dict[str, Any]:
        """New values for the arguments that change when the image is scaled to 0..1."""
        if isinstance(step, IntensityWindow) and not step.percent:
            centres, widths = vars(step)["center"], vars(step)["width"]
            return {
                "center": tuple(map(self.to_unit, centres)),
                "width": tuple(self.to_unit(self.black + width) for width in widths),
            }
        arguments = {name: values for name in _PIXEL_VALUE_ARGUMENTS if (values := getattr(step, name, None))}
        return {
            name: tuple(map(self.to_unit, values))
            for name, values in arguments.items()
            if name != "threshold" or max(values) > 1
        }

    def reverses_order_for(self, step: Transform) -> bool:
        """Whether the step compares pixel values, and scaling reverses their order."""
        comparing_steps = RandomSolarize | IntensityWindow | RangeNormalize | StdNormalize
        return self.black > self.white and isinstance(step, comparing_steps)

    def scale_call(self, library: str) -> Call:
        return _normalize_call(library, self.black, round_float(self.white - self.black))

    def unscale_call(self, library: str) -> Call:
        return _normalize_call(library, self.to_unit(0), round_float(1 / (self.white - self.black)))


def get_input_range(pipe: Compose, dtype: torch.dtype | None) -> InputRange | None:
    """The pipeline's `value_range`. Without a `dtype`, whole numbers other than (0, 1) imply integers."""
    if pipe.value_range is None:
        return None
    black, white = map(float, pipe.value_range)
    if dtype is not None:
        return InputRange(black, white, not dtype.is_floating_point, knows_dtype=True)
    is_whole = black.is_integer() and white.is_integer() and (black, white) != (0, 1)
    return InputRange(black, white, is_whole, knows_dtype=False)


def _normalize_call(library: str, mean: float, std: float) -> Call:
    if library == TV:
        return Call("v2.Normalize", mean=[mean], std=[std])
    if library == MONAI:
        return Call("mt.NormalizeIntensityd", IMAGE_KEY, subtrahend=mean, divisor=std)
    return Call("A.Normalize", mean=mean, std=std, max_pixel_value=1.0, p=1.0)
