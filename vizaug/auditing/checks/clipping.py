"""Values that a step piles up at the limits."""

import math
from collections.abc import Iterator

import numpy as np
import torch

from vizaug.auditing.adapters.base import Adapter, StepRecord
from vizaug.auditing.checks.base import (
    ONE_COLOUR,
    Check,
    StepScores,
    describe_values,
    finite_min_max,
    image_min_max,
    max_channel_range,
)
from vizaug.auditing.draws import Draw, InputKind, tensors_equal
from vizaug.auditing.findings import Finding, Severity
from vizaug.auditing.sample_stats import Array, as_array, saturated_fraction, subsample, without_alpha

_MUCH_CLIPPING = 0.25
_MOST_CLIPPED = 0.5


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
            pairs = _matched(step, traced)
            if pairs is None or not all(np.isfinite(values).all() for values in pairs):
                self.mark_unmeasured(
                    data_draw, "The output's pixels cannot be matched with the source's.", [step.name]
                )
            else:
                self.mark_measured(data_draw, [step.name])
                self._add(data_draw, step, *pairs)

    def _add(self, draw: Draw, step: StepRecord, before: Array, after: Array) -> None:
        share = 0.0
        if len(before) != len(after):
            before, after = before.mean(0, keepdims=True), after.mean(0, keepdims=True)
        if after.size:
            share = float(np.mean([_newly_clipped(*pair) for pair in zip(before, after, strict=True)]))
        is_picture = draw.source.image.dtype == torch.uint8 or finite_min_max(draw.stats.values)[1] <= 1
        is_picture &= finite_min_max(draw.stats.values)[0] >= 0
        self._shares.add(share, draw, step, (share > 0 and _cuts_to_unit(before, after), is_picture))

    def findings(self) -> Iterator[Finding]:
        for case, shares in self._shares:
            is_often = np.mean(shares > _MOST_CLIPPED) >= 0.15 and np.sum(shares > _MOST_CLIPPED) >= 2
            if shares.mean() < _MUCH_CLIPPING and not is_often:
                continue
            cuts_to_unit, is_picture = case.detail
            # A window over a scan's values is meant to cut, and a strong colour change may.
            severity: Severity = "warning" if is_picture else "note"
            is_steady = np.quantile(shares, 0.1) >= _MOST_CLIPPED
            if cuts_to_unit or (is_picture and case.step.name is None and is_steady and len(shares) > 3):
                severity = "error"
            low, high = image_min_max(case.step.after)
            limits = f"limit {low:.4g}" if low == high else f"limits {low:.4g} and {high:.4g}"
            message = f"It gets {describe_values(case.step.before)}, and cuts {case.size:.0%} of them to the {limits}."
            if len(shares) > 1:
                message += f" That is the worst of {len(shares)} draws, whose mean is {shares.mean():.0%}."
            values = without_alpha(case.step.after).float().flatten(1)
            at_limits = (values == values.amin(1, True)) | (values == values.amax(1, True))
            evidence = case.before_after(at_limits.any(0), masks=False)
            yield self.finding(
                severity, case, message, evidence, "range" if severity == "error" else "strong"
            )


def _matched(step: StepRecord, traced: Draw | None) -> tuple[Array, Array] | None:
    """(C, N) values of the same pixels before and after a step. N is 0 if it plainly clips nothing."""
    before, after = subsample(step.before), subsample(step.after)
    if not step.mixes and _stays_in_place(step) and step.before.mask is not None:
        return before, after
    few_at_limits = saturated_fraction(after) < min(saturated_fraction(before) + 0.05, _MUCH_CLIPPING)
    if few_at_limits or tensors_equal(step.before.image, step.after.image):
        return before[:, :0], after[:, :0]
    twin = None if traced is None else next((each for each in traced.steps if each.name == step.name), None)
    if traced is None or twin is None or _stays_in_place(twin):
        return (before, after) if _stays_in_place(step) and not step.mixes else None
    old, new = traced.source_map(twin.before), traced.source_map(twin.after)
    if old is None or new is None:
        return None
    # By way of the source: each of its pixels, and where that lay before the step.
    places = np.full(math.prod(old.source_size) + 1, -1, np.int32)
    places[old.flat.ravel()] = np.arange(old.flat.size)
    flat, after = new.pairs(twin.after)
    is_known = places[flat] >= 0
    before = as_array(without_alpha(twin.before).flatten(1))[:, places[flat][is_known]].astype(np.float32)
    return before, after[: len(without_alpha(twin.after)), is_known]


def _stays_in_place(step: StepRecord) -> bool:
    return step.before.size == step.after.size and tensors_equal(step.before.mask, step.after.mask)


def _newly_clipped(before: Array, after: Array) -> float:
    """The share of one channel that was spread over the tails, and now lies at the limits."""
    low, high = after.min(), after.max()
    inner = (after > low) & (after < high)
    if inner.mean() < 0.03:
        return float(1 - inner.mean()) if _cuts_to_unit(before, after) else 0.0
    share = 0.0
    for sign, limit in ((-1, low), (1, high)):
        pile = sign * before[after == limit]
        if len(pile) < 0.01 * len(after):
            continue
        # Erasing takes any pixels, not the tail. Posterising leaves a gap below its top level.
        is_tail = np.mean(pile >= np.quantile(sign * before[inner], 0.8)) > 0.7
        gap = np.abs(after[inner] - limit).min() / (high - low)
        if is_tail and gap < 0.03:
            share += np.count_nonzero(pile < pile.max()) / len(after)
    return share


def _cuts_to_unit(before: Array, after: Array) -> bool:
    """Whether values that lay well outside 0 to 1 were cut to it, without being scaled first."""
    if after.min() < 0 or after.max() > 1 or np.mean((before < -0.1) | (before > 1.1)) < 0.15:
        return False
    inner = (after > 0) & (after < 1)
    if inner.mean() < 0.1 and before.min() >= 0:
        return bool(np.mean(after == 1) > 0.5 and np.mean((after == 1) == (before >= 1)) > 0.9)
    return bool(inner.any() and inner.mean() < 0.85 and np.quantile(np.abs(before[inner]), 0.9) < 3)
