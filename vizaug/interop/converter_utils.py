"""Arithmetic on ranges and sizes, for converting arguments between libraries."""

from typing import Any

from vizaug.interop.notes import NoEquivalentError


def unwrap_single(values: Any) -> Any:
    """The item of a one-item tuple or list. Anything else is returned as it is."""
    return values[0] if isinstance(values, tuple | list) and len(values) == 1 else values


def round_float(value: float) -> float:
    """Rounds floating-point error away, so that 1 - 0.7 is written as 0.3."""
    return float(f"{value:.12g}")


def rescale_range(span: Any, factor: float = 1, offset: float = 0) -> tuple[float, ...]:
    """`span * factor + offset` for a (low, high) range, sorted again."""
    return tuple(sorted(round_float(end * factor + offset) + 0.0 for end in span))


def midpoint(span: Any) -> float:
    return round_float((span[0] + span[-1]) / 2)


def max_abs(span: Any) -> float:
    return float(max(abs(end) for end in span))


def size_2d(size: Any) -> tuple[int, int]:
    if len(size) != 2:
        raise NoEquivalentError("Its equivalent takes only a height and a width.")
    return size[0], size[1]


def size_3d(size: Any) -> tuple[int, ...]:
    """Pads a size to three axes with -1, which tells MONAI to leave an axis unchanged."""
    if len(size) > 3:
        raise NoEquivalentError("Its equivalent takes only spatial axes.")
    return (-1,) * (3 - len(size)) + tuple(size)


def make_odd(length: float, minimum: int = 1) -> int:
    return max(2 * int(length / 2) + 1, minimum)
