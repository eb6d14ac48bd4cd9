"""What each library means by "bicubic", "bilinear" and "nearest"."""

import math
import numbers
from typing import Literal, NamedTuple

from vizaug.core.errors import InputError

CoordinateMode = Literal["asymmetric", "corners", "half_pixel"]
EdgeMode = Literal["clamp", "renormalize"]
NearestRule = Literal["floor", "floor_by_inverse", "centre", "running_sum", "round"]

MODES = ("nearest", "nearest-exact", "bilinear", "bicubic")


class ResizeMethod(NamedTuple):
    """Every detail of one way to resize an axis. With a `rule` it is nearest; without, it interpolates."""

    coordinates: CoordinateMode
    a: float | None = None  # of the cubic kernel; None for the linear one
    edge: EdgeMode = "clamp"
    antialias: bool = False
    table: bool = False  # weights are looked up at 1025 points, as in TensorFlow
    precision: Literal["float32", "float64", "image"] = "float64"  # of the positions
    rule: NearestRule | None = None

    def geometry(self, source: int, length: int) -> tuple[float, float]:
        """(scale, offset): output position p shows source position `scale * p + offset`, on pixel edges."""
        scale = source / length
        if self.coordinates == "half_pixel" or source == 1 or source == length:
            return scale, 0.0
        if self.coordinates == "corners" and length > 1:
            scale = (source - 1) / (length - 1)
        # Rounding down, rather than to the nearest centre, reads half a pixel earlier on average.
        first_centre = 0.0 if self.rule in ("floor", "floor_by_inverse") else 0.5
        return scale, first_centre - scale / 2


class ResizeConvention(NamedTuple):
    call: str  # the library's function and flags, for display
    bicubic: ResizeMethod
    nearest: NearestRule | None
    nearest_exact: NearestRule | None


_TF_HALF_PIXEL = ResizeMethod("half_pixel", -0.5, "renormalize", table=True, precision="float32")
_ANTIALIAS = ResizeMethod("half_pixel", -0.5, "renormalize", antialias=True)

CONVENTIONS = {
    "torch": ResizeConvention(
        "torch interpolate", ResizeMethod("half_pixel", -0.75, precision="image"), "floor", "centre"
    ),
    "torch_align_corners": ResizeConvention(
        "torch interpolate, align_corners", ResizeMethod("corners", -0.75, precision="image"), None, None
    ),
    "torch_antialias": ResizeConvention(
        "torch interpolate, antialias", _ANTIALIAS._replace(precision="image"), "floor", "centre"
    ),
    "opencv": ResizeConvention(
        "OpenCV resize", ResizeMethod("half_pixel", -0.75), "floor_by_inverse", "running_sum"
    ),
    "pillow": ResizeConvention("Pillow Image.resize", _ANTIALIAS, "running_sum", "running_sum"),
    "tf_resize": ResizeConvention("tf.image.resize", _TF_HALF_PIXEL, "centre", "centre"),
    "tf_resize_antialias": ResizeConvention(
        "tf.image.resize, antialias", _ANTIALIAS._replace(precision="float32"), "centre", "centre"
    ),
    "tf_raw_legacy": ResizeConvention(
        "tf.raw_ops, neither flag",
        ResizeMethod("asymmetric", -0.75, table=True, precision="float32"),
        "floor",
        None,
    ),
    "tf_raw_align_corners": ResizeConvention(
        "tf.raw_ops, align_corners",
        ResizeMethod("corners", -0.75, table=True, precision="float32"),
        "round",
        "round",
    ),
    "tf_raw_half_pixel": ResizeConvention(
        "tf.raw_ops, half_pixel_centers", _TF_HALF_PIXEL, "centre", "centre"
    ),
}

NEAREST_METHODS: dict[NearestRule, ResizeMethod] = {
    "floor": ResizeMethod("asymmetric", precision="float32", rule="floor"),
    "floor_by_inverse": ResizeMethod("asymmetric", rule="floor_by_inverse"),
    "centre": ResizeMethod("half_pixel", precision="float32", rule="centre"),
    "running_sum": ResizeMethod("half_pixel", rule="running_sum"),
    "round": ResizeMethod("corners", precision="float32", rule="round"),
}


def get_resize_method(mode: str, convention: str, a: float | None = None) -> ResizeMethod:
    """What `convention` does for `mode`, with another `a` if one is given."""
    if not isinstance(convention, str) or convention not in CONVENTIONS:
        raise InputError(f"There is no convention {convention!r}. Choose one of {', '.join(CONVENTIONS)}.")
    if mode not in MODES:
        raise InputError(f"There is no mode {mode!r}. Choose one of {', '.join(MODES)}.")
    if a is not None and mode != "bicubic":
        raise InputError(f'`a` shapes the cubic kernel, but the mode is "{mode}". Leave `a` out.')
    if a is not None and not (isinstance(a, numbers.Real) and math.isfinite(a)):
        raise InputError(f"`a` must be a finite number, such as -0.5, but got {a!r}.")
    _, bicubic, nearest, nearest_exact = CONVENTIONS[convention]
    if mode == "bicubic":
        return bicubic if a is None else bicubic._replace(a=float(a))
    if mode == "bilinear":
        return bicubic._replace(a=None, table=False, edge=bicubic.edge if bicubic.antialias else "clamp")
    rule = nearest if mode == "nearest" else nearest_exact
    if rule is None:
        advice = 'Use "nearest"' if nearest else 'The convention "tf_raw_align_corners" has one'
        raise InputError(f'The convention "{convention}" has no "{mode}" mode. {advice}.')
    return NEAREST_METHODS[rule]


def has_mode(convention: str, mode: str) -> bool:
    _, bicubic, nearest, nearest_exact = CONVENTIONS[convention]
    return {"nearest": nearest, "nearest-exact": nearest_exact}.get(mode, bicubic) is not None
