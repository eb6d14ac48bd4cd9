"""Whether the mask lies on the image."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from vizaug.auditing.adapters.base import Adapter, Step, Trace
from vizaug.auditing.alignment import APART, Alignment, alignment, far_offset, overlap
from vizaug.auditing.checks.base import NO_MASK, Case, Check, Tally, of_draws
from vizaug.auditing.draws import Draw, Kind, same
from vizaug.auditing.facts import Array
from vizaug.auditing.findings import Finding
from vizaug.core.sample import Sample
from vizaug.core.wording import percent

_NOTICED = 0.31  # px; the best nearest-neighbour rule is off by 0.25 at an exact halving
_WRONG = 0.9
_GROWTH = 0.15
_SURE = 0.75  # the edges of a few blobs can agree by over a half by luck
_SMALL = 96**2
_PURE_SHIFT = 0.9
_WAYS = (("behind", "in front of"), ("above", "below"), ("left of", "right of"))


class _Measures:
    """One draw of the blobs, by their edges and, where those leave doubt, by their areas in a second run."""

    def __init__(self, adapter: Adapter, draw: Draw) -> None:
        self._adapter, self._draw = adapter, draw
        self.ids = draw.probes.two_ids if draw.facts.classes else None
        self._edges: list[tuple[Sample, Alignment | None]] = []

    def edges(self, sample: Sample) -> Alignment | None:
        """Measured once for each result, and not again after a step whose gate stayed shut."""
        for other, found in self._edges:
            if other is sample or (other.mask is sample.mask and same(other.image, sample.image)):
                return found
        self._edges.append((sample, found := alignment(sample, self.ids)))
        return found

    @cached_property
    def _inverse(self) -> Trace:
        return self._adapter.probe(self._draw.probes.inverse(self._draw.design), self._draw.seed)

    def _areas(self, sample: Sample) -> float | None:
        if sample is self._draw.last:
            return overlap(sample, self._inverse.last, self.ids)
        pairs = zip(self._draw.steps, self._inverse.steps, strict=False)
        twin = next((twin.after for step, twin in pairs if step.after is sample), None)
        return None if twin is None else overlap(sample, twin, self.ids)

    def is_apart(self, sample: Sample) -> bool | None:
        """None if too little of the pattern is left to tell."""
        edges = self.edges(sample)
        if edges is not None and (edges.is_far or edges.agreement > _SURE):
            return edges.is_far
        by_edges, areas = edges and edges.is_apart, self._areas(sample)
        if areas is not None and not APART <= areas <= _SURE:
            return areas < APART
        # Blur leaves so few edges in a small picture that they can disagree by luck.
        is_chancy = areas is not None or math.prod(sorted(sample.size)[-2:]) < _SMALL
        return None if by_edges and is_chancy else by_edges

    def is_bent(self, sample: Sample) -> bool | None:
        """Whether one of the two alone went through a mild warp. None if the pattern does not tell."""
        edges = self.edges(sample)
        if edges is None or math.prod(sorted(sample.size)[-2:]) < _SMALL:
            return None
        if not edges.is_bent:
            return False if edges.fit > _PURE_SHIFT else None
        areas = self._areas(sample)
        return None if areas is None else areas < _SURE

    def is_readable(self, sample: Sample) -> bool:
        return sample is self._draw.source or self.edges(sample) is None or self.is_apart(sample) is not None

    def agreement(self, sample: Sample) -> float:
        edges, areas = self.edges(sample), self._areas(sample)
        return areas if areas is not None else edges.agreement if edges else 0.0


class Misaligned(Check):
    name = "misaligned"
    watches = (Kind.DATA, Kind.BLOBS)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self.why_not = NO_MASK
        self._apart = Tally()
        self._bent = Tally()
        self._unsteady: set[str | None] = set()
        self._shifted = Tally()
        self._offsets: dict[str | None, list[tuple[Array, Array]]] = defaultdict(list)
        self._draws = 0
        self._is_wary = False

    def see(self, draw: Draw) -> None:
        if draw.source.mask is None:
            return
        if draw.kind is Kind.DATA:
            if self.why_not == NO_MASK:
                self.why_not = "Too little of the probe's pattern is left in the output to compare."
            return
        if draw.trace.failure:
            return
        measures = _Measures(self.adapter, draw)
        result, is_apart = measures.edges(draw.last), measures.is_apart(draw.last)
        if is_apart is None:
            return
        self.has_measured = True
        self._draws += 1
        if is_apart:
            step = draw.culprit(measures.is_apart)
            # If the pattern was already past reading, this step has only made that look otherwise.
            if step is not None and not step.mixes and measures.is_readable(step.before):
                size = measures.agreement(draw.last)
                self._apart.add(-size, draw, step, (size, measures.ids))
            return
        if result is None:
            return
        if measures.is_bent(draw.last):
            self._see_bend(draw, measures)
        # From the first sign on, every draw counts, so that the bad ones are not picked out.
        self._is_wary |= result.parts is not None and bool(result.parts.max() > _NOTICED)
        if self._is_wary and result.offset is not None:
            earlier = 0.0
            for step in draw.steps:
                if (found := measures.edges(step.after)) is not None and found.parts is not None:
                    self._note_offset(draw, step, found, earlier)
                    earlier = float(np.linalg.norm(found.parts))

    def doubt(self) -> str | None:
        if any(True for _ in self._apart):
            return "The mask seemed off in one draw, which could be chance. Make more draws."
        return super().doubt()

    def _see_bend(self, draw: Draw, measures: _Measures) -> None:
        step = draw.culprit(measures.is_bent)
        if step is None or step.mixes:
            return
        # Noise and coarse pixels bend edges too, and a later step may make those look like the probe's.
        if step.before is draw.source or measures.is_bent(step.before) is False:
            self._bent.add(-measures.agreement(draw.last), draw, step)
            # The older nearest rule always moves the picture down and right, and has another fix than a warp.
            found = measures.edges(step.after)
            if found is None or found.offset is None or found.offset.max() > -_NOTICED:
                self._unsteady.add(step.name)

    def _note_offset(self, draw: Draw, step: Step, found: Alignment, earlier: float) -> None:
        assert found.offset is not None
        assert found.parts is not None
        grew = bool(np.linalg.norm(found.parts) > earlier + _GROWTH)
        if grew or not same(step.before.mask, step.after.mask):
            self._offsets[step.name].append((found.offset * grew, found.parts * grew))
            zoom = max(1.0, *np.divide(step.after.size[-2:], step.before.size[-2:]))
            self._shifted.add(float(found.parts.max() * grew), draw, step, (zoom, found.fit))

    def findings(self) -> Iterator[Finding]:
        for case, sizes in self._apart:
            # One draw alone could be a freak of erasing and noise.
            if len(sizes) >= min(2, self._draws):
                yield self._far(case, len(sizes))
        blamed = {case.step.name for case, _ in self._apart}
        for case, sizes in self._bent:
            if len(sizes) >= 2 and case.step.name not in blamed:
                blamed.add(case.step.name)
                message = (
                    "The mask is off by an amount that changes from place to place, "
                    f"{of_draws(len(sizes), self._draws)} of a probe. It then agrees with the image to "
                    f"{percent(-case.size)}, where a correct step gives over 90%."
                )
                fault = "apart" if case.step.name in self._unsteady else "shifted"
                yield self.finding("warning", case, message, case.pictures(), fault)
        for case, _ in sorted(self._shifted, key=lambda each: self.place(each[0].step.name)):
            if case.step.name not in blamed and (finding := self._near(case)):
                yield finding
                return  # later steps inherit the offset

    def _far(self, case: Case, count: int) -> Finding:
        agreement, ids = case.detail
        step = case.step
        if (offset := far_offset(step.after, ids)) is not None and offset.any():
            what = f"The mask lies {_worded(offset)} the image"
        elif same(step.before.mask, step.after.mask):
            what = "The image moves and the mask stays"
        elif same(step.before.image, step.after.image):
            what = "The mask moves and the image stays"
        else:
            what = "The image and the mask move differently"
        message = (
            f"{what}, {of_draws(count, self._draws)} of a probe. They then agree to "
            f"{percent(max(agreement, 0))}, where a correct step gives over 90%."
        )
        return self.finding("error", case, message, case.pictures(), "apart")

    def _near(self, case: Case) -> Finding | None:
        offsets, parts = (np.array(each) for each in zip(*self._offsets[case.step.name], strict=True))
        low, size, high = np.quantile(parts, (0.25, 0.5, 0.75), axis=0)
        # A shift by a random fraction leaves any nearest-neighbour mask off by up to half a pixel.
        is_steady = (high - low < 0.15) & (len(parts) >= min(4, self._draws))
        is_off = (low > _NOTICED) & (is_steady | (len(parts) >= 12) & (size > 0.42))
        if not is_off.any():
            return None
        one_way = np.abs(np.sign(offsets).mean(0)) > 0.75
        middle = np.median(offsets, axis=0) * one_way
        if (np.abs(middle) > _NOTICED)[is_off].all():
            message = f"The mask lies {_worded(middle * (np.abs(middle) > 0.2))} the image."
        else:
            message = f"The mask lies {size.max():.1f} px off the image, in a direction that varies."
        zoom, fit = case.detail
        is_far = (is_steady & (size > _WRONG * zoom)).any() and np.abs(middle).max() > _WRONG
        # Coarse pixels pull edges aside too, but by less than their own width.
        is_wrong = is_far and fit > _PURE_SHIFT
        fault = "apart" if is_wrong else "shifted"
        return self.finding("error" if is_wrong else "warning", case, message, case.pictures(), fault)


def _worded(offset: Array) -> str:
    ways = zip(offset[::-1].tolist(), _WAYS[::-1], strict=False)
    return " and ".join(f"{round(abs(size), 1):g} px {words[size > 0]}" for size, words in ways if size)
