"""One sentence on why two resizes differ, from the settings that change their weights at this size."""

import numpy as np

from vizaug.ops.resizing.conventions import NEAREST_METHODS, ResizeMethod
from vizaug.ops.resizing.taps import cached_taps
from vizaug.views.resampling.comparison import ResizeComparison
from vizaug.views.resampling.formatting import format_number

_Axes = set[tuple[int, int]]  # each one's length before and after

_COORDINATES = {
    "half_pixel": "outer edges (half_pixel)",
    "corners": "corner centres (corners)",
    "asymmetric": "first centres (asymmetric)",
}
_EDGE_RULES = {"clamp": "repeats the edge pixel", "renormalize": "drops the taps beyond it"}


def explain_difference(comparison: ResizeComparison) -> tuple[str, str]:
    """The verdict, and the rest of its sentence."""
    first, second = (side.method for side in comparison.sides)
    axes = set(zip(comparison.source.size, comparison.size, strict=True))
    largest = comparison.difference.largest
    if _same_weights(first, second, axes):
        rounding = f", apart from float rounding of up to {format_number(largest, 2)}" * (largest > 0)
        return "A and B agree:", f"at this size they give every source pixel the same weight{rounding}."
    reasons = "; ".join(_reasons(first, second, axes))
    reasons = reasons or "they round differently where a position falls midway between two pixels"
    if not largest:
        return "A and B agree on this picture,", f"but can differ on others because {reasons}."
    return "A and B differ", f"because {reasons}."


def _reasons(first: ResizeMethod, second: ResizeMethod, axes: _Axes) -> list[str]:
    """A setting is a reason if giving one side the other's value of it changes that side's weights."""
    pairs = {"A": (first, second), "B": (second, first)}
    nearest = {letter: pair for letter, pair in pairs.items() if pair[0].rule}
    clauses = {
        "antialias": f"only {'A' if first.antialias else 'B'} antialiases, by widening its kernel",
        "coordinates": f"A lines up the {_COORDINATES[first.coordinates]} "
        f"and B the {_COORDINATES[second.coordinates]}",
        "a": f"A's kernel is {_kernel_name(first)} and B's is {_kernel_name(second)}",
        "edge": f"at the border A {_EDGE_RULES[first.edge]} and B {_EDGE_RULES[second.edge]}",
        "table": f"only {'A' if first.table else 'B'} rounds positions to 1/1024 pixel",
    }
    # A nearest side has no kernel, so the other's kernel settings have nothing to be compared with.
    reasons = [
        clause
        for name, clause in clauses.items()
        if getattr(first, name) != getattr(second, name)
        and not all(
            _same_weights(own, _with_setting(own, name, other), axes)
            for own, other in (nearest or pairs).values()
        )
    ]
    for letter, (_, other) in nearest.items():
        if any(cached_taps(old, new, other, True)[1].max(0).min() < 1 for old, new in axes):
            reasons.insert(0, f"{letter} copies one source pixel where the other blends several")
    return reasons


def _with_setting(method: ResizeMethod, name: str, other: ResizeMethod) -> ResizeMethod:
    if method.rule and name == "coordinates":  # each nearest rule has its own
        return next(each for each in NEAREST_METHODS.values() if each.coordinates == other.coordinates)
    return method._replace(**{name: getattr(other, name)})


def _same_weights(first: ResizeMethod, second: ResizeMethod, axes: _Axes) -> bool:
    return all(
        np.abs(_resize_noise(old, new, first) - _resize_noise(old, new, second)).max() < 1e-9
        for old, new in axes
    )


def _resize_noise(old: int, new: int, method: ResizeMethod) -> np.ndarray:
    """A row of noise, resized in float64. Unlike tables of taps, two results have the same shape."""
    exact = method if method.rule else method._replace(precision="float64")
    pixels, weights = cached_taps(old, new, exact, True)
    return np.asarray((np.random.default_rng(0).random(old)[pixels] * weights).sum(0))


def _kernel_name(method: ResizeMethod) -> str:
    return "linear" if method.a is None else f"cubic (a = {format_number(method.a)})"
