"""Finds steps that clip many values, by comparing the same pixels before and after each step.

Shares are averaged over the channels, without alpha. A cut to few levels looks like a threshold, and passes.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch

from vizaug.auditing.adapters.base import Adapter, StepRecord
from vizaug.auditing.checks.base import ONE_COLOUR, Check, StepScores
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Finding, Severity
from vizaug.auditing.sample_stats import Array, as_array, subsample, without_alpha
from vizaug.auditing.value_stats import (
    describe_values,
    finite_min_max,
    image_min_max,
    max_channel_range,
    saturated_fraction,
)

_MAX_MEAN_SHARE = 0.25  # of newly clipped values, averaged over draws
_HEAVY_SHARE = 0.5  # a draw that clips more than this is heavily clipped
_MAX_HEAVY_DRAWS = 0.15  # share of the draws; an error if a function clips heavily in nearly all
_UNMATCHED = "The output's pixels cannot be matched with the source's."


class ClippingCheck(Check):
    name = "clipping"
    input_kinds = (InputKind.TRACED,)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._shares = StepScores()

    def observe(self, draw: Draw) -> None:
        if draw.data_draw.inspect_steps:
            self.observe_steps(draw.data_draw, draw)

    def observe_steps(self, data_draw: Draw, traced: Draw | None) -> None:
        """Without `traced`, a step that moves pixels cannot be blamed."""
        if not max_channel_range(data_draw.stats.values):
            self.mark_unmeasured(data_draw, ONE_COLOUR)
            return
        if not data_draw.applied_steps:
            self.mark_measured(data_draw, ())
        for step in data_draw.steps:
            if step.name not in data_draw.applied_steps:
                continue
            pairs = _match_pixels(step, traced)
            if pairs is None or not all(np.isfinite(values).all() for values in pairs):
                self.mark_unmeasured(data_draw, _UNMATCHED, [step.name])
            else:
                self.mark_measured(data_draw, [step.name])
                self._add_share(data_draw, step, *pairs)

    def _add_share(self, draw: Draw, step: StepRecord, before: Array, after: Array) -> None:
        share = 0.0
        if len(before) != len(after):
            before, after = before.mean(0, keepdims=True), after.mean(0, keepdims=True)
        if after.size:
            share = float(np.mean([_newly_clipped_share(*pair) for pair in zip(before, after, strict=True)]))
        is_picture = draw.source.image.dtype == torch.uint8 or finite_min_max(draw.stats.values)[1] <= 1
        is_picture &= finite_min_max(draw.stats.values)[0] >= 0
        self._shares.add(share, draw, step, (share > 0 and _clips_to_unit_range(before, after), is_picture))

    def findings(self) -> Iterator[Finding]:
        for case, shares in self._shares:
            is_heavy = shares > _HEAVY_SHARE
            is_often = is_heavy.mean() >= _MAX_HEAVY_DRAWS and is_heavy.sum() >= 2
            if shares.mean() < _MAX_MEAN_SHARE and not is_often:
                continue
            cuts_to_unit, is_picture = case.detail
            # An intensity window on a scan is meant to clip, and a strong colour change may be.
            severity: Severity = "warning" if is_picture else "note"
            is_steady = np.quantile(shares, 0.1) >= _HEAVY_SHARE
            if cuts_to_unit or (is_picture and case.step.name is None and is_steady and len(shares) > 3):
                severity = "error"
            low, high = image_min_max(case.step.after)
            limits = f"limit {low:.4g}" if low == high else f"limits {low:.4g} and {high:.4g}"
            values_before = describe_values(case.step.before)
            message = f"It gets {values_before}, and cuts {case.score:.0%} of them to the {limits}."
            if len(shares) > 1:
                message += f" That is the worst of {len(shares)} draws, whose mean is {shares.mean():.0%}."
            values = without_alpha(case.step.after).float().flatten(1)
            at_limits = (values == values.amin(1, True)) | (values == values.amax(1, True))
            evidence = case.before_after(at_limits.any(0), masks=False)
            fault = "range" if severity == "error" else "strong"
            yield self.make_finding(severity, case, message, fault, evidence)


def _match_pixels(step: StepRecord, traced: Draw | None) -> tuple[Array, Array] | None:
    """(C, N) values of the same pixels before and after a step. N is 0 if it plainly clips nothing."""
    before, after = subsample(step.before), subsample(step.after)
    if not step.mixes and _stays_in_place(step) and step.before.mask is not None:
        return before, after
    few_at_limits = saturated_fraction(after) < min(saturated_fraction(before) + 0.05, _MAX_MEAN_SHARE)
    if few_at_limits or step.keeps_image:
        return before[:, :0], after[:, :0]
    traced_step = None if traced is None else {other.name: other for other in traced.steps}.get(step.name)
    if traced is None or traced_step is None or _stays_in_place(traced_step):
        return (before, after) if _stays_in_place(step) and not step.mixes else None
    old, new = traced.source_map(traced_step.before), traced.source_map(traced_step.after)
    if old is None or new is None:
        return None
    # Match through the source: find where each source pixel lay before the step.
    positions = np.full(math.prod(old.source_size) + 1, -1, np.int32)
    positions[old.flat_index.ravel()] = np.arange(old.flat_index.size)
    flat, after = new.sample_pixels(traced_step.after)
    is_known = positions[flat] >= 0
    pixels = as_array(without_alpha(traced_step.before).flatten(1))
    before = pixels[:, positions[flat][is_known]].astype(np.float32)
    return before, after[: len(without_alpha(traced_step.after)), is_known]


def _stays_in_place(step: StepRecord) -> bool:
    return step.before.size == step.after.size and step.keeps_mask


def _newly_clipped_share(before: Array, after: Array) -> float:
    """The share of one channel that had different values in a tail, and now equals its minimum or maximum."""
    low, high = after.min(), after.max()
    inner = (after > low) & (after < high)
    if inner.mean() < 0.03:
        return float(1 - inner.mean()) if _clips_to_unit_range(before, after) else 0.0
    share = 0.0
    for sign, limit in ((-1, low), (1, high)):
        pile = sign * before[after == limit]
        if len(pile) < 0.01 * len(after):
            continue
        # Erasing hits pixels of any value, not just the tail. Posterising leaves a gap below its top level.
        is_tail = np.mean(pile >= np.quantile(sign * before[inner], 0.8)) > 0.7
        gap = np.abs(after[inner] - limit).min() / (high - low)
        if is_tail and gap < 0.03:
            share += np.count_nonzero(pile < pile.max()) / len(after)
    return share


def _clips_to_unit_range(before: Array, after: Array) -> bool:
    """Whether values that lay well outside 0 to 1 were cut to it, without being scaled first."""
    if after.min() < 0 or after.max() > 1 or np.mean((before < -0.1) | (before > 1.1)) < 0.15:
        return False
    inner = (after > 0) & (after < 1)
    if inner.mean() < 0.1 and before.min() >= 0:
        return bool(np.mean(after == 1) > 0.5 and np.mean((after == 1) == (before >= 1)) > 0.9)
    return bool(inner.any() and inner.mean() < 0.85 and np.quantile(np.abs(before[inner]), 0.9) < 3)
