"""Code for pictures that have a value range of their own, such as a CT's.

The other libraries take 0..255 for the range of bytes and 0..1 for that of floats. So the code scales such a
picture to 0..1 first, and scales it back at the end unless a step has normalised it.
"""

from typing import Any, NamedTuple

import torch

from vizaug.interop.converter_registry import MONAI, TV
from vizaug.interop.converter_utils import IMAGE_KEY, round_float
from vizaug.interop.syntax_tree import Call
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform
from vizaug.transforms.colour.tone_curves import RandomSolarize
from vizaug.transforms.intensity import IntensityWindow
from vizaug.transforms.normalise import RangeNormalize, StdNormalize

# The arguments that are in the image's own values. `threshold` is one only if it is above 1.
_PIXEL_VALUES = ("fill", "value", "threshold", "fixed_min", "fixed_max")


class InputRange(NamedTuple):
    black: float
    white: float
    is_integer: bool  # whether vizaug has the picture in an integer dtype, which `Normalize` scales
    knows_dtype: bool  # or `is_integer` is only taken from the limits

    def __str__(self) -> str:
        return f"{self.black:.12g} to {self.white:.12g}"

    def to_unit(self, value: float) -> float:
        return round_float((value - self.black) / (self.white - self.black)) + 0.0

    def scaled_arguments(self, step: Transform) -> dict[str, Any]:
        """Those of the step's arguments that change when the picture is scaled to 0..1."""
        if isinstance(step, IntensityWindow) and not step.percent:
            centres, widths = vars(step)["center"], vars(step)["width"]
            return {
                "center": tuple(map(self.to_unit, centres)),
                "width": tuple(self.to_unit(self.black + width) for width in widths),
            }
        given = {name: values for name in _PIXEL_VALUES if (values := getattr(step, name, None))}
        return {
            name: tuple(map(self.to_unit, values))
            for name, values in given.items()
            if name != "threshold" or max(values) > 1
        }

    def reverses_order_for(self, step: Transform) -> bool:
        """Whether the step goes by the order of the values, and scaling reverses that order."""
        by_order = RandomSolarize | IntensityWindow | RangeNormalize | StdNormalize
        return self.black > self.white and isinstance(step, by_order)

    def scaling(self, library: str) -> Call:
        return _linear(library, self.black, round_float(self.white - self.black))

    def unscale_call(self, library: str) -> Call:
        return _linear(library, self.to_unit(0), round_float(1 / (self.white - self.black)))


def get_input_range(pipe: Compose, dtype: torch.dtype | None) -> InputRange | None:
    """Without the pictures' `dtype`, whole numbers other than 0 and 1 are taken for the range of integers."""
    if pipe.value_range is None:
        return None
    black, white = map(float, pipe.value_range)
    if dtype is not None:
        return InputRange(black, white, not dtype.is_floating_point, knows_dtype=True)
    is_whole = black.is_integer() and white.is_integer() and (black, white) != (0, 1)
    return InputRange(black, white, is_whole, knows_dtype=False)


def _linear(library: str, mean: float, std: float) -> Call:
    if library == TV:
        return Call("v2.Normalize", mean=[mean], std=[std])
    if library == MONAI:
        return Call("mt.NormalizeIntensityd", IMAGE_KEY, subtrahend=mean, divisor=std)
    return Call("A.Normalize", mean=mean, std=std, max_pixel_value=1.0, p=1.0)
