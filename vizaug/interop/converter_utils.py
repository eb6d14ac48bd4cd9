"""The names that the other libraries give to the same options."""

from typing import Any

from vizaug.interop.converter_registry import NoEquivalentError
from vizaug.interop.syntax_tree import CodeName

# OpenCV's constants are written out, since reading a pipeline or writing code imports no library.
CV_INTERPOLATIONS = {
    "nearest": CodeName("cv2.INTER_NEAREST"),
    "nearest-exact": CodeName("cv2.INTER_NEAREST_EXACT"),
    "bilinear": CodeName("cv2.INTER_LINEAR"),
    "bicubic": CodeName("cv2.INTER_CUBIC"),
}
CV_INTERPOLATION_NUMBERS = {
    0: "nearest",
    1: "bilinear",
    2: "bicubic",
    3: "bilinear",
    5: "bilinear",
    6: "nearest",
}
CV_BORDERS = {
    "constant": CodeName("cv2.BORDER_CONSTANT"),
    "edge": CodeName("cv2.BORDER_REPLICATE"),
    "symmetric": CodeName("cv2.BORDER_REFLECT"),
    "reflect": CodeName("cv2.BORDER_REFLECT_101"),
}
CV_BORDER_NUMBERS = {0: "constant", 1: "edge", 2: "symmetric", 4: "reflect"}
PILLOW_INTERPOLATION_NUMBERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}

# What several families of twins say.
NO_ANTIALIAS_NOTE = "It shrinks without antialiasing."
CUBIC_KERNEL_NOTE = "Its bicubic kernel and rounding differ a little."
NO_CUBIC_NOTE = "It interpolates linearly, having no cubic."
SINGLE_FILL_NOTE = "All channels take the first channel's fill."
BOX_GROWTH_NOTE = "A box grows with every rotation, since it is enclosed again after each."


def tv_interpolation(name: str) -> CodeName:
    return CodeName(f"v2.InterpolationMode.{name.upper().replace('-', '_')}")


def unwrap_single(values: Any) -> Any:
    """One number in place of a tuple of one."""
    return values[0] if isinstance(values, tuple | list) and len(values) == 1 else values


def round_float(value: float) -> float:
    """Without the last digits that arithmetic leaves, such as those of 1 - 0.7."""
    return float(f"{value:.12g}")


def rescale_range(span: Any, factor: float = 1, offset: float = 0) -> tuple[float, ...]:
    """A range in other units, low end first."""
    return tuple(sorted(round_float(end * factor + offset) + 0.0 for end in span))


def midpoint(span: Any) -> float:
    return round_float((span[0] + span[-1]) / 2)


def max_abs(span: Any) -> float:
    """The distance from 0 of a range's farther end."""
    return float(max(abs(end) for end in span))


# MONAI's dictionary keys.
IMAGE_KEY, MASK_KEY = "image", "mask"
BOTH_KEYS = (IMAGE_KEY, MASK_KEY)


def size_2d(size: Any) -> tuple[int, int]:
    if len(size) != 2:
        raise NoEquivalentError("Its twin takes only a height and a width.")
    return size[0], size[1]


def size_3d(size: Any) -> tuple[int, ...]:
    """A size of the last axes as one of a volume, where MONAI leaves an axis of -1 as it is."""
    if len(size) > 3:
        raise NoEquivalentError("Its twin takes only spatial axes.")
    return (-1,) * (3 - len(size)) + tuple(size)


def make_odd(length: float, least: int = 1) -> int:
    return max(2 * int(length / 2) + 1, least)
