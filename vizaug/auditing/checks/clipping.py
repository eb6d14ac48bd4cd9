"""Values that a step piles up at the limits."""

import math
from collections.abc import Iterator

import numpy as np
import torch

from vizaug.auditing.adapters.base import Adapter, Step
from vizaug.auditing.checks.base import (
    ONE_COLOUR,
    Check,
    Tally,
    extremes,
    value_limits,
    value_span,
    widest_range,
)
from vizaug.auditing.draws import Draw, Kind, same
from vizaug.auditing.facts import Array, as_array, glance, share_at_limits, without_alpha
from vizaug.auditing.findings import Finding, Severity

_MUCH_CLIPPING = 0.25
_MOST_CLIPPED = 0.5


class Clipping(Check):
    name = "clipping"
    watches = (Kind.TRACED,)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._shares = Tally()

    def see(self, draw: Draw) -> None:
        if draw.real.is_close:
            self.see_steps(draw.real, draw)

    def see_steps(self, real: Draw, traced: Draw | None) -> None:
        """Without `traced`, a step that moves pixels cannot be blamed."""
        if not widest_range(real.facts.values):
            self.miss(real, ONE_COLOUR)
            return
        if not real.acting:
            self.measure(real, ())
        for step in real.steps:
            if step.name not in real.acting:
                continue
            pairs = _matched(step, traced)
            if pairs is None or not all(np.isfinite(values).all() for values in pairs):
                self.miss(real, "The output's pixels cannot be matched with the source's.", [step.name])
            else:
                self.measure(real, [step.name])
                self._add(real, step, *pairs)

    def _add(self, draw: Draw, step: Step, before: Array, after: Array) -> None:
        share = 0.0
        if len(before) != len(after):
            before, after = before.mean(0, keepdims=True), after.mean(0, keepdims=True)
        if after.size:
            share = float(np.mean([_newly_clipped(*pair) for pair in zip(before, after, strict=True)]))
        is_picture = draw.source.image.dtype == torch.uint8 or extremes(draw.facts.values)[1] <= 1
        is_picture &= extremes(draw.facts.values)[0] >= 0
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
            low, high = value_limits(case.step.after)
            limits = f"limit {low:.4g}" if low == high else f"limits {low:.4g} and {high:.4g}"
            message = (
                f"It gets {value_span(case.step.before)}, and cuts {case.size:.0%} of them to the {limits}."
            )
            if len(shares) > 1:
                message += f" That is the worst of {len(shares)} draws, whose mean is {shares.mean():.0%}."
            values = without_alpha(case.step.after).float().flatten(1)
            at_limits = (values == values.amin(1, True)) | (values == values.amax(1, True))
            evidence = case.pictures(at_limits.any(0), masks=False)
            yield self.finding(
                severity, case, message, evidence, "range" if severity == "error" else "strong"
            )


def _matched(step: Step, traced: Draw | None) -> tuple[Array, Array] | None:
    """(C, N) values of the same pixels before and after a step. N is 0 if it plainly clips nothing."""
    before, after = glance(step.before), glance(step.after)
    if not step.mixes and _stays_in_place(step) and step.before.mask is not None:
        return before, after
    few_at_limits = share_at_limits(after) < min(share_at_limits(before) + 0.05, _MUCH_CLIPPING)
    if few_at_limits or same(step.before.image, step.after.image):
        return before[:, :0], after[:, :0]
    twin = None if traced is None else next((each for each in traced.steps if each.name == step.name), None)
    if traced is None or twin is None or _stays_in_place(twin):
        return (before, after) if _stays_in_place(step) and not step.mixes else None
    old, new = traced.origins(twin.before), traced.origins(twin.after)
    if old is None or new is None:
        return None
    # By way of the source: each of its pixels, and where that lay before the step.
    places = np.full(math.prod(old.source_size) + 1, -1, np.int32)
    places[old.flat.ravel()] = np.arange(old.flat.size)
    flat, after = new.pairs(twin.after)
    is_known = places[flat] >= 0
    before = as_array(without_alpha(twin.before).flatten(1))[:, places[flat][is_known]].astype(np.float32)
    return before, after[: len(without_alpha(twin.after)), is_known]


def _stays_in_place(step: Step) -> bool:
    return step.before.size == step.after.size and same(step.before.mask, step.after.mask)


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
