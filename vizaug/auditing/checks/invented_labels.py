"""Finds masks that are interpolated or scaled, from what happens to a probe with two class ids.

Consecutive ids hide interpolation, so they are also tried as 0 and 100. A fixed remapping to other whole ids
is taken as meant.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import torch

from vizaug.auditing.adapters.base import Adapter, StepRecord
from vizaug.auditing.checks.base import NO_IDS, PROBE_FAILED, Check, StepScores, WorstCase
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Finding
from vizaug.auditing.probes import DISTANT_IDS
from vizaug.auditing.sample_stats import (
    COMMON_IGNORE_IDS,
    Array,
    as_array,
    class_id_mask,
    subsample_slices,
    value_counts,
)
from vizaug.core.sample import Sample
from vizaug.core.text import percent

_MAX_NEW_IDS = 4  # a correct pipeline may remap both ids, pad with a third and erase with a fourth
_MAX_AREA_CHANGE = 0.02  # from which rounding an interpolated mask is a warning, not a note
_CONSECUTIVE = "The mask ends as two neighbouring ids, so rounding would hide interpolation."


class InventedLabelsCheck(Check):
    name = "invented-labels"
    input_kinds = (InputKind.DATA, InputKind.BLOBS)
    unmeasured_reason = NO_IDS

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._blended = StepScores()
        self._remapped = StepScores()
        self._new_ids: dict[str | None, set[float]] = defaultdict(set)
        self._all_ids: set[float] = set()
        self._merged = StepScores()
        self._fractions = StepScores()
        self._rounded = StepScores()
        self._probe_draws = 0
        self._data_has_classes = False
        self._data_keeps_classes = False

    def observe(self, draw: Draw) -> None:
        if not draw.stats.classes:
            return
        if draw.kind is InputKind.DATA:
            if not draw.trace.failure:
                self._observe_data(draw)
            return
        if draw.stats.classes == (0,):  # the probe's second id would be a guess: other masks may use 255
            self.mark_unmeasured(draw, "A mask holds only the id 0.")
            return
        ids = draw.probes.class_pair
        if draw.trace.failure or (output_ids := _last_ids(draw)) is None:
            planes = "The mask comes out as planes, in which fractions may be meant."
            self.mark_unmeasured(draw, PROBE_FAILED if draw.trace.failure else planes)
            return
        self._probe_draws += 1
        values = set(value_counts(output_ids))
        self._all_ids |= values
        if is_blended := _is_blended(output_ids, ids):
            step = draw.blame(lambda sample: _test_mask(sample, lambda mask: _is_blended(mask, ids)))
            assert step is not None
            self._blended.add(len(values), draw, step, ids)
        elif len(values - {draw.last.ignore, *COMMON_IGNORE_IDS[1:]}) == 1:
            step = draw.blame(lambda sample: _test_mask(sample, lambda mask: len(value_counts(mask)) == 1))
            if step is not None:
                self._merged.add(0, draw, step, (ids, *values))
        if len(self._all_ids) > _MAX_NEW_IDS and not values >= set(ids):
            self._observe_remapping(draw)
        is_measured = is_blended or not _may_hide_blending(draw)
        if is_measured or (ids[1] - ids[0] == 1 and self._observe_distant_ids(draw)):
            self.mark_measured(draw)
        else:
            self.mark_unmeasured(draw, _CONSECUTIVE)

    def _observe_distant_ids(self, original: Draw) -> bool:
        """Repeats a draw with ids far apart. Returns whether interpolation would have shown."""
        probe = original.probes.distant_ids(original.source, original.probe_params)
        trace = self.adapter.probe(probe, original.seed)
        draw = original.repeat(InputKind.BLOBS, trace, original.probe_params)
        if trace.failure or (output_ids := _last_ids(draw)) is None:
            return False
        if not _is_blended(output_ids, DISTANT_IDS):
            return not _may_hide_blending(draw)
        step = draw.blame(lambda sample: _test_mask(sample, lambda mask: _is_blended(mask, DISTANT_IDS)))
        rounded = _last_ids(original)
        if step is None or rounded is None or rounded.shape != output_ids.shape:
            return False
        true_area = output_ids[output_ids <= DISTANT_IDS[1]].sum(dtype=float) / DISTANT_IDS[1]
        change = np.count_nonzero(rounded == original.probes.class_pair[1]) / true_area - 1
        self._rounded.add(abs(change), draw, step, (original.probes.class_pair, change))
        return True

    def _observe_data(self, draw: Draw) -> None:
        # Dividing by the largest id gives 0 and 1 on a probe, which looks meant, so check the data too.
        if draw.inspect_steps and _test_mask(draw.last, _has_fractions):
            step = draw.blame(lambda sample: _test_mask(sample, _has_fractions))
            if step is not None and not step.mixes:
                self._fractions.add(0, draw, step)
        if not self._data_keeps_classes and (mask := class_id_mask(draw.last)) is not None:
            present = set(draw.stats.counts)
            ignore_ids = present - set(draw.stats.classes)
            self._data_has_classes |= len(present - ignore_ids) > 1
            remaining = len(value_counts(mask))
            self._data_keeps_classes = remaining > 1 + len(ignore_ids) or (
                remaining > 1 and self._keeps_classes_apart(draw, ignore_ids)
            )

    def _keeps_classes_apart(self, draw: Draw, ignore_ids: set[int]) -> bool:
        """Whether two ids come out of a mask without ignore ids, since `ToTensor` turns 255 into 1."""
        sample = draw.stats.sample
        assert sample.mask is not None
        ids = as_array(sample.mask).copy()
        ids[np.isin(ids, list(ignore_ids))] = draw.stats.classes[0]
        trace = self.adapter.probe(sample._replace_unchecked(mask=torch.from_numpy(ids)), draw.seed)
        return not trace.failure and bool(_test_mask(trace.last, lambda mask: len(value_counts(mask)) > 1))

    def _observe_remapping(self, draw: Draw) -> None:
        for step in draw.steps:
            before, after = class_id_mask(step.before), class_id_mask(step.after)
            if before is None or after is None:
                continue
            if new := set(value_counts(after)) - set(value_counts(before)):
                self._new_ids[step.name] |= new
                self._remapped.add(len(new), draw, step)
                return

    def findings(self) -> Iterator[Finding]:
        for case, _ in self._blended:
            yield self._blending_finding(case)
        for case, _ in () if any(self._blended) else self._fractions:
            mask = class_id_mask(case.step.after)
            assert mask is not None
            message = f"The mask is scaled: its ids become fractions, such as {mask[mask % 1 > 0][0]:.3g}."
            yield self.make_finding("error", case, message, "scaled", case.before_after(mask % 1 > 0))
        for case, _ in self._remapped:
            new = self._new_ids[case.step.name]
            if case.step.name not in self._blended and len(new) > _MAX_NEW_IDS:
                message = f"A probe's two ids become {len(new)} others or more: the mask is recoloured."
                yield self.make_finding("error", case, message, "scaled")
        for case, scores in self._merged:
            if len(scores) == self._probe_draws and self._data_has_classes and not self._data_keeps_classes:
                (first, last), remaining, *_ = case.detail
                message = (
                    f"Every class becomes {remaining:g}: in each draw, ids {first} and {last} end as one."
                )
                yield self.make_finding("error", case, message, "scaled")
        for case, _ in () if any(self._blended) else self._rounded:
            yield self._rounding_finding(case)

    def _rounding_finding(self, case: WorstCase) -> Finding:
        (first, last), change = case.detail
        is_biased = case.score > _MAX_AREA_CHANGE
        size = f"{'grows' if change > 0 else 'shrinks'} by up to {percent(case.score)} on a probe"
        harm = f"but the area of id {last} {size}" if is_biased else "but it would be with a third class"
        message = (
            f"The mask is interpolated, then cast to whole ids. No id is invented between {first} and "
            f"{last}, {harm}."
        )
        return self.make_finding("warning" if is_biased else "note", case, message, "blended")

    def _blending_finding(self, case: WorstCase) -> Finding:
        mask = class_id_mask(case.step.after)
        assert mask is not None
        values, invented = list(value_counts(mask)), ~np.isin(mask, case.detail)
        first, last = case.detail
        if len(values) == 2 or invented.mean() > 0.97:
            message = (
                f"The mask is scaled: ids {first} and {last} become {min(values):.3g} and {max(values):.3g}."
            )
            return self.make_finding("error", case, message, "scaled", case.before_after(invented))
        message = (
            f"The mask is interpolated: ids {first} and {last} become {len(values)} different values, and "
            f"{percent(invented.mean())} of a probe's pixels are neither."
        )
        return self.make_finding("error", case, message, "blended", case.before_after(invented))


def _test_mask(sample: Sample, predicate: Callable[[Array], bool]) -> bool | None:
    mask = class_id_mask(sample)
    return None if mask is None else predicate(mask)


def _last_ids(draw: Draw) -> Array | None:
    """The output's ids or, if it is one-hot, those of the last step that had ids."""
    if (ids := class_id_mask(draw.last)) is not None:
        return ids
    masks = (class_id_mask(step.after) for step in reversed(draw.steps))
    return next((mask for mask in masks if mask is not None), None)


def _may_hide_blending(draw: Draw) -> bool:
    """Whether a step moved the mask and gave ids with no whole number between them."""

    def are_consecutive(sample: Sample, mask: Array | None) -> bool:
        ids = set() if mask is None else set(value_counts(mask)) - {sample.ignore}
        low = min(ids - set(COMMON_IGNORE_IDS), default=0)
        return ids - set(COMMON_IGNORE_IDS) == {low, low + 1}

    def moves(step: StepRecord) -> bool:
        before, after = class_id_mask(step.before), class_id_mask(step.after)
        if before is None or after is None or before.shape != after.shape:
            return True
        return not np.array_equal(np.diff(before) != 0, np.diff(after) != 0)

    if not are_consecutive(draw.last, _last_ids(draw)):
        return False
    return any(are_consecutive(step.after, class_id_mask(step.after)) and moves(step) for step in draw.steps)


def _has_fractions(mask: Array) -> bool:
    return mask.dtype.kind == "f" and bool((mask[subsample_slices(mask.shape)] % 1 > 0).any())


def _is_blended(mask: Array, ids: tuple[int, int]) -> bool:
    """Whether a mask of two ids now holds fractions, many values, or a third id along their borders."""
    new = [value for value in value_counts(mask) if value not in ids]
    # Even errors in the last digits count, since `long()` rounds them down.
    if len(new) > _MAX_NEW_IDS or any(not float(value).is_integer() for value in new):
        return True
    between = (mask > ids[0]) & (mask < ids[1])
    if not (count := np.count_nonzero(between)):
        return False
    low, high = mask == ids[0], mask == ids[1]
    flanked = np.zeros_like(between)
    for axis in range(mask.ndim):
        for distance in (1, 2, 4):
            for one, other in ((low, high), (high, low)):
                flanked |= np.roll(one, distance, axis) & np.roll(other, -distance, axis)
    return bool(count >= 8 and np.count_nonzero(flanked & between) > 0.7 * count)
