"""Ids that come out of a pipeline though the data never had them there."""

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

_MOST_NEW_IDS = 4  # a change of both ids, a fill, and an id for erased pixels
_ROUNDING_BIAS = 0.02  # of the second class's area


class InventedLabelsCheck(Check):
    name = "invented-labels"
    input_kinds = (InputKind.DATA, InputKind.BLOBS)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self.unmeasured_reason = NO_IDS
        self._blended = StepScores()
        self._renamed = StepScores()
        self._new_ids: dict[str | None, set[float]] = defaultdict(set)
        self._all_ids: set[float] = set()
        self._merged = StepScores()
        self._fractions = StepScores()
        self._rounded = StepScores()
        self._probes = 0
        self._data_has_classes = False
        self._data_keeps_classes = False

    def observe(self, draw: Draw) -> None:
        if not draw.stats.classes:
            return
        if draw.kind is InputKind.DATA:
            if not draw.trace.failure:
                self._see_data(draw)
            return
        if draw.stats.classes == (0,):  # its probe's 1 is made up, where the other masks may have 255
            self.mark_unmeasured(draw, "A mask holds only the id 0.")
            return
        ids = draw.probes.class_pair
        if draw.trace.failure or (found := _last_ids(draw)) is None:
            planes = "The mask comes out as planes, in which fractions may be meant."
            self.mark_unmeasured(draw, PROBE_FAILED if draw.trace.failure else planes)
            return
        self._probes += 1
        values = set(value_counts(found))
        self._all_ids |= values
        if is_blended := _is_blended(found, ids):
            step = draw.blame(lambda sample: _tell(sample, lambda mask: _is_blended(mask, ids)))
            assert step is not None
            self._blended.add(len(values), draw, step, ids)
        elif len(values - {draw.last.ignore, *COMMON_IGNORE_IDS[1:]}) == 1:
            step = draw.blame(lambda sample: _tell(sample, lambda mask: len(value_counts(mask)) == 1))
            if step is not None:
                self._merged.add(0, draw, step, (ids, *values))
        if len(self._all_ids) > _MOST_NEW_IDS and not values >= set(ids):
            self._see_renaming(draw)
        if is_blended or not _may_hide_blending(draw) or (ids[1] - ids[0] == 1 and self._see_distant(draw)):
            self.mark_measured(draw)
        else:
            self.mark_unmeasured(
                draw, "The mask ends as two neighbouring ids, so rounding would hide interpolation."
            )

    def _see_distant(self, near: Draw) -> bool:
        """Repeats a draw with ids that lie far apart. Tells whether interpolation would have shown."""
        trace = self.adapter.probe(near.probes.distant_ids(near.source, near.probe_params), near.seed)
        draw = Draw(InputKind.BLOBS, near.probes, near.seed, trace, near.probe_params, near.data_draw)
        if trace.failure or (found := _last_ids(draw)) is None:
            return False
        if not _is_blended(found, DISTANT_IDS):
            return not _may_hide_blending(draw)
        step = draw.blame(lambda sample: _tell(sample, lambda mask: _is_blended(mask, DISTANT_IDS)))
        rounded = _last_ids(near)
        if step is None or rounded is None or rounded.shape != found.shape:
            return False
        true_area = found[found <= DISTANT_IDS[1]].sum(dtype=float) / DISTANT_IDS[1]
        change = np.count_nonzero(rounded == near.probes.class_pair[1]) / true_area - 1
        self._rounded.add(abs(change), draw, step, (near.probes.class_pair, change))
        return True

    def _see_data(self, draw: Draw) -> None:
        # Scaling a mask by its own largest id turns a probe's two ids into 0 and 1, which looks meant.
        if draw.inspect_steps and _tell(draw.last, _has_fractions):
            step = draw.blame(lambda sample: _tell(sample, _has_fractions))
            if step is not None and not step.mixes:
                self._fractions.add(0, draw, step)
        if not self._data_keeps_classes and (mask := class_id_mask(draw.last)) is not None:
            present = set(draw.stats.counts)
            voids = present - set(draw.stats.classes)
            self._data_has_classes |= len(present - voids) > 1
            left = len(value_counts(mask))
            self._data_keeps_classes = left > 1 + len(voids) or (
                left > 1 and self._parts_classes(draw, voids)
            )

    def _parts_classes(self, draw: Draw, voids: set[int]) -> bool:
        """Whether two ids still come out with no ignored one put in: `ToTensor` makes a 1 of 255."""
        sample = draw.stats.sample
        assert sample.mask is not None
        ids = as_array(sample.mask).copy()
        ids[np.isin(ids, list(voids))] = draw.stats.classes[0]
        trace = self.adapter.probe(sample._replace_unchecked(mask=torch.from_numpy(ids)), draw.seed)
        return not trace.failure and bool(_tell(trace.last, lambda mask: len(value_counts(mask)) > 1))

    def _see_renaming(self, draw: Draw) -> None:
        for step in draw.steps:
            before, after = class_id_mask(step.before), class_id_mask(step.after)
            if (
                before is not None
                and after is not None
                and (new := set(value_counts(after)) - set(value_counts(before)))
            ):
                self._new_ids[step.name] |= new
                self._renamed.add(len(new), draw, step)
                return

    def findings(self) -> Iterator[Finding]:
        for case, _ in self._blended:
            yield self._blend(case)
        for case, _ in () if any(self._blended) else self._fractions:
            mask = class_id_mask(case.step.after)
            assert mask is not None
            message = f"The mask is scaled: its ids become fractions, such as {mask[mask % 1 > 0][0]:.3g}."
            yield self.finding("error", case, message, case.before_after(mask % 1 > 0), "scaled")
        for case, _ in self._renamed:
            if (
                case.step.name not in self._blended
                and len(new := self._new_ids[case.step.name]) > _MOST_NEW_IDS
            ):
                message = f"A probe's two ids become {len(new)} others or more: the mask is recoloured."
                yield self.finding("error", case, message, case.before_after(), "scaled")
        for case, sizes in self._merged:
            if len(sizes) == self._probes and self._data_has_classes and not self._data_keeps_classes:
                (first, last), left, *_ = case.detail
                message = f"Every class becomes {left:g}: in each draw, ids {first} and {last} end as one."
                yield self.finding("error", case, message, case.before_after(), "scaled")
        for case, _ in () if any(self._blended) else self._rounded:
            yield self._rounding(case)

    def _rounding(self, case: WorstCase) -> Finding:
        (first, last), change = case.detail
        is_biased = case.size > _ROUNDING_BIAS
        harm = (
            f"but the area of id {last} {'grows' if change > 0 else 'shrinks'} by up to {percent(case.size)} "
            "on a probe"
            if is_biased
            else "but it would be with a third class"
        )
        message = (
            f"The mask is interpolated, then cast to whole ids. No id is invented between {first} and "
            f"{last}, {harm}."
        )
        return self.finding("warning" if is_biased else "note", case, message, case.before_after(), "blended")

    def _blend(self, case: WorstCase) -> Finding:
        mask = class_id_mask(case.step.after)
        assert mask is not None
        values, invented = list(value_counts(mask)), ~np.isin(mask, case.detail)
        first, last = case.detail
        if len(values) == 2 or invented.mean() > 0.97:
            message = (
                f"The mask is scaled: ids {first} and {last} become {min(values):.3g} and {max(values):.3g}."
            )
            return self.finding("error", case, message, case.before_after(invented), "scaled")
        message = (
            f"The mask is interpolated: ids {first} and {last} become {len(values)} different values, and "
            f"{percent(invented.mean())} of a probe's pixels are neither."
        )
        return self.finding("error", case, message, case.before_after(invented), "blended")


def _tell(sample: Sample, question: Callable[[Array], bool]) -> bool | None:
    mask = class_id_mask(sample)
    return None if mask is None else question(mask)


def _last_ids(draw: Draw) -> Array | None:
    """A mask that ends as planes is judged by what it was before."""
    results = (
        [draw.last] if class_id_mask(draw.last) is not None else [each.after for each in draw.steps][::-1]
    )
    return next((each for each in map(class_id_mask, results) if each is not None), None)


def _may_hide_blending(draw: Draw) -> bool:
    """Whether a step moved the mask and gave ids with no whole number between them."""

    def are_neighbours(sample: Sample, mask: Array | None) -> bool:
        ids = set() if mask is None else set(value_counts(mask)) - {sample.ignore}
        low = min(ids - set(COMMON_IGNORE_IDS), default=0)
        return ids - set(COMMON_IGNORE_IDS) == {low, low + 1}

    def moves(step: StepRecord) -> bool:
        before, after = class_id_mask(step.before), class_id_mask(step.after)
        if before is None or after is None or before.shape != after.shape:
            return True
        return not np.array_equal(np.diff(before) != 0, np.diff(after) != 0)

    if not are_neighbours(draw.last, _last_ids(draw)):
        return False
    return any(are_neighbours(step.after, class_id_mask(step.after)) and moves(step) for step in draw.steps)


def _has_fractions(mask: Array) -> bool:
    return mask.dtype.kind == "f" and bool((mask[subsample_slices(mask.shape)] % 1 > 0).any())


def _is_blended(mask: Array, ids: tuple[int, int]) -> bool:
    """Whether a mask of two ids now holds fractions, many values, or a third id along their borders."""
    new = [value for value in value_counts(mask) if value not in ids]
    # Even errors in the last digits count, since `long()` rounds them down.
    if len(new) > _MOST_NEW_IDS or any(not float(value).is_integer() for value in new):
        return True
    between = (mask > ids[0]) & (mask < ids[1])
    if not (count := np.count_nonzero(between)):
        return False
    low, high = mask == ids[0], mask == ids[1]
    flanked = np.zeros_like(between)
    for axis in range(mask.ndim):
        for reach in (1, 2, 4):
            for one, other in ((low, high), (high, low)):
                flanked |= np.roll(one, reach, axis) & np.roll(other, -reach, axis)
    return bool(count >= 8 and np.count_nonzero(flanked & between) > 0.7 * count)
