"""Finds padding that is labelled as a class: any other id that appears in a mask of a single class.

The sample's ignore id passes, as do `COMMON_IGNORE_IDS` unless they are classes.
"""

from collections.abc import Iterator

import numpy as np

from vizaug.auditing.adapters.base import Adapter
from vizaug.auditing.checks.base import NO_IDS, Check, StepScores, WorstCase
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Evidence, Finding, Severity
from vizaug.auditing.sample_stats import (
    COMMON_IGNORE_IDS,
    Array,
    SampleStats,
    as_array,
    class_id_mask,
    tensors_equal,
    value_counts,
)
from vizaug.auditing.value_stats import for_display
from vizaug.core.sample import Sample
from vizaug.core.tensors import can_hold_id
from vizaug.core.text import percent

_WARNING_SHARE = 0.005  # of the mask
_ERROR_SHARE = 0.05  # if the class is neither 0 nor the most common one
_MERGED = "The pipeline gives two classes the same id, so padding may not show."
_UNKNOWN_ID = "which is no class and not known as ignored"


class FillAsClassCheck(Check):
    name = "fill-as-class"
    input_kinds = (InputKind.SINGLE_CLASS,)
    unmeasured_reason = NO_IDS

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._filled = StepScores()
        self._largest_share: dict[frozenset[str], float] = {}
        self._previous_draw: Draw | None = None

    def observe(self, draw: Draw) -> None:
        """Padding with the probe's class cannot show, so each draw arrives twice, with two classes."""
        previous, self._previous_draw = self._previous_draw, draw
        if previous is not None and previous.data_draw is draw.data_draw:
            if previous.trace.failure or draw.trace.failure:
                self.mark_unmeasured(draw, "The pipeline does not run on a mask of a single class.")
            elif tensors_equal(previous.last.mask, draw.last.mask):
                self.mark_unmeasured(draw, _MERGED)
            else:
                self.mark_measured(draw)
        if not draw.trace.failure:
            self._observe_padding(draw)

    def _observe_padding(self, draw: Draw) -> None:
        if (result := _find_padding(draw.last, draw.probe_params, draw.stats)) is None:
            return
        # skip the slow tracing if these steps have padded more before
        if (ran := draw.trace.ran) is not None:
            if result[1] <= self._largest_share.get(ran, 0):
                return
            self._largest_share[ran] = result[1]
        steps = [step for step in draw.steps if not step.keeps_mask]
        earlier = 0.0
        for step in steps:
            padding = _find_padding(step.after, draw.probe_params, draw.stats)
            # A later step that only enlarges or turns the padding did not make it.
            if padding is not None:
                fill, share = padding
                adds_padding = step.before.size == step.after.size and share > 1.5 * earlier + 0.05
                if not earlier or step.name in self._filled or adds_padding:
                    self._filled.add(min(share, result[1]), draw, step, (fill, draw.stats))
            earlier = 0.0 if padding is None else padding[1]

    def findings(self) -> Iterator[Finding]:
        for case, _ in self._filled:
            if case.score < _WARNING_SHARE:
                continue
            fill, stats = case.detail
            is_class = fill in stats.classes or fill == 0
            label = stats.class_name(fill) if is_class else f"{fill:g}, {_UNKNOWN_ID}"
            severity: Severity = "error" if _is_error(case) else "warning"
            share = f"{percent(case.score)} of the mask"
            if self.measured_draws > 1:
                share = f"in {self.measured_draws} draws of a probe up to {share}"
            message = f"Padding shows nothing, but {share} is labelled as {label}."
            yield self.make_finding(
                severity, case, message, evidence=_evidence(case), void=_suggest_ignore_id(stats)
            )


def _is_error(case: WorstCase) -> bool:
    """Padding with the background may be meant, and so may an id that the user's loss ignores."""
    fill, stats = case.detail
    if fill == 0 or fill == max(stats.counts, key=stats.counts.__getitem__):
        return False
    if fill in stats.classes:
        return case.score >= _ERROR_SHARE
    # An error if the image's fill value was used for the mask too.
    after = case.step.after
    values = as_array(after.image)[:, _class_ids(after) == fill]
    return bool(values.size and (np.median(values, axis=1) == fill).any())


def _class_ids(sample: Sample) -> Array | None:
    """The mask as ids. One-hot planes give the class of the highest, and -1 where none is set."""
    if sample.mask is None or (ids := class_id_mask(sample)) is not None:
        return None if sample.mask is None else ids
    planes = sample.mask.float().numpy()
    names = np.array(sample.planes or range(len(planes)))
    return np.where(planes.max(0) > 0, names[planes.argmax(0)], -1)


def _find_padding(sample: Sample, class_id: int, stats: SampleStats) -> tuple[float, float] | None:
    """The most common id that is neither the probe's class nor ignored, and its share of the mask."""
    if (ids := _class_ids(sample)) is None:
        return None
    counts = value_counts(ids.round() if ids.dtype.kind == "f" else ids)
    if class_id not in counts:  # the ids were remapped, so take the new id from the centre
        class_id = ids[tuple(side // 2 for side in ids.shape)].round().item()
    ignore_ids = {sample.ignore, *COMMON_IGNORE_IDS} - set(stats.classes) | {stats.sample.ignore}
    others = {id_: count for id_, count in counts.items() if id_ != class_id and id_ not in ignore_ids}
    if not others:
        return None
    fill = max(others, key=others.__getitem__)
    # Interpolation leaves a thin rim of ids between the probe's and the fill.
    is_rim = len(others) > 2 and others[fill] < 0.5 * sum(others.values())
    return None if is_rim else (fill, others[fill] / ids.size)


def _evidence(case: WorstCase) -> tuple[Evidence, ...]:
    before, after = case.before_after(_class_ids(case.step.after) == case.detail[0], masks=False)
    return before, Evidence(f"{after.title}: the padding", for_display(after.sample), after.marked)


def _suggest_ignore_id(stats: SampleStats) -> int:
    mask, ignore = stats.sample.mask, stats.sample.ignore
    assert mask is not None
    free = (id_ for id_ in (255, -1, 254) if id_ not in stats.classes and can_hold_id(mask.dtype, id_))
    return next(free, 255) if ignore is None else ignore
