"""Finds masks that do not line up with the image, using a probe with the same blobs in both.

Edges are compared first, and areas if those are unclear. A step that moves only the image or only the mask is
also compared with its own input. Volumes are judged by their three middle planes. Not found: an uneven warp
under about 2 px, and other offsets under 3 px in outputs under about 40 px.
"""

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
    mask_as_sample,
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
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Finding, Severity
from vizaug.auditing.motion import may_move_image, measure_motion
from vizaug.auditing.sample_stats import Array, tensors_equal
from vizaug.core.sample import Sample
from vizaug.core.text import percent

_WARNING_OFFSET = 0.31  # px; the best nearest-neighbour rule is off by 0.25 at an exact halving
_ERROR_OFFSET = 0.9  # px
_MIN_OFFSET_GROWTH = 0.15  # px that a step must add to an offset to be blamed for it
_MIN_MOTION = 0.1  # px; the smallest move of the image or the mask alone that can be measured
_MIN_AGREEMENT = 0.75  # to count as aligned; a few blobs can agree by over a half by chance
_SMALL_IMAGE = 96**2  # pixels
_MIN_OVERLAP = 0.68  # used where edges are unclear; pixelation alone can give 0.72
_ERROR_AGREEMENT = 0.6  # in a volume or a small image, if only one of image and mask moves
_PURE_SHIFT_FIT = 0.9
_DIRECTIONS = (("behind", "in front of"), ("above", "below"), ("left of", "right of"))
_UNREADABLE = "Too little of the probe's pattern is left in the output to compare."


class _AlignmentScores:
    """Measures the results of one blob draw: by edges, and if needed by areas, which costs a second run."""

    def __init__(self, adapter: Adapter, draw: Draw) -> None:
        self._adapter, self._draw = adapter, draw
        self.ids = draw.probes.class_pair if draw.stats.classes else None
        self._edges: list[tuple[Sample, EdgeAlignment | None]] = []

    def edges(self, sample: Sample) -> EdgeAlignment | None:
        """Cached by sample. A step that was skipped reuses its input's measurement."""
        for other, edges in self._edges:
            if other is sample or (other.mask is sample.mask and tensors_equal(other.image, sample.image)):
                return edges
        self._edges.append((sample, edges := measure_alignment(sample, self.ids)))
        return edges

    @cached_property
    def _inverted_run(self) -> RunRecord:
        return self._adapter.probe(self._draw.probes.inverted_blobs(self._draw.probe_params), self._draw.seed)

    def _overlap(self, sample: Sample) -> float | None:
        inverted = self._draw.trace.counterpart(sample, self._inverted_run)
        return None if inverted is None else measure_overlap(sample, inverted, self.ids)

    def is_misaligned(self, sample: Sample) -> bool | None:
        """None if too little of the pattern is left to tell."""
        edges = self.edges(sample)
        if edges is not None and (edges.is_far_shifted or edges.agreement > _MIN_AGREEMENT):
            return edges.is_far_shifted
        by_edges, overlap = edges and edges.is_misaligned, self._overlap(sample)
        if overlap is not None and not MISALIGNED_BELOW <= overlap <= _MIN_AGREEMENT:
            return overlap < MISALIGNED_BELOW
        # Blur leaves so few edges in a small picture that they can disagree by luck.
        may_be_chance = overlap is not None or _is_small(sample)
        return None if by_edges and may_be_chance else by_edges

    def is_warped(self, sample: Sample) -> bool | None:
        """Whether one of the two alone went through a mild warp. None if the pattern does not tell."""
        edges, is_small = self.edges(sample), _is_small(sample)
        if edges is not None and not edges.is_warped and edges.agreement > _MIN_AGREEMENT:
            return False if is_small or edges.fit > _PURE_SHIFT_FIT else None
        limit = _MIN_AGREEMENT if edges is not None and edges.is_warped and not is_small else _MIN_OVERLAP
        overlap = self._overlap(sample)
        return None if overlap is None else overlap < limit

    def is_readable(self, sample: Sample) -> bool:
        if sample is self._draw.source or self.edges(sample) is None:
            return True
        return self.is_misaligned(sample) is not None

    def agreement(self, sample: Sample) -> float:
        edges, overlap = self.edges(sample), self._overlap(sample)
        return overlap if overlap is not None else edges.agreement if edges else 0.0


class MisalignedMaskCheck(Check):
    name = "misaligned"
    input_kinds = (InputKind.BLOBS,)
    min_measured_share = 0.5
    unmeasured_reason = NO_MASK

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._misaligned = StepScores()
        self._causes: dict[str | None, Counter[str]] = defaultdict(Counter)
        self._warped = StepScores()
        self._warped_any_direction: set[str | None] = set()
        self._shifted = StepScores()
        self._offsets: dict[str | None, list[tuple[Array, Array]]] = defaultdict(list)
        self._saw_offset = False
        self._lone_moves = StepScores()  # px by which a step moved one of image and mask, and not the other
        self._filter_draws: Counter[str | None] = Counter()  # those in which a filter displaced its edges
        self._movers: dict[str, set[str | None]] = {"image": set(), "mask": set()}

    def observe(self, draw: Draw) -> None:
        if draw.trace.failure:
            self.mark_unmeasured(draw, PROBE_FAILED)
            return
        alignment = _AlignmentScores(self.adapter, draw)
        self._observe_motion(draw, alignment.ids)
        result, is_misaligned = alignment.edges(draw.last), alignment.is_misaligned(draw.last)
        if is_misaligned:
            self._observe_misalignment(draw, alignment)
            return
        is_warped = alignment.is_warped(draw.last)
        if not (self._observe_warp(draw, alignment) if is_warped else is_misaligned is False):
            self.mark_unmeasured(draw, _UNREADABLE)
            return
        self.mark_measured(draw)
        if result is None:
            return
        # After the first offset, record every draw, so that the statistics are not biased to bad ones.
        if result.local_offset is not None and result.local_offset.max() > _WARNING_OFFSET:
            self._saw_offset = True
        if self._saw_offset and result.offset is not None:
            earlier = 0.0
            for step in draw.steps:
                if (edges := alignment.edges(step.after)) is not None and edges.local_offset is not None:
                    self._add_offset(draw, step, edges, earlier)
                    earlier = float(np.linalg.norm(edges.local_offset))

    def suspect_steps(self) -> Iterable[str | None]:
        moved = (case.step.name for case, _ in self._one_sided_moves())
        return *self._misaligned.steps, *self._warped.steps, *moved

    def _observe_motion(self, draw: Draw, ids: tuple[int, int] | None) -> None:
        """Compares each step's output with its input, which shows moves too small to see otherwise."""
        image_steps = [step for step in draw.steps if not step.keeps_image]
        mask_steps = [step for step in draw.steps if moves_mask(step.before, step.after, ids)]
        self._movers["image"].update(
            step.name for step in image_steps if may_move_image(step.before, step.after)
        )
        self._movers["mask"].update(step.name for step in mask_steps)
        image_moves = [
            (step, measure_motion(step.before, step.after))
            for step in image_steps
            if not (step.mixes or step.name in self._movers["mask"])
        ]
        mask_moves = [
            (step, measure_motion(mask_as_sample(step.before, ids), mask_as_sample(step.after, ids)))
            for step in mask_steps
            if not (step.mixes or step.name in self._movers["image"])
            and step.before.mask is not None
            and step.after.mask is not None
        ]
        # A step that moves only the mask may make up for one that moves only the image.
        image_distance, mask_distance = (
            sum(motion.distance for _, motion in moves if motion) for moves in (image_moves, mask_moves)
        )
        if mask_moves and image_distance > mask_distance / 2:
            return
        moved, still = ("mask", "image") if mask_moves else ("image", "mask")
        for step, motion in mask_moves or image_moves:
            if motion is None or motion.distance < _MIN_MOTION:
                continue
            if motion.is_pure:
                self._lone_moves.add(motion.distance, draw, step, (moved, still))
            else:
                self._filter_draws[step.name] += 1

    def _one_sided_moves(self) -> Iterator[tuple[WorstCase, Array]]:
        """The steps that move one of image and mask, and never the other. A blur seldom looks like a move."""
        for case, distances in self._lone_moves:
            name, (_, still) = case.step.name, case.detail
            if name not in self._movers[still] and len(distances) > self._filter_draws[name]:
                yield case, distances

    def _observe_misalignment(self, draw: Draw, alignment: _AlignmentScores) -> None:
        step = draw.blame(alignment.is_misaligned)
        # A step cannot be blamed if the pattern was already unreadable in its input.
        if step is None or step.mixes or not alignment.is_readable(step.before):
            self.mark_unmeasured(draw, _UNREADABLE)
            return
        self.mark_measured(draw)
        self._misaligned.add(-alignment.agreement(draw.last), draw, step, alignment.ids)
        self._causes[step.name][_describe_cause(step)] += 1

    def _observe_warp(self, draw: Draw, alignment: _AlignmentScores) -> bool:
        """Returns whether a step could be blamed for the warp."""
        step = draw.blame(alignment.is_warped)
        # Noise and pixelation bend edges too, and a later step may make those look like the probe's.
        if step is None or step.mixes:
            return False
        if step.before is not draw.source and alignment.is_warped(step.before) is not False:
            return False
        self._warped.add(-alignment.agreement(draw.last), draw, step, alignment.ids)
        self._causes[step.name][_describe_cause(step)] += 1
        # Legacy "nearest" resizing always shifts down and right, and needs another fix than a warp.
        edges = alignment.edges(step.after)
        if edges is None or edges.offset is None or edges.offset.max() > -_WARNING_OFFSET:
            self._warped_any_direction.add(step.name)
        return True

    def _add_offset(self, draw: Draw, step: StepRecord, edges: EdgeAlignment, earlier: float) -> None:
        assert edges.offset is not None
        assert edges.local_offset is not None
        grew = bool(np.linalg.norm(edges.local_offset) > earlier + _MIN_OFFSET_GROWTH)
        if grew or not step.keeps_mask:
            self._offsets[step.name].append((edges.offset * grew, edges.local_offset * grew))
            zoom = max(1.0, *np.divide(step.after.size[-2:], step.before.size[-2:]))
            self._shifted.add(float(edges.local_offset.max() * grew), draw, step, (zoom, edges.fit))

    def findings(self) -> Iterable[Finding]:
        by_step = {finding.step: finding for finding in self._mask_findings()}
        for case, distances in self._one_sided_moves():
            if len(distances) < self.min_faulty_draws:
                continue
            moved, still = case.detail
            message = (
                f"The {moved} moves by up to {case.score:.1f} px "
                f"{describe_frequency(len(distances), max(len(distances), self.measured_draws))} of a probe, "
                f"and the {still} never moves."
            )
            severity: Severity = "error" if case.score > _ERROR_OFFSET else "warning"
            earlier = by_step.get(case.step.name)
            if earlier is None or (earlier.severity, severity) == ("warning", "error"):
                by_step[case.step.name] = self.make_finding(severity, case, message, "apart")
        return by_step.values()

    def _mask_findings(self) -> Iterator[Finding]:
        blamed = set()
        for case, scores in self._misaligned:
            if len(scores) >= self.min_faulty_draws:
                blamed.add(case.step.name)
                yield self._misalignment_finding(case, is_gradual=case.step.name in self._warped)
        for case, scores in self._warped:
            if self._causes[case.step.name].total() >= 2 and case.step.name not in blamed:
                blamed.add(case.step.name)
                yield self._warp_finding(case, scores)
        blamed.update(self._misaligned.steps)
        for case, _ in sorted(self._shifted, key=lambda entry: self.step_index(entry[0].step.name)):
            if case.step.name not in blamed and (finding := self._offset_finding(case)):
                yield finding
                return  # later steps inherit the offset

    def _misalignment_finding(self, case: WorstCase, *, is_gradual: bool = False) -> Finding:
        """`is_gradual`: a fault, such as a rotation, that is too slight to count in some draws."""
        causes = self._causes[case.step.name].most_common()
        (cause, count), *others = causes
        draws = self.measured_draws
        often = f"in at least {count} of {draws} draws" if is_gradual else describe_frequency(count, draws)
        summary = f"{cause.capitalize()} {often} of a probe"
        summary += "".join(f", {cause} in {count}" for cause, count in others)
        offset = find_global_shift(case.step.after, case.detail)
        worst = ""
        if offset is not None and offset.any():
            worst = f"the mask lies {_describe_offset(offset)} the image, and "
        message = (
            f"{summary}. At worst {worst}they agree to {percent(max(-case.score, 0))}, where a correct step "
            "gives over 90%."
        )
        return self.make_finding("error", case, message, "apart")

    def _warp_finding(self, case: WorstCase, scores: Array) -> Finding:
        step, is_any_direction = case.step, case.step.name in self._warped_any_direction
        # A rotation moves pixels little near the centre, which is all that is measured of a volume.
        is_narrow = len(step.after.size) == 3 or _is_small(step.after)
        only_one_moves = step.keeps_mask or step.keeps_image
        if is_narrow and is_any_direction and only_one_moves and -scores.max() < _ERROR_AGREEMENT:
            return self._misalignment_finding(case, is_gradual=True)
        often = describe_frequency(self._causes[step.name].total(), self.measured_draws)
        message = (
            f"The mask is off by an amount that changes from place to place, {often} of a probe. At worst "
            f"it agrees with the image to {percent(-case.score)}, where a correct step gives over 90%."
        )
        return self.make_finding("warning", case, message, "apart" if is_any_direction else "shifted")

    def _offset_finding(self, case: WorstCase) -> Finding | None:
        offsets, local_offset = map(np.array, zip(*self._offsets[case.step.name], strict=True))
        low, size, high = np.quantile(local_offset, (0.25, 0.5, 0.75), axis=0)
        # A shift by a random fraction leaves any nearest-neighbour mask off by up to half a pixel.
        is_steady = (high - low < 0.15) & (len(local_offset) >= min(4, self.measured_draws))
        is_off = (low > _WARNING_OFFSET) & (is_steady | (len(local_offset) >= 12) & (size > 0.42))
        if not is_off.any():
            return None
        one_way = np.abs(np.sign(offsets).mean(0)) > 0.75
        middle = np.median(offsets, axis=0) * one_way
        if (np.abs(middle) > _WARNING_OFFSET)[is_off].all():
            message = f"The mask lies {_describe_offset(middle * (np.abs(middle) > 0.2))} the image."
        else:
            message = f"The mask lies {size.max():.1f} px off the image, in a direction that varies."
        zoom, fit = case.detail
        is_far = (is_steady & (size > _ERROR_OFFSET * zoom)).any() and max(abs(middle)) > _ERROR_OFFSET
        # Pixelation shifts edges too, but by less than one coarse pixel.
        is_wrong = is_far and fit > _PURE_SHIFT_FIT
        fault = "apart" if is_wrong else "shifted"
        return self.make_finding("error" if is_wrong else "warning", case, message, fault)


def _is_small(sample: Sample) -> bool:
    return math.prod(sorted(sample.size)[-2:]) < _SMALL_IMAGE


def _describe_cause(step: StepRecord) -> str:
    if step.keeps_mask:
        return "the image moves and the mask stays"
    if step.keeps_image:
        return "the mask moves and the image stays"
    return "the image and the mask move differently"


def _describe_offset(offset: Array) -> str:
    axes = zip(offset[::-1].tolist(), _DIRECTIONS[::-1], strict=False)
    return " and ".join(f"{round(abs(size), 1):g} px {words[size > 0]}" for size, words in axes if size)
