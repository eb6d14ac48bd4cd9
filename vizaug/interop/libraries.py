"""The names that the other libraries give to the same options."""

from typing import Any

from vizaug.interop.source import Name
from vizaug.interop.table import NoTwinError

# OpenCV's constants are written out, since reading a pipeline or writing code imports no library.
CV_INTERPOLATIONS = {
    "nearest": Name("cv2.INTER_NEAREST"),
    "nearest-exact": Name("cv2.INTER_NEAREST_EXACT"),
    "bilinear": Name("cv2.INTER_LINEAR"),
    "bicubic": Name("cv2.INTER_CUBIC"),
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
    "constant": Name("cv2.BORDER_CONSTANT"),
    "edge": Name("cv2.BORDER_REPLICATE"),
    "symmetric": Name("cv2.BORDER_REFLECT"),
    "reflect": Name("cv2.BORDER_REFLECT_101"),
}
CV_BORDER_NUMBERS = {0: "constant", 1: "edge", 2: "symmetric", 4: "reflect"}
PILLOW_INTERPOLATION_NUMBERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}

# What several families of twins say.
ALIASES = "It shrinks without antialiasing."
OTHER_CUBIC = "Its bicubic kernel and rounding differ a little."
NO_CUBIC = "It interpolates linearly, having no cubic."
ONE_FILL = "All channels take the first channel's fill."
GROWING_BOXES = "A box grows with every rotation, since it is enclosed again after each."


def tv_interpolation(name: str) -> Name:
    return Name(f"v2.InterpolationMode.{name.upper().replace('-', '_')}")


def lone(values: Any) -> Any:
    """One number in place of a tuple of one."""
    return values[0] if isinstance(values, tuple | list) and len(values) == 1 else values


def tidy(value: float) -> float:
    """Without the last digits that arithmetic leaves, such as those of 1 - 0.7."""
    return float(f"{value:.12g}")


def mapped(span: Any, factor: float = 1, offset: float = 0) -> tuple[float, ...]:
    """A range in other units, low end first."""
    return tuple(sorted(tidy(end * factor + offset) + 0.0 for end in span))


def middle(span: Any) -> float:
    return tidy((span[0] + span[-1]) / 2)


def reach(span: Any) -> float:
    """The distance from 0 of a range's farther end."""
    return float(max(abs(end) for end in span))


# MONAI's dictionary keys.
IMAGE, MASK = "image", "mask"
BOTH = (IMAGE, MASK)


def flat(size: Any) -> tuple[int, int]:
    if len(size) != 2:
        raise NoTwinError("Its twin takes only a height and a width.")
    return size[0], size[1]


def solid(size: Any) -> tuple[int, ...]:
    """A size of the last axes as one of a volume, where MONAI leaves an axis of -1 as it is."""
    if len(size) > 3:
        raise NoTwinError("Its twin takes only spatial axes.")
    return (-1,) * (3 - len(size)) + tuple(size)


def odd(length: float, least: int = 1) -> int:
    return max(2 * int(length / 2) + 1, least)
