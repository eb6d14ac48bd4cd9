"""For the Resampling page: identifies which library's resize made a copy of an image."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.tensors import default_range
from vizaug.ops.resizing.conventions import CONVENTIONS, MODES, ResizeMethod, get_resize_method, has_mode
from vizaug.ops.resizing.filtering import filter_axis, gather_axis
from vizaug.ops.resizing.taps import axis_taps
from vizaug.resizing.functions import resize_with_method

# Beyond this many pixels for each method, only some rows are compared, spread from the first to the last.
_MAX_COMPARED_PIXELS = 2_000_000
# Relative to the copy's largest value. It covers float32 rounding, but not TensorFlow's quantised weights.
_FLOAT_TOLERANCE = 1e-4
# On 8-bit pictures these libraries round and clip after the horizontal pass as well.
_ROUNDS_TWICE = ("pillow", "torch")


class ConventionMatch(NamedTuple):
    """How well one method reproduces the copy. The errors are in the copy's pixel values."""

    family: str  # "bicubic", "bilinear" or "nearest"
    calls: tuple[tuple[str, str], ...]  # every (mode, convention) that is this method
    rms: float
    largest: float
    fits: bool  # the error is no more than rounding explains


def rank_conventions(original: Tensor, copy: Tensor) -> list[ConventionMatch]:
    """Every distinct method by how well it turns one (C, H, W) picture into the other, the best first."""
    original, copy = _comparable(original, copy)
    size = (copy.shape[1], copy.shape[2])
    source_rows_each = 4 * max(original.shape[1] / size[0], 1)
    count = int(_MAX_COMPARED_PIXELS / (source_rows_each * max(original.shape[2], size[1])))
    rows = torch.linspace(0, size[0] - 1, min(max(count, 4), size[0]), dtype=torch.float64).round().long()
    expected = gather_axis(copy[None], 2, rows[None]).double()
    finite = expected[expected.isfinite()]
    if not len(finite):
        raise InputError("The copy holds no finite value, so there is nothing to compare.")
    tolerance = _FLOAT_TOLERANCE * float(finite.abs().max())

    calls = defaultdict(list)
    for convention in CONVENTIONS:
        for mode in MODES:
            if has_mode(convention, mode):
                calls[get_resize_method(mode, convention)].append((mode, convention))
    # A copy of another dtype may hold the original's values, or be scaled to its own range.
    gains = {1.0, default_range(copy.dtype)[1] / default_range(original.dtype)[1]}
    matches = []
    for method, method_calls in calls.items():
        results = [_rows_of_resize(original, size, method, rows, round_twice=False)]
        if original.dtype == torch.uint8 and any(name.startswith(_ROUNDS_TWICE) for _, name in method_calls):
            results.append(_rows_of_resize(original, size, method, rows, round_twice=True))
        rms, largest = min(
            _errors(result * gain, expected, copy.dtype) for result in results for gain in gains
        )
        family = method_calls[0][0].removesuffix("-exact")
        # Fixed-point kernels are often one level off, and now and then two.
        fits = largest <= (tolerance if copy.is_floating_point() else 2 if rms < 0.2 else 1)
        matches.append(ConventionMatch(family, tuple(method_calls), rms, largest, fits))
    return sorted(matches, key=lambda match: (not match.fits, match.rms))


def best_fits(matches: Sequence[ConventionMatch]) -> list[ConventionMatch]:
    """The matches that fit, and whose error is indistinguishable from the best one's."""
    # An error that is negligible beside that of the best method that does not fit.
    slack = min((match.rms for match in matches if not match.fits and match.rms < math.inf), default=0) / 20
    return [match for match in matches if match.fits and match.rms <= 1.5 * matches[0].rms + slack]


def _comparable(original: Tensor, copy: Tensor) -> tuple[Tensor, Tensor]:
    if original.shape[1:] == copy.shape[1:]:
        raise InputError(
            f"Both pictures are {format_size(tuple(copy.shape[1:]))}, so neither is a resized copy. "
            "Give the picture from before the resize as the original."
        )
    # Saving can add or drop alpha, and three channels are enough to tell methods apart.
    colours = [1 if len(image) <= 2 else 3 for image in (original, copy)]
    if colours[0] != colours[1]:
        raise InputError(
            f"The original has {len(original)} and the copy {len(copy)} channels, so more than the size was "
            "changed. Save both in colour, or both in grey."
        )
    return original[: colours[0]].detach().cpu(), copy[: colours[0]].detach().cpu()


def _rows_of_resize(
    image: Tensor, size: tuple[int, int], method: ResizeMethod, rows: Tensor, *, round_twice: bool
) -> Tensor:
    taps = axis_taps(image.shape[1], size[0], method)
    needed, places = taps.pixels[rows].unique(return_inverse=True)
    across = resize_with_method(gather_axis(image[None], 2, needed[None]), size[1:], method).double()
    if round_twice:
        across = (across + 0.5).floor().clamp(0, 255)
    return filter_axis(across, 2, places.T[:, None], taps.weights[rows].T[:, None])


def _errors(result: Tensor, expected: Tensor, dtype: torch.dtype) -> tuple[float, float]:
    """The root mean square and the largest."""
    if not dtype.is_floating_point:
        result = (result + 0.5).floor().clamp(*default_range(dtype))
    errors = (result - expected).abs()
    errors = errors[errors.isfinite()]
    if not len(errors):
        return math.inf, math.inf
    return float(errors.square().mean().sqrt()), float(errors.max())
