"""Padding that is labelled as a class."""

from collections.abc import Iterator

import numpy as np

from vizaug.auditing.adapters.base import Adapter, StepRecord
from vizaug.auditing.checks.base import NO_IDS, Check, StepScores, WorstCase, for_display
from vizaug.auditing.draws import Draw, InputKind, tensors_equal
from vizaug.auditing.findings import Evidence, Finding, Severity
from vizaug.auditing.sample_stats import (
    COMMON_IGNORE_IDS,
    Array,
    SampleStats,
    as_array,
    class_id_mask,
    value_counts,
)
from vizaug.core.sample import Sample
from vizaug.core.tensors import can_hold_id
from vizaug.core.text import percent

_SOME_PADDING = 0.005
_MUCH_PADDING = 0.05


class FillAsClassCheck(Check):
    name = "fill-as-class"
    input_kinds = (InputKind.SINGLE_CLASS,)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self.unmeasured_reason = NO_IDS
        self._filled = StepScores()
        self._most: dict[frozenset[str], float] = {}
        self._first: Draw | None = None

    def observe(self, draw: Draw) -> None:
        """Padding of the probe's own class cannot show, so each draw comes twice, with two classes."""
        first, self._first = self._first, draw
        if first is not None and first.data_draw is draw.data_draw:
            if first.trace.failure or draw.trace.failure:
                self.mark_unmeasured(draw, "The pipeline does not run on a mask of a single class.")
            elif tensors_equal(first.last.mask, draw.last.mask):
                self.mark_unmeasured(
                    draw, "The pipeline gives two classes the same id, so padding may not show."
                )
            else:
                self.mark_measured(draw)
        if not draw.trace.failure:
            self._see_padding(draw)

    def _see_padding(self, draw: Draw) -> None:
        if (result := _strangers(draw.last, draw.probe_params, draw.stats)) is None:
            return
        if (ran := draw.trace.ran) is not None:  # the same steps have done worse, and tracing them is slow
            if result[1] <= self._most.get(ran, 0):
                return
            self._most[ran] = result[1]
        steps = [step for step in draw.steps if not tensors_equal(step.before.mask, step.after.mask)]
        earlier = 0.0
        for step in steps:
            found = _strangers(step.after, draw.probe_params, draw.stats)
            # A later step that only enlarges or turns the padding did not make it.
            if found is not None and (
                not earlier or step.name in self._filled or _pads(step, found, earlier)
            ):
                self._filled.add(
                    min(found[1], result[1]), draw, step, (found[0], draw.stats, draw.probe_params)
                )
            earlier = 0.0 if found is None else found[1]

    def findings(self) -> Iterator[Finding]:
        for case, _ in self._filled:
            if case.size < _SOME_PADDING:
                continue
            fill, stats, _ = case.detail
            is_class = fill in stats.classes or fill == 0
            what = (
                stats.class_name(fill)
                if is_class
                else f"{fill:g}, which is no class and not known as ignored"
            )
            severity: Severity = "error" if _is_wrong(case) else "warning"
            share = f"{percent(case.size)} of the mask"
            if self.measured_draws > 1:
                share = f"in {self.measured_draws} draws of a probe up to {share}"
            message = f"Padding shows nothing, but {share} is labelled as {what}."
            yield self.finding(severity, case, message, _evidence(case), void=_void_for(stats))


def _is_wrong(case: WorstCase) -> bool:
    """The background may be meant, and so may an id of the user's own that their loss ignores."""
    fill, stats, _ = case.detail
    if fill == 0 or fill == max(stats.counts, key=stats.counts.__getitem__):
        return False
    if fill in stats.classes:
        return case.size >= _MUCH_PADDING
    # The image's grey has leaked into the mask.
    after = case.step.after
    padding = as_array(after.image)[:, _ids_of(after) == fill]
    return bool(padding.size and (np.median(padding, axis=1) == fill).any())


def _pads(step: StepRecord, found: tuple[float, float], earlier: float) -> bool:
    return step.before.size == step.after.size and found[1] > 1.5 * earlier + 0.05


def _ids_of(sample: Sample) -> Array | None:
    """Its ids; of planes, the class of the strongest, and -1 where none is set."""
    if sample.mask is None or (ids := class_id_mask(sample)) is not None:
        return None if sample.mask is None else ids
    planes = sample.mask.float().numpy()
    names = np.array(sample.planes or range(len(planes)))
    return np.where(planes.max(0) > 0, names[planes.argmax(0)], -1)


def _strangers(sample: Sample, class_id: int, stats: SampleStats) -> tuple[float, float] | None:
    """The commonest id that is neither the probe's nor ignored, and its share."""
    if (ids := _ids_of(sample)) is None:
        return None
    counts = value_counts(ids.round() if ids.dtype.kind == "f" else ids)
    if class_id not in counts:  # its ids were changed on purpose, and then the middle tells to what
        class_id = ids[tuple(side // 2 for side in ids.shape)].round().item()
    voids = {sample.ignore, *COMMON_IGNORE_IDS} - set(stats.classes) | {stats.sample.ignore}
    others = {value: count for value, count in counts.items() if value != class_id and value not in voids}
    if not others:
        return None
    fill = max(others, key=others.__getitem__)
    # Interpolation leaves a thin rim of ids between the probe's and the fill.
    is_rim = len(others) > 2 and others[fill] < 0.5 * sum(others.values())
    return None if is_rim else (fill, others[fill] / ids.size)


def _evidence(case: WorstCase) -> tuple[Evidence, ...]:
    before, after = case.before_after(_ids_of(case.step.after) == case.detail[0], masks=False)
    return before, Evidence(f"{after.title}: the padding", for_display(after.sample), after.marked)


def _void_for(stats: SampleStats) -> int:
    """An id that padding could take."""
    mask, ignore = stats.sample.mask, stats.sample.ignore
    assert mask is not None
    free = (each for each in (255, -1, 254) if each not in stats.classes and can_hold_id(mask.dtype, each))
    return next(free, 255) if ignore is None else ignore
