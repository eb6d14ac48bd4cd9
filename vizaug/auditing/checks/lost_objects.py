"""Objects that a pipeline cuts off, shrinks away, or leaves behind as empty boxes."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch

from vizaug.auditing.adapters.base import Adapter
from vizaug.auditing.checks.base import Check, StepScores, WorstCase, describe_frequency, for_display
from vizaug.auditing.connected_components import label_components
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Evidence, Finding
from vizaug.auditing.sample_stats import COMMON_IGNORE_IDS, Array, SampleStats, class_id_mask, value_counts
from vizaug.auditing.source_map import CoordinateMask, SourceMap
from vizaug.auditing.statistics import ObjectSizeBin
from vizaug.core.sample import Sample
from vizaug.core.text import percent

_BANDS = (8, 16, 32, 96)  # px, the side of a square of the same area
_SPECK = 4  # pixels; fewer are noise in the labels
_OFTEN = 0.5
_SHRUNK_AWAY = 0.25
_FEWEST = 8  # sightings from which a rate is taken


class MaskObjects:
    """One mask's objects, with some of each one's pixels."""

    def __init__(self, stats: SampleStats) -> None:
        ids = class_id_mask(stats.sample)
        assert ids is not None
        self.stats = stats
        self.numbers = label_components(ids).ravel()
        self.areas = np.bincount(self.numbers)
        some_pixel = np.zeros(len(self.areas), np.int64)
        some_pixel[self.numbers] = np.arange(len(self.numbers))
        self.classes = ids.ravel()[some_pixel].astype(np.int64)
        self.counts = np.isin(self.classes, stats.classes) & (self.classes != 0) & (self.areas >= _SPECK)
        self.sides = self.areas ** (1 / ids.ndim)
        more = np.random.default_rng(0).integers(0, ids.size, min(ids.size, 8_000))
        pixels = np.concatenate([some_pixel, more])
        self.pixels = pixels[self.counts[self.numbers[pixels]]]

    def shown_in(self, source_map: SourceMap) -> Array:
        found = np.zeros(len(self.areas), bool)
        found[self.numbers.take(source_map.flat[source_map.flat >= 0])] = True
        return found

    def shrunk_away(self, source_map: SourceMap) -> Array:
        """Each object's share of pixels in view with none of it left nearby. NaN if out of view."""
        cell = np.maximum(source_map.downscale, 1)[:, None]
        grid = np.full(np.ceil(source_map.source_size / cell[:, 0]).astype(int) + 2, -1, np.int32)
        flat = source_map.flat[source_map.flat >= 0]
        grid[tuple((source_map.coords(flat) / cell).astype(int) + 1)] = self.numbers[flat]
        own, at = self.numbers[self.pixels], (source_map.coords(self.pixels) / cell).astype(int)
        ways = itertools.product(range(3), repeat=grid.ndim)
        around = np.stack([grid[tuple(at + np.array(way)[:, None])] for way in ways])
        in_view = (around >= 0).mean(0) > 0.7
        gone = in_view & ~(around == own).any(0)
        with np.errstate(invalid="ignore"):
            shares: Array = np.bincount(own, gone, len(self.areas)) / np.bincount(
                own, in_view, len(self.areas)
            )
        return shares


class LostObjectsCheck(Check):
    name = "lost-objects"
    input_kinds = (InputKind.DATA, InputKind.TRACED)
    needs_coordinates = True

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self.unmeasured_reason = "The data has neither boxes nor masks with a class other than 0."
        self._objects: MaskObjects | None = None
        self._seen, self._lost = np.zeros((2, len(_BANDS) + 1), int)
        self._class_draws: Counter[int] = Counter()
        self._class_losses: dict[int, StepScores] = defaultdict(StepScores)
        self._small, self._shrunk, self._empty = StepScores(), StepScores(), StepScores()
        self._shrinks: list[float] = []
        self._strays = False  # a probe has gone another way than its draw
        self._draws = 0
        self.counted_draws = 0  # those whose objects are in `size_bins`

    def observe(self, draw: Draw) -> None:
        if draw.kind is InputKind.DATA:
            if not draw.trace.failure:
                self._draws += 1
                self._see_empty_boxes(draw)
            return
        has_regions = bool(set(draw.stats.counts) & set(draw.stats.classes) - {0})
        boxes = draw.data_draw.source.boxes
        if not has_regions and (boxes is None or not len(boxes)):
            if not self.applies and draw.stats.sample.boxes is not None:
                self.unmeasured_reason = self.adapter.unsupported_reason("boxes") or self.unmeasured_reason
            return
        # Where a sampler reads the mask, the draws that happen to agree are no fair choice.
        self._strays |= not draw.trace.failure and not draw.matches_data_draw
        # Without coordinates in the way, the probe is the real sample with its boxes numbered.
        numbered = draw if not (draw.trace.failure or self._strays) else self._numbered(draw.data_draw)
        has_boxes = numbered is not None and self._see_boxes(numbered, by_class=not has_regions)
        is_measured = is_counted = has_boxes
        if has_regions and draw.output_map is not None:
            if self._objects is None or self._objects.stats is not draw.stats:
                self._objects = MaskObjects(draw.stats)
            self._see_shrinking(draw, self._objects, draw.output_map)
            if not self._strays:
                self._see_regions(draw, self._objects, draw.output_map, has_boxes)
                is_measured = is_counted = has_boxes or bool(self._objects.counts.any())
        if has_regions and (draw.output_map is None or self._strays):
            is_measured |= self._see_classes(draw.data_draw)
        self.counted_draws += is_counted
        if is_measured:
            self.mark_measured(draw)
        else:
            self.mark_unmeasured(draw, "The objects cannot be followed through the pipeline.")

    def suspect_steps(self) -> Iterable[str | None]:
        """Among many classes some are always rare, so a few losses count only if no class was seen often."""
        if max(self._class_draws.values(), default=0) >= _FEWEST:
            return []
        often = [each for each, rate in self._loss_rates(1).items() if rate > _OFTEN]
        return [name for class_id in often for name in self._class_losses[class_id].steps]

    def _numbered(self, data_draw: Draw) -> Draw | None:
        if data_draw.source.boxes is None:
            return None
        sample = data_draw.stats.sample._replace_unchecked(
            box_labels=torch.arange(len(data_draw.source.boxes))
        )
        draw = Draw(
            InputKind.TRACED,
            data_draw.probes,
            data_draw.seed,
            self.adapter.probe(sample, data_draw.seed),
            data_draw=data_draw,
        )
        return None if draw.trace.failure or any(step.mixes for step in draw.steps) else draw

    def _see_classes(self, draw: Draw) -> bool:
        """All that the real mask alone can tell, as when a sampler reads it. False if that is nothing."""

        def ids(sample: Sample) -> set[float] | None:
            mask = class_id_mask(sample)
            return None if mask is None else set(value_counts(mask))

        left = ids(draw.last)
        if left is None or not left <= {*draw.stats.counts, *COMMON_IGNORE_IDS, 0}:
            return False  # its ids are others now
        present = set(draw.stats.counts) & set(draw.stats.classes) - {0}
        losses = {}
        for class_id in present - left:
            step = draw.blame(lambda each: (found := ids(each)) and class_id not in found)  # noqa: B023
            if step is None or step.before.size == step.after.size:
                return False  # the class may have been merged with another on purpose
            losses[class_id] = step
        self._class_draws.update(present)
        for class_id, step in losses.items():
            self._class_losses[class_id].add(0, draw, step, draw.stats)
        return True

    def _see_empty_boxes(self, draw: Draw) -> None:
        if (count := _empty_boxes(draw.last)) > _empty_boxes(draw.source):
            step = draw.blame(lambda sample: _empty_boxes(sample) > _empty_boxes(draw.source))
            if step is not None:
                self._empty.add(count, draw, step)

    def _see_boxes(self, draw: Draw, *, by_class: bool) -> bool:
        """False if there are no boxes to follow."""
        boxes, labels = draw.source.boxes, draw.stats.sample.box_labels
        if boxes is None or not len(boxes) or draw.last.box_labels is None:
            return False
        rank = boxes.shape[1] // 2
        sides = (boxes[:, rank:] - boxes[:, :rank]).clamp(min=0).prod(1).numpy() ** (1 / rank)

        def kept(sample: Sample) -> Array:
            assert sample.box_labels is not None
            rows = sample.box_labels[_has_area(sample)].numpy()
            return np.asarray(np.isin(np.arange(len(sides)), rows) | (sides == 0))

        lost = ~kept(draw.last)
        small = self._count(sides, lost)
        if small.any():
            self._add_small(draw, sides[small], lambda sample: not kept(sample)[small].all())
        classes = labels.numpy() if by_class and labels is not None else np.array([])
        for class_id in np.unique(classes).tolist():
            self._class_draws[class_id] += 1
            members = classes == class_id
            if lost[members].all() and (step := draw.blame(lambda each: not kept(each)[members].any())):  # noqa: B023
                self._class_losses[class_id].add(-float(sides[members].max()), draw, step, draw.stats)
        return True

    def _see_regions(self, draw: Draw, objects: MaskObjects, source_map: SourceMap, has_boxes: bool) -> None:
        lost = ~objects.shown_in(source_map)

        def lacks(sample: Sample, which: Array) -> bool | None:
            found = draw.source_map(sample)
            return None if found is None else not objects.shown_in(found)[which].any()

        for class_id in np.unique(objects.classes[objects.counts]).tolist():
            self._class_draws[class_id] += 1
            members = objects.classes == class_id
            if lost[members].all() and (step := draw.blame(lambda each: lacks(each, members))):  # noqa: B023
                size = -float(objects.sides[members].max())
                self._class_losses[class_id].add(size, draw, step, draw.stats)
        if not has_boxes:
            small = objects.counts.copy()
            small[small] = self._count(objects.sides[small], lost[small])
            if small.any():
                self._add_small(draw, objects.sides[small], lambda sample: lacks(sample, small))

    def _count(self, sides: Array, lost: Array) -> Array:
        """Adds to the size bands, and gives the lost objects that are small."""
        size_bins = np.searchsorted(_BANDS, sides, side="right")
        np.add.at(self._seen, size_bins, 1)
        np.add.at(self._lost, size_bins, lost)
        small: Array = lost & (sides < _BANDS[2])
        return small

    def _add_small(self, draw: Draw, sides: Array, is_bad: Callable[[Sample], bool | None]) -> None:
        if (step := draw.blame(is_bad)) is not None:
            self._small.add(len(sides), draw, step, draw.stats)

    def _see_shrinking(self, draw: Draw, objects: MaskObjects, source_map: SourceMap) -> None:
        def loss(found: SourceMap | None) -> float | None:
            """None unless it shrinks, and has objects in view."""
            shares = (
                np.array([]) if found is None or found.downscale.max() < 1.3 else objects.shrunk_away(found)
            )
            return float(np.nanmean(shares)) if np.isfinite(shares).any() else None

        if len(self._shrinks) >= _FEWEST or (size := loss(source_map)) is None:
            return
        self._shrinks.append(size)
        if size > _SHRUNK_AWAY:
            # The first culprit stands for the others, since each search costs a run.
            step = next((case.step for case, _ in self._shrunk), None)
            if step is not None:
                self._shrunk.count(size, step.name)
                return
            step = draw.blame(
                lambda each: (found := draw.source_map(each)) and (loss(found) or 0) > _SHRUNK_AWAY
            )
            if step is not None:
                self._shrunk.add(size, draw, step, draw.stats)

    def size_bins(self) -> tuple[ObjectSizeBin, ...]:
        middle = (f"{low}–{high} px" for low, high in itertools.pairwise(_BANDS))
        labels = (f"under {_BANDS[0]} px", *middle, f"over {_BANDS[-1]} px")
        rows = zip(labels, self._seen.tolist(), self._lost.tolist(), strict=True)
        return tuple(ObjectSizeBin(*row) for row in rows if row[1])

    def findings(self) -> Iterator[Finding]:
        blamed = set()
        for case, sizes in self._shrunk:
            if 2 * len(sizes) >= len(self._shrinks):
                blamed.add(case.step.name)
                message = (
                    f"Shrinking drops thin and small objects {describe_frequency(len(sizes), len(self._shrinks))} that "
                    f"shrink: of those in view, {np.mean(sizes):.0%} is then gone from the mask."
                )
                yield self.finding("warning", case, message, _evidence(case, case.detail), "shrunk")
        for finding in (*self._lost_classes(), *self._lost_small()):
            if finding.step not in blamed:
                blamed.add(finding.step)
                yield finding
        for case, _ in sorted(self._empty, key=lambda each: self.step_index(each[0].step.name))[:1]:
            sizes = np.concatenate([each for _, each in self._empty])
            message = (
                f"Lost objects stay among the labels {describe_frequency(len(sizes), self._draws)}, as up to "
                f"{sizes.max():.0f} {'boxes' if sizes.max() > 1 else 'box'} with no area in the picture."
            )
            yield self.finding("warning", case, message, case.before_after(), "empty")

    def _loss_rates(self, fewest: int) -> dict[int, float]:
        return {
            class_id: sum(len(sizes) for _, sizes in tally) / self._class_draws[class_id]
            for class_id, tally in self._class_losses.items()
            if self._class_draws[class_id] >= fewest
        }

    def _lost_classes(self) -> Iterator[Finding]:
        rates = self._loss_rates(_FEWEST)
        often = sorted((each for each in rates if rates[each] > _OFTEN), key=rates.__getitem__, reverse=True)
        if often:
            case, _ = max(self._class_losses[often[0]], key=lambda each: len(each[1]))
            named = ", ".join(
                f"{case.detail.class_name(each)} in {percent(rates[each])}" for each in often[:3]
            )
            more = f" So are {len(often) - 3} more classes." if len(often) > 3 else ""
            message = f"Whole classes are cut off: {named} of the draws whose source has it.{more}"
            yield self.finding("warning", case, message, _evidence(case, case.detail), "cut")

    def _lost_small(self) -> Iterator[Finding]:
        seen, lost = self._seen[:3].sum(), self._lost[:3].sum()
        cases = sorted(self._small, key=lambda each: each[1].sum())
        if cases and seen >= _FEWEST and lost > _OFTEN * seen:
            case = cases[-1][0]
            message = (
                f"Objects under {_BANDS[2]} px are lost {percent(lost / seen)} of the time ({lost} of "
                f"{seen})."
            )
            # Training on patches leaves most objects out of each, by design.
            yield self.finding("note", case, message, _evidence(case, case.detail), "cut")


def _has_area(sample: Sample) -> torch.Tensor:
    assert sample.boxes is not None
    rank = len(sample.size)
    low, high = sample.boxes.clamp(min=0).minimum(torch.tensor(sample.size[::-1] * 2)).split(rank, dim=1)
    return torch.gt(high, low).all(1)


def _empty_boxes(sample: Sample) -> int:
    return 0 if sample.boxes is None else int((~_has_area(sample)).sum())


def _evidence(case: WorstCase, stats: SampleStats) -> list[Evidence]:
    """The real labels, as the probe's coordinates say that they went."""
    source, after = stats.sample, case.step.after
    if case.kind is InputKind.DATA:
        return list(case.before_after())
    ids, source_map = class_id_mask(source), CoordinateMask(source.size).read(after)
    mask = None if source_map is not None or ids is None else after.mask
    if ids is not None and source_map is not None:
        mask = torch.from_numpy(
            np.where(source_map.flat >= 0, ids.ravel()[source_map.flat], 0).astype(ids.dtype)
        )
    labels = None
    if source.box_labels is not None and after.box_labels is not None:
        labels = source.box_labels[after.box_labels.clamp(0, len(source.box_labels) - 1)]
    result = for_display(after._replace_unchecked(mask=mask, planes=None, box_labels=labels))
    return [
        Evidence("Source", for_display(source)),
        Evidence(f"After {case.step.name or 'the pipeline'}", result),
    ]
