"""Whether the mask lies on the image."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from vizaug.auditing.adapters.base import Adapter, RunRecord, StepRecord
from vizaug.auditing.alignment import (
    MISALIGNED_BELOW,
    EdgeAlignment,
    find_global_shift,
    measure_alignment,
    measure_overlap,
    moves_mask,
)
from vizaug.auditing.checks.base import (
    NO_MASK,
    PROBE_FAILED,
    Check,
    StepScores,
    WorstCase,
    describe_frequency,
)
from vizaug.auditing.draws import Draw, InputKind, tensors_equal
from vizaug.auditing.findings import Finding, Severity
from vizaug.auditing.motion import measure_motion
from vizaug.auditing.sample_stats import Array
from vizaug.core.sample import Sample
from vizaug.core.text import percent

_NOTICED = 0.31  # px; the best nearest-neighbour rule is off by 0.25 at an exact halving
_WRONG = 0.9
_GROWTH = 0.15
_MIN_MOTION = 0.1  # px; the smallest move of the image alone that can be measured
_SURE = 0.75  # the edges of a few blobs can agree by over a half by luck
_SMALL = 96**2
_SURE_BY_AREAS = 0.68  # where edges tell nothing; coarse pixels alone can bring few blobs down to 0.72
_TURNED = 0.6
_PURE_SHIFT = 0.9
_WAYS = (("behind", "in front of"), ("above", "below"), ("left of", "right of"))
_BOTH_MOVE = "the image and the mask move differently"
_UNREADABLE = "Too little of the probe's pattern is left in the output to compare."


class _AlignmentScores:
    """One draw of the blobs, by their edges and, where those leave doubt, by their areas in a second run."""

    def __init__(self, adapter: Adapter, draw: Draw) -> None:
        self._adapter, self._draw = adapter, draw
        self.ids = draw.probes.class_pair if draw.stats.classes else None
        self._edges: list[tuple[Sample, EdgeAlignment | None]] = []

    def edges(self, sample: Sample) -> EdgeAlignment | None:
        """Measured once for each result, and not again after a step whose gate stayed shut."""
        for other, found in self._edges:
            if other is sample or (other.mask is sample.mask and tensors_equal(other.image, sample.image)):
                return found
        self._edges.append((sample, found := measure_alignment(sample, self.ids)))
        return found

    @cached_property
    def _inverse(self) -> RunRecord:
        return self._adapter.probe(self._draw.probes.inverted_blobs(self._draw.probe_params), self._draw.seed)

    def _areas(self, sample: Sample) -> float | None:
        if sample is self._draw.last:
            return measure_overlap(sample, self._inverse.last, self.ids)
        pairs = zip(self._draw.steps, self._inverse.steps, strict=False)
        twin = next((twin.after for step, twin in pairs if step.after is sample), None)
        return None if twin is None else measure_overlap(sample, twin, self.ids)

    def is_misaligned(self, sample: Sample) -> bool | None:
        """None if too little of the pattern is left to tell."""
        edges = self.edges(sample)
        if edges is not None and (edges.is_far_shifted or edges.agreement > _SURE):
            return edges.is_far_shifted
        by_edges, areas = edges and edges.is_misaligned, self._areas(sample)
        if areas is not None and not MISALIGNED_BELOW <= areas <= _SURE:
            return areas < MISALIGNED_BELOW
        # Blur leaves so few edges in a small picture that they can disagree by luck.
        is_chancy = areas is not None or _is_small(sample)
        return None if by_edges and is_chancy else by_edges

    def is_warped(self, sample: Sample) -> bool | None:
        """Whether one of the two alone went through a mild warp. None if the pattern does not tell."""
        edges, is_small = self.edges(sample), _is_small(sample)
        if edges is not None and not edges.is_warped and edges.agreement > _SURE:
            return False if is_small or edges.fit > _PURE_SHIFT else None
        limit = _SURE if edges is not None and edges.is_warped and not is_small else _SURE_BY_AREAS
        areas = self._areas(sample)
        return None if areas is None else areas < limit

    def is_readable(self, sample: Sample) -> bool:
        return (
            sample is self._draw.source
            or self.edges(sample) is None
            or self.is_misaligned(sample) is not None
        )

    def agreement(self, sample: Sample) -> float:
        edges, areas = self.edges(sample), self._areas(sample)
        return areas if areas is not None else edges.agreement if edges else 0.0


class MisalignedMaskCheck(Check):
    name = "misaligned"
    input_kinds = (InputKind.BLOBS,)
    min_measured_share = 0.5

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self.unmeasured_reason = NO_MASK
        self._apart = StepScores()
        self._partings: dict[str | None, Counter[str]] = defaultdict(Counter)
        self._bent = StepScores()
        self._unsteady: set[str | None] = set()
        self._shifted = StepScores()
        self._offsets: dict[str | None, list[tuple[Array, Array]]] = defaultdict(list)
        self._is_wary = False
        self._image_moves = StepScores()  # px by which a step moved the image and not the mask
        self._filter_draws: Counter[str | None] = Counter()  # those in which a filter displaced its edges
        self._mask_movers: set[str | None] = set()

    def observe(self, draw: Draw) -> None:
        if draw.trace.failure:
            self.mark_unmeasured(draw, PROBE_FAILED)
            return
        measures = _AlignmentScores(self.adapter, draw)
        self._observe_motion(draw, measures.ids)
        result, is_misaligned = measures.edges(draw.last), measures.is_misaligned(draw.last)
        if is_misaligned:
            self._see_apart(draw, measures)
            return
        is_warped = measures.is_warped(draw.last)
        if not (self._see_bend(draw, measures) if is_warped else is_misaligned is False):
            self.mark_unmeasured(draw, _UNREADABLE)
            return
        self.mark_measured(draw)
        if result is None:
            return
        # From the first sign on, every draw counts, so that the bad ones are not picked out.
        self._is_wary |= result.local_offset is not None and bool(result.local_offset.max() > _NOTICED)
        if self._is_wary and result.offset is not None:
            earlier = 0.0
            for step in draw.steps:
                if (found := measures.edges(step.after)) is not None and found.local_offset is not None:
                    self._note_offset(draw, step, found, earlier)
                    earlier = float(np.linalg.norm(found.local_offset))

    def suspect_steps(self) -> Iterable[str | None]:
        moved = (case.step.name for case, _ in self._image_only_moves())
        return *self._apart.steps, *self._bent.steps, *moved

    def _observe_motion(self, draw: Draw, ids: tuple[int, int] | None) -> None:
        """Compares each step's image with its input, which shows moves too small to see against the mask."""
        changed = [step for step in draw.steps if not tensors_equal(step.before.image, step.after.image)]
        movers = {step.name for step in draw.steps if moves_mask(step.before, step.after, ids)}
        self._mask_movers |= movers
        if movers - {step.name for step in changed}:
            return  # a step that moves only the mask may make up for one that moves only the image
        for step in changed:
            if step.name in self._mask_movers or step.mixes:
                continue
            motion = measure_motion(step.before, step.after)
            if motion is None or motion.distance < _MIN_MOTION:
                continue
            if motion.is_pure:
                self._image_moves.add(motion.distance, draw, step)
            else:
                self._filter_draws[step.name] += 1

    def _image_only_moves(self) -> Iterator[tuple[WorstCase, Array]]:
        """The steps that move the image and never the mask. A blur may look like a move, but seldom."""
        for case, distances in self._image_moves:
            name = case.step.name
            if name not in self._mask_movers and len(distances) > self._filter_draws[name]:
                yield case, distances

    def _see_apart(self, draw: Draw, measures: _AlignmentScores) -> None:
        step = draw.blame(measures.is_misaligned)
        # If the pattern was already past reading, this step has only made that look otherwise.
        if step is None or step.mixes or not measures.is_readable(step.before):
            self.mark_unmeasured(draw, _UNREADABLE)
            return
        self.mark_measured(draw)
        self._apart.add(-measures.agreement(draw.last), draw, step, measures.ids)
        self._partings[step.name][_parting(step)] += 1

    def _see_bend(self, draw: Draw, measures: _AlignmentScores) -> bool:
        """Whether a step could be blamed for it."""
        step = draw.blame(measures.is_warped)
        # Noise and coarse pixels bend edges too, and a later step may make those look like the probe's.
        if step is None or step.mixes:
            return False
        if step.before is not draw.source and measures.is_warped(step.before) is not False:
            return False
        self._bent.add(-measures.agreement(draw.last), draw, step, measures.ids)
        self._partings[step.name][_parting(step)] += 1
        # The older nearest rule always moves the picture down and right, and has another fix than a warp.
        found = measures.edges(step.after)
        if found is None or found.offset is None or found.offset.max() > -_NOTICED:
            self._unsteady.add(step.name)
        return True

    def _note_offset(self, draw: Draw, step: StepRecord, found: EdgeAlignment, earlier: float) -> None:
        assert found.offset is not None
        assert found.local_offset is not None
        grew = bool(np.linalg.norm(found.local_offset) > earlier + _GROWTH)
        if grew or not tensors_equal(step.before.mask, step.after.mask):
            self._offsets[step.name].append((found.offset * grew, found.local_offset * grew))
            zoom = max(1.0, *np.divide(step.after.size[-2:], step.before.size[-2:]))
            self._shifted.add(float(found.local_offset.max() * grew), draw, step, (zoom, found.fit))

    def findings(self) -> Iterable[Finding]:
        by_step = {finding.step: finding for finding in self._compared_with_mask()}
        for case, distances in self._image_only_moves():
            if len(distances) < min(2, self.measured_draws):
                continue
            message = (
                f"The image moves by up to {case.size:.1f} px "
                f"{describe_frequency(len(distances), max(len(distances), self.measured_draws))} of a probe, "
                "and the mask never moves."
            )
            severity: Severity = "error" if case.size > _WRONG else "warning"
            earlier = by_step.get(case.step.name)
            if earlier is None or (earlier.severity, severity) == ("warning", "error"):
                by_step[case.step.name] = self.finding(severity, case, message, case.before_after(), "apart")
        return by_step.values()

    def _compared_with_mask(self) -> Iterator[Finding]:
        blamed = set()
        for case, sizes in self._apart:
            # One draw alone could be a freak of erasing and noise.
            if len(sizes) >= min(2, self.measured_draws):
                blamed.add(case.step.name)
                yield self._far(case, is_gradual=case.step.name in self._bent)
        for case, sizes in self._bent:
            if self._partings[case.step.name].total() >= 2 and case.step.name not in blamed:
                blamed.add(case.step.name)
                yield self._uneven(case, sizes)
        blamed.update(self._apart.steps)
        for case, _ in sorted(self._shifted, key=lambda each: self.step_index(each[0].step.name)):
            if case.step.name not in blamed and (finding := self._near(case)):
                yield finding
                return  # later steps inherit the offset

    def _far(self, case: WorstCase, *, is_gradual: bool = False) -> Finding:
        """A gradual fault, such as a turn, is too slight to count in some of its draws."""
        partings = self._partings[case.step.name].most_common()
        (what, count), *others = partings
        draws = self.measured_draws
        often = f"in at least {count} of {draws} draws" if is_gradual else describe_frequency(count, draws)
        told = f"{what.capitalize()} {often} of a probe"
        told += "".join(f", {what} in {count}" for what, count in others)
        offset = find_global_shift(case.step.after, case.detail)
        worst = (
            f"the mask lies {_worded(offset)} the image, and " if offset is not None and offset.any() else ""
        )
        message = (
            f"{told}. At worst {worst}they agree to {percent(max(-case.size, 0))}, where a correct step "
            "gives over 90%."
        )
        return self.finding("error", case, message, case.before_after(), "apart")

    def _uneven(self, case: WorstCase, sizes: Array) -> Finding:
        step, is_unsteady = case.step, case.step.name in self._unsteady
        # A turn moves pixels little near the middle, which is all that is measured of a volume.
        is_narrow = len(step.after.size) == 3 or _is_small(step.after)
        if is_narrow and is_unsteady and _parting(step) != _BOTH_MOVE and -sizes.max() < _TURNED:
            return self._far(case, is_gradual=True)
        often = describe_frequency(self._partings[step.name].total(), self.measured_draws)
        message = (
            f"The mask is off by an amount that changes from place to place, {often} of a probe. At worst "
            f"it agrees with the image to {percent(-case.size)}, where a correct step gives over 90%."
        )
        return self.finding(
            "warning", case, message, case.before_after(), "apart" if is_unsteady else "shifted"
        )

    def _near(self, case: WorstCase) -> Finding | None:
        offsets, local_offset = (np.array(each) for each in zip(*self._offsets[case.step.name], strict=True))
        low, size, high = np.quantile(local_offset, (0.25, 0.5, 0.75), axis=0)
        # A shift by a random fraction leaves any nearest-neighbour mask off by up to half a pixel.
        is_steady = (high - low < 0.15) & (len(local_offset) >= min(4, self.measured_draws))
        is_off = (low > _NOTICED) & (is_steady | (len(local_offset) >= 12) & (size > 0.42))
        if not is_off.any():
            return None
        one_way = np.abs(np.sign(offsets).mean(0)) > 0.75
        middle = np.median(offsets, axis=0) * one_way
        if (np.abs(middle) > _NOTICED)[is_off].all():
            message = f"The mask lies {_worded(middle * (np.abs(middle) > 0.2))} the image."
        else:
            message = f"The mask lies {size.max():.1f} px off the image, in a direction that varies."
        zoom, fit = case.detail
        is_far_shifted = (is_steady & (size > _WRONG * zoom)).any() and np.abs(middle).max() > _WRONG
        # Coarse pixels pull edges aside too, but by less than their own width.
        is_wrong = is_far_shifted and fit > _PURE_SHIFT
        fault = "apart" if is_wrong else "shifted"
        return self.finding("error" if is_wrong else "warning", case, message, case.before_after(), fault)


def _is_small(sample: Sample) -> bool:
    return math.prod(sorted(sample.size)[-2:]) < _SMALL


def _parting(step: StepRecord) -> str:
    if tensors_equal(step.before.mask, step.after.mask):
        return "the image moves and the mask stays"
    return (
        "the mask moves and the image stays"
        if tensors_equal(step.before.image, step.after.image)
        else _BOTH_MOVE
    )


def _worded(offset: Array) -> str:
    ways = zip(offset[::-1].tolist(), _WAYS[::-1], strict=False)
    return " and ".join(f"{round(abs(size), 1):g} px {words[size > 0]}" for size, words in ways if size)
