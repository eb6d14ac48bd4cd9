"""Compares 2D boxes and keypoints with where the pixels that they marked have gone.

A box is compared with the tight box of the circle that it held, unless the border cuts it. A keypoint is
compared with a dot drawn at its position.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from vizaug.auditing.adapters.base import Adapter, StepRecord
from vizaug.auditing.checks.base import NO_COORDINATES, Check, StepScores, describe_frequency
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Finding
from vizaug.auditing.sample_stats import Array
from vizaug.auditing.source_map import SourceMap
from vizaug.core.sample import Sample

_MAX_GROWTH = 1.25  # a box's area over that of the tight box
_WARNING_OFFSET = 0.7  # px between a keypoint and its dot
_ERROR_OFFSET = 5.0  # px, times any enlargement
_MIN_COVERAGE = 0.5  # a box that covers less of its circle is misplaced


class ObjectCheck(Check):
    input_kinds = (InputKind.DATA, InputKind.MARKS)
    shows_masks = False
    needs_coordinates = True
    objects: str  # the Sample's field: "boxes" or "keypoints"

    def observe(self, draw: Draw) -> None:
        if getattr(draw.source, self.objects) is None or len(draw.source.size) != 2:
            if self.applies:
                return
            if getattr(draw.stats.sample, self.objects) is None:
                self.unmeasured_reason = f"The data has no {self.objects}."
            else:
                reason = self.adapter.unsupported_reason(self.objects)
                self.unmeasured_reason = reason or "This is measured in pictures, not volumes."
        elif draw.kind is InputKind.MARKS:
            if draw.output_map is None:
                self.mark_unmeasured(draw, NO_COORDINATES)
            elif getattr(draw.last, self.objects) is not None and self._compare(draw, draw.output_map):
                self.mark_measured(draw)
            else:
                self.mark_unmeasured(draw, "None of the probe's objects came through whole.")

    def _compare(self, draw: Draw, source_map: SourceMap) -> bool:
        """Records any fault in this draw. Returns False if nothing could be measured."""
        raise NotImplementedError

    def _blame(self, draw: Draw, is_bad: Callable[[Sample, SourceMap], object]) -> StepRecord | None:
        return draw.blame(
            lambda sample: (source_map := draw.source_map(sample)) and is_bad(sample, source_map)
        )


class LooseBoxesCheck(ObjectCheck):
    name = "loose-boxes"
    objects = "boxes"

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._loose, self._misplaced = StepScores(), StepScores()

    def observe(self, draw: Draw) -> None:
        if draw.source.oriented_boxes is None:
            super().observe(draw)
        elif not self.applies:
            self.unmeasured_reason = "The boxes are oriented, so `oriented-boxes` measures them."

    def suspect_steps(self) -> Iterable[str | None]:
        return *self._loose.steps, *self._misplaced.steps

    def _compare(self, draw: Draw, source_map: SourceMap) -> bool:
        growth = partial(_measure_growth, draw.source)
        if (ratio := growth(draw.last, source_map)) is None:
            return False
        limit, step_scores = (np.inf, self._misplaced) if ratio == np.inf else (_MAX_GROWTH, self._loose)
        if ratio >= limit:
            step = self._blame(draw, lambda *stage: (value := growth(*stage)) and value >= limit)
            if step is None:
                return False
            step_scores.add(ratio, draw, step)
        return True

    def findings(self) -> Iterator[Finding]:
        for case, scores in self._loose:
            if len(scores) >= self.min_faulty_draws:
                often = describe_frequency(len(scores), self.measured_draws)
                message = (
                    f"Boxes grow to up to {case.score:.1f} times the area that a round object needs, and to "
                    f"over {_MAX_GROWTH} times {often} of a probe."
                )
                yield self.make_finding("warning", case, message, "grown")
        for case, scores in self._misplaced:
            if len(scores) >= self.min_faulty_draws:
                often = describe_frequency(len(scores), self.measured_draws)
                message = f"Boxes cover under half of their objects {often} of a probe."
                yield self.make_finding("error", case, message, "astray")


def _measure_growth(source: Sample, sample: Sample, source_map: SourceMap) -> float | None:
    """The median ratio of a box's area to that of its circle's tight box. Infinite if it is misplaced."""
    if sample.boxes is None or sample.box_labels is None or source.boxes is None:
        return None
    ys, xs = np.nonzero(source_map.flat_index >= 0)
    source_ys, source_xs = source_map.coords(source_map.flat_index[ys, xs]) + 0.5
    growths = []
    for row in np.unique(sample.box_labels.numpy().clip(0, len(source.boxes) - 1))[::-1]:
        x0, y0, x1, y1 = source.boxes[row].tolist()
        near = np.flatnonzero((source_ys > y0) & (source_ys < y1) & (source_xs > x0) & (source_xs < x1))
        across = (2 * source_xs[near] - x0 - x1) / (x1 - x0)
        down = (2 * source_ys[near] - y0 - y1) / (y1 - y0)
        inside = across**2 + down**2 <= 1
        # The circle must be whole and appear once; a mirrored border or a mosaic repeats it.
        expected = np.pi / 4 * (x1 - x0) * (y1 - y0) / source_map.pixel_area
        if not 0.85 < inside.sum() / expected < 1.15 or inside.sum() < 80:
            continue
        if min(np.ptp(across[inside]), np.ptp(down[inside])) < 1.75 or (sample.box_labels == row).sum() != 1:
            continue
        x, y = xs[near[inside]] + 0.5, ys[near[inside]] + 0.5
        needed = (np.ptp(x) + 1) * (np.ptp(y) + 1)
        if needed > 2.2 * inside.sum():  # the circle is in pieces
            continue
        left, top, right, bottom = sample.boxes[sample.box_labels == row][0].tolist()
        covered = np.mean((x > left) & (x < right) & (y > top) & (y < bottom))
        growths.append((right - left) * (bottom - top) / needed if covered >= _MIN_COVERAGE else np.inf)
        if len(growths) == 5:
            break
    return sorted(growths)[len(growths) // 2] if growths else None


class KeypointOffsets(NamedTuple):
    distance: float  # median px from a point to its object's nearest dot, along the worse axis
    are_in_order: bool  # every point is nearest to the dot with its index


class KeypointsCheck(ObjectCheck):
    name = "keypoints"
    objects = "keypoints"

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._offsets, self._unswapped = StepScores(), StepScores()

    def suspect_steps(self) -> Iterable[str | None]:
        """Noise and erasing sometimes move a dot's centre, so only large or frequent offsets count."""
        return [
            case.step.name
            for case, scores in self._offsets
            if case.score > _ERROR_OFFSET * case.detail or 2 * len(scores) >= self.measured[case.step.name]
        ]

    def _compare(self, draw: Draw, source_map: SourceMap) -> bool:
        measure = partial(_measure_offsets, draw.source, draw.probe_params)
        if (result := measure(draw.last, source_map)) is None:
            return False
        assert draw.source.keypoints is not None
        if result.distance > _WARNING_OFFSET:
            step = self._blame(
                draw, lambda *args: (moved := measure(*args)) and moved.distance > _WARNING_OFFSET
            )
            if step is not None:
                self._offsets.add(result.distance, draw, step, 1 / min(1.0, source_map.downscale.min()))
        order = tuple(range(draw.source.keypoints.shape[1]))
        may_have_sides = len(order) > 1 and draw.source.flip_idx != order
        if source_map.is_mirrored and result.are_in_order and may_have_sides:
            step = self._blame(draw, lambda _, step_map: step_map.is_mirrored)
            if step is not None:
                self._unswapped.add(0, draw, step, draw.source.flip_idx is not None)
        return True

    def findings(self) -> Iterator[Finding]:
        for case, scores in self._offsets:
            if len(scores) >= min(max(3, self.measured_draws // 5), self.measured_draws):
                offset = float(np.median(scores))
                often = describe_frequency(len(scores), self.measured_draws)
                message = f"Points end {offset:.1f} px from the pixels that they marked, {often} of a probe."
                if offset > _ERROR_OFFSET * case.detail:
                    yield self.make_finding("error", case, message, "astray")
                else:
                    yield self.make_finding("warning", case, message, "off")
        for case, scores in self._unswapped:
            sides = "The data's points have sides, so" if case.detail else "If points have sides,"
            often = describe_frequency(len(scores), self.measured_draws)
            message = (
                f"It mirrors the picture {often} of a probe, and every point keeps its number. {sides} a "
                "left eye is then labelled as the right."
            )
            yield self.make_finding("warning", case, message, "sides")


def _measure_offsets(
    source: Sample, radius: float, sample: Sample, source_map: SourceMap
) -> KeypointOffsets | None:
    if source.keypoints is None or sample.keypoints is None:
        return None
    rows = range(len(sample.keypoints)) if sample.box_labels is None else sample.box_labels.tolist()
    if len(set(rows)) < len(rows) or max(rows, default=0) >= len(source.keypoints):
        return None  # mixed with other samples
    ys, xs = np.nonzero(source_map.flat_index >= 0)
    origins = source_map.coords(source_map.flat_index[ys, xs])[::-1].T + 0.5
    pixels = np.column_stack([xs, ys]) + 0.5
    values = sample.image.float().mean(0).numpy()[ys, xs]
    errors, in_order = [], []
    for row, points in zip(rows, sample.keypoints.numpy(), strict=True):
        marked = source.keypoints[row, :, :2].numpy()
        low, high = marked.min(0) - 2 * radius, marked.max(0) + 2 * radius
        near = (origins[:, 0] > low[0]) & (origins[:, 0] < high[0])
        near &= (origins[:, 1] > low[1]) & (origins[:, 1] < high[1])
        part = origins[near], pixels[near], values[near]
        dots = np.array([_dot_centre(point, radius, source_map.pixel_area, *part) for point in marked])
        if np.isnan(dots).any() or not points[:, 2].any():
            continue
        for number in np.flatnonzero(points[:, 2]):
            distances = np.abs(dots - points[number, :2]).max(1)
            errors.append(distances.min())
            in_order.append(distances.argmin() == number)
        if len(errors) >= 12:
            break
    return KeypointOffsets(float(np.median(errors)), all(in_order)) if errors else None


def _dot_centre(
    point: Array, radius: float, pixel_area: float, origins: Array, pixels: Array, values: Array
) -> Array:
    """A dot's centre, from the image, so that the mask's rounding cannot bias it. NaN unless it is whole."""
    distance = np.hypot(*(origins - point).T) / radius
    near, core, ring = distance < 2, distance < 0.7, (distance > 1.5) & (distance < 2)
    unknown = np.full(2, np.nan)
    if not (0.8 < near.sum() * pixel_area / (4 * np.pi * radius**2) < 1.2 and core.any() and ring.any()):
        return unknown
    background = np.median(values[ring])
    contrast = np.median(values[core]) - background
    if not abs(contrast) > 4 * values[ring].std():
        return unknown
    weights = ((values[near] - background) / contrast - 0.2).clip(0, 0.6)
    centre: Array = weights @ pixels[near] / weights.sum()
    return centre
