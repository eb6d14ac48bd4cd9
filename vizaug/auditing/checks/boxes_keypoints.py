"""Boxes and keypoints, against where the pixels that they mark have gone."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from vizaug.auditing.adapters.base import Adapter, StepRecord
from vizaug.auditing.checks.base import NO_COORDINATES, Check, StepScores, describe_frequency
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Finding
from vizaug.auditing.sample_stats import Array
from vizaug.auditing.source_map import SourceMap
from vizaug.core.sample import Sample

_LOOSE = 1.25
_OFF = 0.7  # px
_ASTRAY = 5.0


class ObjectCheck(Check):
    input_kinds = (InputKind.DATA, InputKind.MARKS)
    needs_coordinates = True
    objects: str

    def observe(self, draw: Draw) -> None:
        if getattr(draw.source, self.objects) is None or len(draw.source.size) != 2:
            if self.applies:
                return
            if getattr(draw.stats.sample, self.objects) is None:
                self.unmeasured_reason = f"The data has no {self.objects}."
            else:
                self.unmeasured_reason = (
                    self.adapter.unsupported_reason(self.objects)
                    or "This is measured in pictures, not volumes."
                )
        elif draw.kind is InputKind.MARKS:
            if draw.output_map is None:
                self.mark_unmeasured(draw, NO_COORDINATES)
            elif getattr(draw.last, self.objects) is not None and self._compare(draw, draw.output_map):
                self.mark_measured(draw)
            else:
                self.mark_unmeasured(draw, "None of the probe's objects came through whole.")

    def _compare(self, draw: Draw, source_map: SourceMap) -> bool:
        """Whether it could."""
        raise NotImplementedError

    def _first(self, draw: Draw, is_bad: Callable[[Sample, SourceMap], object]) -> StepRecord | None:
        return draw.blame(
            lambda sample: (source_map := draw.source_map(sample)) and is_bad(sample, source_map)
        )


class LooseBoxesCheck(ObjectCheck):
    name = "loose-boxes"
    objects = "boxes"

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._loose, self._astray = StepScores(), StepScores()

    def suspect_steps(self) -> Iterable[str | None]:
        return *self._loose.steps, *self._astray.steps

    def _compare(self, draw: Draw, source_map: SourceMap) -> bool:
        def growth(sample: Sample, found: SourceMap) -> float | None:
            return _growth(draw.source, sample, found)

        if (size := growth(draw.last, source_map)) is None:
            return False
        limit, tally = (np.inf, self._astray) if size == np.inf else (_LOOSE, self._loose)
        if size >= limit:
            step = self._first(draw, lambda *stage: (found := growth(*stage)) and found >= limit)
            if step is None:
                return False
            tally.add(size, draw, step)
        return True

    def findings(self) -> Iterator[Finding]:
        for case, sizes in self._loose:
            if len(sizes) >= min(2, self.measured_draws):
                message = (
                    f"Boxes grow to up to {case.size:.1f} times the area that a round object needs, and to "
                    f"over {_LOOSE} times {describe_frequency(len(sizes), self.measured_draws)} of a probe."
                )
                evidence = case.before_after(masks=False)
                yield self.finding("warning", case, message, evidence, "grown")
        for case, sizes in self._astray:
            if len(sizes) >= min(2, self.measured_draws):
                often = describe_frequency(len(sizes), self.measured_draws)
                message = f"Boxes cover under half of their objects {often} of a probe."
                yield self.finding("error", case, message, case.before_after(masks=False), "astray")


def _growth(source: Sample, sample: Sample, source_map: SourceMap) -> float | None:
    """The median area of a box over that around the circle which it held. Infinite if it lies elsewhere."""
    if sample.boxes is None or sample.box_labels is None or source.boxes is None:
        return None
    ys, xs = np.nonzero(source_map.flat >= 0)
    source_ys, source_xs = source_map.coords(source_map.flat[ys, xs]) + 0.5
    growths = []
    for row in np.unique(sample.box_labels.numpy().clip(0, len(source.boxes) - 1))[::-1]:
        x0, y0, x1, y1 = source.boxes[row].tolist()
        near = np.flatnonzero((source_ys > y0) & (source_ys < y1) & (source_xs > x0) & (source_xs < x1))
        across, down = (
            (2 * source_xs[near] - x0 - x1) / (x1 - x0),
            (2 * source_ys[near] - y0 - y1) / (y1 - y0),
        )
        inside = across**2 + down**2 <= 1
        # Whole, and only once: a mirrored border or a mosaic repeats it.
        expected = np.pi / 4 * (x1 - x0) * (y1 - y0) / source_map.pixel_area
        if not 0.85 < inside.sum() / expected < 1.15 or inside.sum() < 80:
            continue
        if min(np.ptp(across[inside]), np.ptp(down[inside])) < 1.75 or (sample.box_labels == row).sum() != 1:
            continue
        x, y = xs[near[inside]] + 0.5, ys[near[inside]] + 0.5
        needed = (np.ptp(x) + 1) * (np.ptp(y) + 1)
        if needed > 2.2 * inside.sum():  # in pieces
            continue
        left, top, right, bottom = sample.boxes[sample.box_labels == row][0].tolist()
        covered = np.mean((x > left) & (x < right) & (y > top) & (y < bottom))
        growths.append((right - left) * (bottom - top) / needed if covered >= 0.5 else np.inf)
        if len(growths) == 5:
            break
    return sorted(growths)[len(growths) // 2] if growths else None


class KeypointOffsets(NamedTuple):
    distance: float  # of a point from the nearest of its object's dots: the median, along the worse axis
    are_in_order: bool  # each lies at its own dot


class KeypointsCheck(ObjectCheck):
    name = "keypoints"
    objects = "keypoints"

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._off, self._unswapped = StepScores(), StepScores()

    def suspect_steps(self) -> Iterable[str | None]:
        """Noise and erasing move a dot's centre in the odd draw, but neither far nor often."""
        return [
            case.step.name
            for case, sizes in self._off
            if case.size > _ASTRAY * case.detail or 2 * len(sizes) >= self.measured[case.step.name]
        ]

    def _compare(self, draw: Draw, source_map: SourceMap) -> bool:
        def points(sample: Sample, found: SourceMap) -> KeypointOffsets | None:
            return _points(draw.source, draw.probe_params, sample, found)

        if (result := points(draw.last, source_map)) is None:
            return False
        assert draw.source.keypoints is not None
        if result.distance > _OFF:
            step = self._first(draw, lambda *stage: (found := points(*stage)) and found.distance > _OFF)
            if step is not None:
                self._off.add(result.distance, draw, step, 1 / min(1.0, source_map.downscale.min()))
        order = tuple(range(draw.source.keypoints.shape[1]))
        may_have_sides = len(order) > 1 and draw.source.flip_idx != order
        if source_map.is_mirrored and result.are_in_order and may_have_sides:
            step = self._first(draw, lambda _, found: found.is_mirrored)
            if step is not None:
                self._unswapped.add(0, draw, step, draw.source.flip_idx is not None)
        return True

    def findings(self) -> Iterator[Finding]:
        for case, sizes in self._off:
            # Noise and erasing move a dot's centre in the odd draw.
            if len(sizes) >= min(max(3, self.measured_draws // 5), self.measured_draws):
                size = float(np.median(sizes))
                often = describe_frequency(len(sizes), self.measured_draws)
                message = f"Points end {size:.1f} px from the pixels that they marked, {often} of a probe."
                evidence = case.before_after(masks=False)
                if size > _ASTRAY * case.detail:
                    yield self.finding("error", case, message, evidence, "astray")
                else:
                    yield self.finding("warning", case, message, evidence, "off")
        for case, sizes in self._unswapped:
            sides = "The data's points have sides, so" if case.detail else "If points have sides,"
            message = (
                f"It mirrors the picture {describe_frequency(len(sizes), self.measured_draws)} of a probe, and every "
                f"point keeps its number. {sides} a left eye is then labelled as the right."
            )
            yield self.finding("warning", case, message, case.before_after(masks=False), "sides")


def _points(source: Sample, radius: float, sample: Sample, source_map: SourceMap) -> KeypointOffsets | None:
    if source.keypoints is None or sample.keypoints is None:
        return None
    rows = range(len(sample.keypoints)) if sample.box_labels is None else sample.box_labels.tolist()
    if len(set(rows)) < len(rows) or max(rows, default=0) >= len(source.keypoints):
        return None  # mixed with other samples
    ys, xs = np.nonzero(source_map.flat >= 0)
    came_from = source_map.coords(source_map.flat[ys, xs])[::-1].T + 0.5
    pixels = np.column_stack([xs, ys]) + 0.5
    values = sample.image.float().mean(0).numpy()[ys, xs]
    errors, in_order = [], []
    for row, told in zip(rows, sample.keypoints.numpy(), strict=True):
        marked = source.keypoints[row, :, :2].numpy()
        low, high = marked.min(0) - 2 * radius, marked.max(0) + 2 * radius
        near = (came_from[:, 0] > low[0]) & (came_from[:, 0] < high[0])
        near &= (came_from[:, 1] > low[1]) & (came_from[:, 1] < high[1])
        part = came_from[near], pixels[near], values[near]
        dots = np.array([_dot(point, radius, source_map.pixel_area, *part) for point in marked])
        if np.isnan(dots).any() or not told[:, 2].any():
            continue
        for number in np.flatnonzero(told[:, 2]):
            distances = np.abs(dots - told[number, :2]).max(1)
            errors.append(distances.min())
            in_order.append(distances.argmin() == number)
        if len(errors) >= 12:
            break
    return KeypointOffsets(float(np.median(errors)), all(in_order)) if errors else None


def _dot(
    point: Array, radius: float, pixel_area: float, came_from: Array, pixels: Array, values: Array
) -> Array:
    """The dot's centre in the image, which the mask's own rounding cannot bias. NaN unless it is whole."""
    distance = np.hypot(*(came_from - point).T) / radius
    near, core, ring = distance < 2, distance < 0.7, (distance > 1.5) & (distance < 2)
    unknown = np.full(2, np.nan)
    if not (0.8 < near.sum() * pixel_area / (4 * np.pi * radius**2) < 1.2 and core.any() and ring.any()):
        return unknown
    ground = np.median(values[ring])
    contrast = np.median(values[core]) - ground
    if not abs(contrast) > 4 * values[ring].std():
        return unknown
    weights = ((values[near] - ground) / contrast - 0.2).clip(0, 0.6)
    centre: Array = weights @ pixels[near] / weights.sum()
    return centre
