"""Finds objects that a pipeline crops out, shrinks away, or leaves behind as empty boxes.

Objects are boxes, or connected regions of a class other than 0. If a crop is placed by the mask, single
regions cannot be traced, and only whole classes are counted.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import torch

from vizaug.auditing.adapters.base import Adapter
from vizaug.auditing.checks.base import Check, StepScores, WorstCase, describe_frequency
from vizaug.auditing.connected_components import label_components
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Evidence, Finding
from vizaug.auditing.sample_stats import COMMON_IGNORE_IDS, Array, SampleStats, class_id_mask, value_counts
from vizaug.auditing.source_map import CoordinateMask, SourceMap
from vizaug.auditing.statistics import ObjectSizeBin
from vizaug.auditing.value_stats import for_display
from vizaug.core.sample import Sample
from vizaug.core.text import percent

_SIZE_BINS = (8, 16, 32, 96)  # px, the side of a square of the same area; the first three bins count as small
_MIN_AREA = 4  # pixels; smaller regions are label noise
_MAX_LOSS_RATE = 0.5  # share of the draws that may lose a class, or of the small objects that may be lost
_MAX_SHRINK_LOSS = 0.25  # share of the objects in view that downscaling may drop
_MIN_OBSERVATIONS = 8  # before a rate is trusted
_MIN_DOWNSCALE = 1.3  # milder downscaling is not checked


class MaskObjects:
    """The objects of one mask, with a sample of each one's pixels."""

    def __init__(self, stats: SampleStats) -> None:
        ids = class_id_mask(stats.sample)
        assert ids is not None
        self.stats = stats
        self.regions = label_components(ids).ravel()
        self.areas = np.bincount(self.regions)
        some_pixel = np.zeros(len(self.areas), np.int64)
        some_pixel[self.regions] = np.arange(len(self.regions))
        self.classes = ids.ravel()[some_pixel].astype(np.int64)
        is_foreground = np.isin(self.classes, stats.classes) & (self.classes != 0)
        self.is_counted = is_foreground & (self.areas >= _MIN_AREA)
        self.sides = self.areas ** (1 / ids.ndim)
        more = np.random.default_rng(0).integers(0, ids.size, min(ids.size, 8_000))
        pixels = np.concatenate([some_pixel, more])
        self.pixels = pixels[self.is_counted[self.regions[pixels]]]

    def shown_in(self, source_map: SourceMap) -> Array:
        is_shown = np.zeros(len(self.areas), bool)
        is_shown[self.regions.take(source_map.shown)] = True
        return is_shown

    def shrunk_away(self, source_map: SourceMap) -> Array:
        """For each object, the share of its pixels in view that vanished. NaN if it is out of view."""
        cell = np.maximum(source_map.downscale, 1)[:, None]
        grid = np.full(np.ceil(source_map.source_size / cell[:, 0]).astype(int) + 2, -1, np.int32)
        flat = source_map.shown
        grid[tuple((source_map.coords(flat) / cell).astype(int) + 1)] = self.regions[flat]
        region, cells = self.regions[self.pixels], (source_map.coords(self.pixels) / cell).astype(int)
        offsets = itertools.product(range(3), repeat=grid.ndim)
        around = np.stack([grid[tuple(cells + np.array(offset)[:, None])] for offset in offsets])
        in_view = (around >= 0).mean(0) > 0.7
        gone = in_view & ~(around == region).any(0)
        count = len(self.areas)
        with np.errstate(invalid="ignore"):
            shares: Array = np.bincount(region, gone, count) / np.bincount(region, in_view, count)
        return shares


class LostObjectsCheck(Check):
    name = "lost-objects"
    input_kinds = (InputKind.DATA, InputKind.TRACED)
    needs_coordinates = True
    unmeasured_reason = "The data has neither boxes nor masks with a class other than 0."

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._objects: MaskObjects | None = None
        self._seen, self._lost = np.zeros((2, len(_SIZE_BINS) + 1), int)
        self._class_draws: Counter[int] = Counter()
        self._class_losses: dict[int, StepScores] = defaultdict(StepScores)
        self._small, self._shrunk, self._empty = StepScores(), StepScores(), StepScores()
        self._shrink_losses: list[float] = []
        self._probe_diverged = False  # a probe gave another image than its data draw
        self._draws = 0
        self.counted_draws = 0  # those whose objects are in `size_bins`

    def observe(self, draw: Draw) -> None:
        if draw.kind is InputKind.DATA:
            if not draw.trace.failure:
                self._draws += 1
                self._observe_empty_boxes(draw)
            return
        has_regions = bool(set(draw.stats.counts) & set(draw.stats.classes) - {0})
        boxes = draw.data_draw.source.boxes
        if not has_regions and (boxes is None or not len(boxes)):
            if not self.applies and draw.stats.sample.boxes is not None:
                self.unmeasured_reason = self.adapter.unsupported_reason("boxes") or self.unmeasured_reason
            return
        # If the mask steers the crop, the draws in which the probe happens to match are a biased sample.
        self._probe_diverged |= not draw.trace.failure and not draw.matches_data_draw
        # If the coordinate mask changes the run, repeat it with the real mask and numbered boxes.
        is_usable = not (draw.trace.failure or self._probe_diverged)
        numbered = draw if is_usable else self._with_numbered_boxes(draw.data_draw)
        has_boxes = numbered is not None and self._observe_boxes(numbered, by_class=not has_regions)
        is_measured = is_counted = has_boxes
        if has_regions and draw.output_map is not None:
            if self._objects is None or self._objects.stats is not draw.stats:
                self._objects = MaskObjects(draw.stats)
            self._observe_shrinking(draw, self._objects, draw.output_map)
            if not self._probe_diverged:
                self._observe_regions(draw, self._objects, draw.output_map, has_boxes)
                is_measured = is_counted = has_boxes or bool(self._objects.is_counted.any())
        if has_regions and (draw.output_map is None or self._probe_diverged):
            is_measured |= self._observe_classes(draw.data_draw)
        self.counted_draws += is_counted
        if is_measured:
            self.mark_measured(draw)
        else:
            self.mark_unmeasured(draw, "The objects cannot be followed through the pipeline.")

    def suspect_steps(self) -> Iterable[str | None]:
        """Among many classes some are always rare, so a few losses count only if no class was seen often."""
        if max(self._class_draws.values(), default=0) >= _MIN_OBSERVATIONS:
            return []
        often = [id_ for id_, rate in self._loss_rates(1).items() if rate > _MAX_LOSS_RATE]
        return [name for class_id in often for name in self._class_losses[class_id].steps]

    def _with_numbered_boxes(self, data_draw: Draw) -> Draw | None:
        if (boxes := data_draw.source.boxes) is None:
            return None
        sample = data_draw.stats.sample._replace_unchecked(box_labels=torch.arange(len(boxes)))
        draw = data_draw.repeat(InputKind.TRACED, self.adapter.probe(sample, data_draw.seed))
        return None if draw.trace.failure or any(step.mixes for step in draw.steps) else draw

    def _observe_classes(self, draw: Draw) -> bool:
        """Counts lost classes from the real mask alone. Returns False if that cannot tell."""

        def ids(sample: Sample) -> set[float] | None:
            mask = class_id_mask(sample)
            return None if mask is None else set(value_counts(mask))

        remaining = ids(draw.last)
        if remaining is None or not remaining <= {*draw.stats.counts, *COMMON_IGNORE_IDS, 0}:
            return False  # the ids were remapped
        present = set(draw.stats.counts) & set(draw.stats.classes) - {0}
        losses = {}
        for class_id in present - remaining:
            step = draw.blame(lambda sample: (kept := ids(sample)) and class_id not in kept)  # noqa: B023
            if step is None or step.before.size == step.after.size:
                return False  # the class may have been merged with another on purpose
            losses[class_id] = step
        self._class_draws.update(present)
        for class_id, step in losses.items():
            self._class_losses[class_id].add(0, draw, step, draw.stats)
        return True

    def _observe_empty_boxes(self, draw: Draw) -> None:
        if (count := _count_empty_boxes(draw.last)) > _count_empty_boxes(draw.source):
            step = draw.blame(lambda sample: _count_empty_boxes(sample) > _count_empty_boxes(draw.source))
            if step is not None:
                self._empty.add(count, draw, step)

    def _observe_boxes(self, draw: Draw, *, by_class: bool) -> bool:
        """Returns False if there are no boxes to follow."""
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
        small = self._count_by_size(sides, lost)
        if small.any() and (step := draw.blame(lambda sample: not kept(sample)[small].all())):
            self._small.add(int(small.sum()), draw, step, draw.stats)
        classes = labels.numpy() if by_class and labels is not None else np.array([])
        for class_id in np.unique(classes).tolist():
            self._class_draws[class_id] += 1
            members = classes == class_id
            if lost[members].all() and (step := draw.blame(lambda result: not kept(result)[members].any())):  # noqa: B023
                self._class_losses[class_id].add(-float(sides[members].max()), draw, step, draw.stats)
        return True

    def _observe_regions(
        self, draw: Draw, objects: MaskObjects, source_map: SourceMap, has_boxes: bool
    ) -> None:
        lost = ~objects.shown_in(source_map)

        def lacks(sample: Sample, selected: Array) -> bool | None:
            step_map = draw.source_map(sample)
            return None if step_map is None else not objects.shown_in(step_map)[selected].any()

        for class_id in np.unique(objects.classes[objects.is_counted]).tolist():
            self._class_draws[class_id] += 1
            members = objects.classes == class_id
            if lost[members].all() and (step := draw.blame(lambda result: lacks(result, members))):  # noqa: B023
                score = -float(objects.sides[members].max())
                self._class_losses[class_id].add(score, draw, step, draw.stats)
        if not has_boxes:
            small = objects.is_counted.copy()
            small[small] = self._count_by_size(objects.sides[small], lost[small])
            if small.any() and (step := draw.blame(lambda sample: lacks(sample, small))):
                self._small.add(int(small.sum()), draw, step, draw.stats)

    def _count_by_size(self, sides: Array, lost: Array) -> Array:
        """Adds objects to the size bins. Returns which of them are both lost and small."""
        size_bins = np.searchsorted(_SIZE_BINS, sides, side="right")
        np.add.at(self._seen, size_bins, 1)
        np.add.at(self._lost, size_bins, lost)
        small: Array = lost & (sides < _SIZE_BINS[2])
        return small

    def _observe_shrinking(self, draw: Draw, objects: MaskObjects, source_map: SourceMap) -> None:
        def loss(step_map: SourceMap | None) -> float | None:
            """The mean share lost. None unless the image is downscaled and objects are in view."""
            if step_map is None or step_map.downscale.max() < _MIN_DOWNSCALE:
                return None
            shares = objects.shrunk_away(step_map)
            return float(np.nanmean(shares)) if np.isfinite(shares).any() else None

        def is_lossy(sample: Sample) -> bool | None:
            step_map = draw.source_map(sample)
            return None if step_map is None else (loss(step_map) or 0) > _MAX_SHRINK_LOSS

        if len(self._shrink_losses) >= _MIN_OBSERVATIONS or (share := loss(source_map)) is None:
            return
        self._shrink_losses.append(share)
        if share > _MAX_SHRINK_LOSS:
            # Reuse the step that was blamed first, since each search costs a run.
            if self._shrunk.steps:
                self._shrunk.count(share, self._shrunk.steps[0])
            elif (step := draw.blame(is_lossy)) is not None:
                self._shrunk.add(share, draw, step, draw.stats)

    def size_bins(self) -> tuple[ObjectSizeBin, ...]:
        middle = (f"{low}–{high} px" for low, high in itertools.pairwise(_SIZE_BINS))
        labels = (f"under {_SIZE_BINS[0]} px", *middle, f"over {_SIZE_BINS[-1]} px")
        rows = zip(labels, self._seen.tolist(), self._lost.tolist(), strict=True)
        return tuple(ObjectSizeBin(*row) for row in rows if row[1])

    def findings(self) -> Iterator[Finding]:
        blamed = set()
        for case, scores in self._shrunk:
            if 2 * len(scores) >= len(self._shrink_losses):
                blamed.add(case.step.name)
                often = describe_frequency(len(scores), len(self._shrink_losses))
                message = (
                    f"Shrinking drops thin and small objects {often} that shrink: of those in view, "
                    f"{np.mean(scores):.0%} is then gone from the mask."
                )
                yield self.make_finding("warning", case, message, "shrunk", _evidence(case))
        for finding in (*self._lost_class_findings(), *self._small_object_findings()):
            if finding.step not in blamed:
                blamed.add(finding.step)
                yield finding
        for case, _ in sorted(self._empty, key=lambda entry: self.step_index(entry[0].step.name))[:1]:
            scores = np.concatenate([counts for _, counts in self._empty])
            often = describe_frequency(len(scores), self._draws)
            boxes = f"{scores.max():.0f} {'boxes' if scores.max() > 1 else 'box'} with no area in the picture"
            message = f"Lost objects stay among the labels {often}, as up to {boxes}."
            yield self.make_finding("warning", case, message, "empty")

    def _loss_rates(self, min_draws: int) -> dict[int, float]:
        return {
            class_id: sum(len(scores) for _, scores in step_scores) / self._class_draws[class_id]
            for class_id, step_scores in self._class_losses.items()
            if self._class_draws[class_id] >= min_draws
        }

    def _lost_class_findings(self) -> Iterator[Finding]:
        rates = self._loss_rates(_MIN_OBSERVATIONS)
        often = sorted((id_ for id_ in rates if rates[id_] > _MAX_LOSS_RATE), key=lambda id_: -rates[id_])
        if often:
            case, _ = max(self._class_losses[often[0]], key=lambda entry: len(entry[1]))
            named = ", ".join(f"{case.detail.class_name(id_)} in {percent(rates[id_])}" for id_ in often[:3])
            more = f" So are {len(often) - 3} more classes." if len(often) > 3 else ""
            message = f"Whole classes are cut off: {named} of the draws whose source has it.{more}"
            yield self.make_finding("warning", case, message, "cut", _evidence(case))

    def _small_object_findings(self) -> Iterator[Finding]:
        seen, lost = self._seen[:3].sum(), self._lost[:3].sum()
        cases = sorted(self._small, key=lambda entry: entry[1].sum())
        if cases and seen >= _MIN_OBSERVATIONS and lost > _MAX_LOSS_RATE * seen:
            case = cases[-1][0]
            message = (
                f"Objects under {_SIZE_BINS[2]} px are lost {percent(lost / seen)} of the time ({lost} of "
                f"{seen})."
            )
            # Training on patches leaves most objects out of each, by design.
            yield self.make_finding("note", case, message, "cut", _evidence(case))


def _has_area(sample: Sample) -> torch.Tensor:
    assert sample.boxes is not None
    rank = len(sample.size)
    low, high = sample.boxes.clamp(min=0).minimum(torch.tensor(sample.size[::-1] * 2)).split(rank, dim=1)
    return torch.gt(high, low).all(1)


def _count_empty_boxes(sample: Sample) -> int:
    return 0 if sample.boxes is None else int((~_has_area(sample)).sum())


def _evidence(case: WorstCase) -> list[Evidence]:
    """Pictures with the real labels, moved as the coordinate mask was. `case.detail` is a SampleStats."""
    source, after = case.detail.sample, case.step.after
    if case.kind is InputKind.DATA:
        return list(case.before_after())
    ids, source_map = class_id_mask(source), CoordinateMask(source.size).read(after)
    mask = None if source_map is not None or ids is None else after.mask
    if ids is not None and source_map is not None:
        indices = source_map.flat_index
        mask = torch.from_numpy(np.where(indices >= 0, ids.ravel()[indices], 0).astype(ids.dtype))
    labels = None
    if source.box_labels is not None and after.box_labels is not None:
        labels = source.box_labels[after.box_labels.clamp(0, len(source.box_labels) - 1)]
    result = for_display(after._replace_unchecked(mask=mask, planes=None, box_labels=labels))
    title = f"After {case.step.name or 'the pipeline'}"
    return [Evidence("Source", for_display(source)), Evidence(title, result)]
