"""Finds oriented boxes that leave their objects, using a probe with a slanted bar in each box.

It measures the share of the boxes' area that shows a bar. A slightly wrong angle is not found.
"""

from collections.abc import Iterable, Iterator

from vizaug.auditing.adapters.base import Adapter
from vizaug.auditing.checks.base import PROBE_FAILED, Check, StepScores, describe_frequency
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Finding
from vizaug.auditing.sample_stats import as_array
from vizaug.auditing.target_probes import ProbePattern, fill_corners
from vizaug.core.sample import Sample
from vizaug.core.text import percent

_MISPLACED_BELOW, _PLACED_ABOVE = 0.65, 0.8  # limits on that share; in between, it is unclear
_MIN_BOX_PIXELS, _MIN_CLEAR_SHARE = 30, 0.6
_UNREADABLE = "Too little of the probe's objects is left in the output to compare."


class OrientedBoxesCheck(Check):
    name = "oriented-boxes"
    input_kinds = (InputKind.DATA, InputKind.BARS)
    min_measured_share = 0.5
    shows_masks = False
    unmeasured_reason = "The data has no oriented boxes."

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._misplaced = StepScores()

    def observe(self, draw: Draw) -> None:
        if draw.kind is InputKind.DATA:
            if draw.stats.sample.oriented_boxes is not None and draw.source.oriented_boxes is None:
                self.unmeasured_reason = self.adapter.unsupported_reason("oriented boxes") or PROBE_FAILED
            return
        inverted = self.adapter.probe(draw.probe_params.inverted, draw.seed)
        if draw.trace.failure or inverted.failure:
            self.mark_unmeasured(draw, PROBE_FAILED)
            return

        def coverage(sample: Sample) -> float | None:
            other = draw.trace.counterpart(sample, inverted)
            return None if other is None else _measure_coverage(sample, other)

        def is_misplaced(sample: Sample) -> bool | None:
            share = coverage(sample)
            is_unclear = share is None or _MISPLACED_BELOW <= share <= _PLACED_ABOVE
            return None if is_unclear else (share or 0) < _MISPLACED_BELOW

        verdict = is_misplaced(draw.last)
        if verdict and (step := draw.blame(is_misplaced)) is not None:
            self._misplaced.add(-(coverage(step.after) or 0), draw, step)
        elif verdict is not False:
            is_dropped = draw.last.oriented_boxes is None
            self.mark_unmeasured(draw, "The pipeline does not return them." if is_dropped else _UNREADABLE)
            return
        self.mark_measured(draw)

    def suspect_steps(self) -> Iterable[str | None]:
        return self._misplaced.steps

    def findings(self) -> Iterator[Finding]:
        for case, scores in self._misplaced:
            if len(scores) >= self.min_faulty_draws:
                message = (
                    f"The oriented boxes do not follow the image "
                    f"{describe_frequency(len(scores), self.measured_draws)} of a probe. At worst "
                    f"{percent(-case.score)} of their area lies on their objects, where a correct step gives "
                    "over 90%."
                )
                yield self.make_finding("error", case, message)


def _measure_coverage(sample: Sample, inverted: Sample) -> float | None:
    """The share of the boxes' pixels that show a bar, without erased parts and padding."""
    if sample.oriented_boxes is None or (pattern := ProbePattern.in_image(sample, inverted)) is None:
        return None
    inside = fill_corners(as_array(sample.oriented_boxes), sample.size)
    boxed, around = pattern.bright[inside & pattern.clear], pattern.bright[~inside & pattern.clear]
    if min(len(boxed), len(around)) < _MIN_BOX_PIXELS:
        return None
    is_inverted = around.mean() > 0.5  # the bars cover under a fifth of the probe
    share = float(1 - boxed.mean() if is_inverted else boxed.mean())
    # Enlarging blurs thin bars away, and then mostly the corners of their boxes are left to judge.
    is_sharp = pattern.is_sharp and len(boxed) >= _MIN_CLEAR_SHARE * inside.sum()
    return share if share > _PLACED_ABOVE or is_sharp else None
