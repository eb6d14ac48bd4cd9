"""Finds 2D boxes and keypoints that do not follow the image, using a probe with a disc for each object.

It needs no mask. An offset of less than a disc's radius is not found.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from torch import Tensor

from vizaug.auditing.adapters.base import Adapter
from vizaug.auditing.checks.base import PROBE_FAILED, Check, StepScores, describe_frequency
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Finding
from vizaug.auditing.sample_stats import Array, as_array, without_alpha
from vizaug.core.sample import Sample

_MIN_DISC_PIXELS = 20
_ONE_DRAW_IN = 5  # the fault must show this often, since heavy erasing can imitate it in a few draws
_UNREADABLE = "Too little of the probe's objects is left in the output to compare."


class MisalignedObjectsCheck(Check):
    name = "misaligned"
    input_kinds = (InputKind.DISCS,)
    shows_masks = False

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._misplaced = {"boxes": StepScores(), "keypoints": StepScores()}

    def observe(self, draw: Draw) -> None:
        inverted = self.adapter.probe(draw.probe_params.inverted, draw.seed)
        if draw.trace.failure or inverted.failure:
            self.mark_unmeasured(draw, PROBE_FAILED)
            return

        def misses_objects(sample: Sample, kind: str) -> bool | None:
            radius = draw.probe_params.radius * min(1, *np.divide(sample.size, draw.source.size))
            other = draw.trace.counterpart(sample, inverted)
            return None if other is None else _misses_objects(sample, other, kind, radius)

        is_measured = False
        for kind, step_scores in self._misplaced.items():
            verdict = None if getattr(draw.source, kind) is None else misses_objects(draw.last, kind)
            is_measured |= verdict is False
            if verdict and (step := draw.blame(lambda result: misses_objects(result, kind))):  # noqa: B023
                is_measured = True
                step_scores.add(0, draw, step)
        if is_measured:
            self.mark_measured(draw)
        else:
            self.mark_unmeasured(draw, _UNREADABLE)

    def suspect_steps(self) -> Iterable[str | None]:
        return [name for step_scores in self._misplaced.values() for name in step_scores.steps]

    def findings(self) -> Iterator[Finding]:
        for kind, step_scores in self._misplaced.items():
            for case, scores in step_scores:
                if len(scores) >= max(self.min_faulty_draws, self.measured[case.step.name] / _ONE_DRAW_IN):
                    message = (
                        f"The {kind} do not follow the image: most of them miss their objects "
                        f"{describe_frequency(len(scores), self.measured_draws)} of a probe."
                    )
                    yield self.make_finding("error", case, message, kind)


def _misses_objects(sample: Sample, inverted: Sample, kind: str, radius: float) -> bool | None:
    """None if the discs cannot be made out, or none of the labels is in view."""
    if (labels := getattr(sample, kind)) is None or (discs := _find_discs(sample, inverted)) is None:
        return None
    boxes = as_array(labels) if kind == "boxes" else _boxes_around_points(labels, discs, radius)
    boxes = boxes[np.isfinite(boxes).all(1)]
    centres = ((boxes[:, :2] + boxes[:, 2:]) // 2).astype(int)
    in_view = ((centres >= 0) & (centres < sample.size[::-1]) & (boxes[:, 2:] > boxes[:, :2])).all(1)
    if not in_view.any():
        return None
    boxed = np.zeros_like(discs)
    for x0, y0, x1, y1 in boxes.round().clip(0, max(sample.size)).astype(int):
        boxed[y0:y1, x0:x1] = True
    xs, ys = centres[in_view].T
    labels_on_discs, discs_with_labels = discs[ys, xs].mean(), boxed[discs].mean()
    # Erasing leaves labels without a disc, and a mirrored border discs without a label. A fault does both.
    if labels_on_discs >= 0.5 or discs_with_labels >= 0.7:
        return False
    return True if labels_on_discs < 0.4 and discs_with_labels < 0.5 else None


def _find_discs(sample: Sample, inverted: Sample) -> Array | None:
    """Where the discs are. Noise, erasing and padding are alike in both runs, so only the discs differ."""
    if sample.image.shape != inverted.image.shape:
        return None
    first, second = (as_array(without_alpha(result)).astype(np.float32) for result in (sample, inverted))
    difference = np.nan_to_num(np.abs(first - second).mean(0), False, 0, 0, 0)
    discs: Array = difference > 0.5 * np.quantile(difference, 0.995)
    area = np.count_nonzero(discs)
    # Unseeded noise also differs between the runs, but not in solid patches.
    is_solid = sum(np.count_nonzero(np.diff(discs, axis=axis)) for axis in (0, 1)) < 1.5 * area
    return discs if is_solid and _MIN_DISC_PIXELS <= area < 0.4 * discs.size else None


def _boxes_around_points(keypoints: Tensor, discs: Array, radius: float) -> Array:
    """A box a little larger than a disc around each visible point."""
    points = as_array(keypoints).reshape(-1, 3)
    centres = np.unique(points[points[:, 2] > 0, :2], axis=0)
    # The longest run of pixels is a disc's diameter, unless all are partly erased.
    starts, ends = np.flatnonzero(np.diff(discs, prepend=False, append=False)).reshape(-1, 2).T
    reach = 1.4 * max(radius, (ends - starts).max() / 2)
    return np.concatenate([centres - reach, centres + reach], axis=1)
