"""Accumulates the report's statistics, draw by draw."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Finding
from vizaug.auditing.sample_stats import Array, as_array, class_id_mask, subsample_slices, value_counts
from vizaug.auditing.source_map import PARTNER_ID, SourceMap
from vizaug.auditing.statistics import (
    AuditStatistics,
    ClassShareChange,
    ObjectSizeBin,
    ValueHistogram,
    WorstDraw,
)
from vizaug.auditing.value_stats import saturated_fraction
from vizaug.core.sample import Sample
from vizaug.core.warp import Warp

_CELLS = 48  # along each side of the map of where patches fall
_HISTOGRAM_BINS = 64
_MAX_CHANNELS = 4
_VALUES_PER_DRAW = 40**2
_MAX_HISTOGRAM_DRAWS = 1000
_MAX_WORST_DRAWS = 8


class StatisticsCollector:
    def __init__(self) -> None:
        self._names: dict[int, str] = {}
        self._shares: tuple[dict[int, float], ...] = (defaultdict(float), defaultdict(float))
        self._mask_draws = 0
        self._values: tuple[list[Array], ...] = ([], [])
        self._paddings: list[float] = []
        self._coverage = torch.zeros(_CELLS, _CELLS)
        self._coverage_draws = 0
        self._worst_by_kind: dict[str, list[tuple[float, WorstDraw]]] = defaultdict(list)

    def observe(self, draw: Draw) -> None:
        if draw.kind is InputKind.DATA and not draw.trace.failure:
            self._observe_values(draw)
            self._observe_classes(draw)
            if (warp := _warp_2d(draw)) is not None:
                self._add_coverage(warp.to_output(_cell_centres(warp.source_size, (_CELLS, _CELLS)))[1])
        elif draw.kind is InputKind.TRACED:
            self._observe_geometry(draw)

    def _observe_values(self, draw: Draw) -> None:
        before, after = (_subsample_channels(sample) for sample in (draw.stats.sample, draw.last))
        for history, values in zip(self._values, (before, after), strict=True):
            if len(history) < _MAX_HISTOGRAM_DRAWS and (not history or len(history[0]) == len(values)):
                history.append(values)
        if saturated_fraction(after) > saturated_fraction(before) + 0.2:
            share = saturated_fraction(as_array(draw.last.image.flatten(1)))
            why = f"{share:.0%} of the values are at the darkest or the brightest"
            self._add_bad_draw("flat", share, draw, why)

    def _observe_classes(self, draw: Draw) -> None:
        stats, after = draw.stats, _class_shares(draw.last)
        if not stats.counts or after is None:
            return
        self._mask_draws += 1
        total = sum(stats.counts.values())
        before = {class_id: count / total for class_id, count in stats.counts.items()}
        for sums, shares in zip(self._shares, (before, after), strict=True):
            for class_id, share in shares.items():
                sums[class_id] += share
        self._names |= {id_: "ignored" for id_ in (stats.sample.ignore, draw.last.ignore) if id_ is not None}
        self._names |= stats.sample.classes
        present = [id_ for id_ in stats.classes if id_ in before]
        if lost := [id_ for id_ in present if id_ not in after]:
            why = f"{len(lost)} of {len(present)} classes {'is' if len(lost) == 1 else 'are'} gone"
            self._add_bad_draw("classes", len(lost) / len(present), draw, why)

    def _observe_geometry(self, draw: Draw) -> None:
        """Uses the coordinate mask if the probe ran like the data draw, and otherwise that draw's warp."""
        warp = _warp_2d(draw.data_draw)
        if (source_map := draw.output_map) is not None and draw.matches_data_draw:
            padding = float(np.mean((source_map.flat_index < 0) & (class_id_mask(draw.last) != PARTNER_ID)))
            if warp is None and len(draw.source.size) == 2:
                self._add_coverage(_covered_cells(source_map))
        elif warp is not None:
            padding = 1 - float(warp.to_source(_cell_centres(warp.size, warp.size))[1].float().mean())
        else:
            return
        self._paddings.append(padding)
        if padding > 0.02:
            self._add_bad_draw("padding", padding, draw, f"{padding:.0%} is padding")

    def _add_coverage(self, covered: Tensor) -> None:
        self._coverage += covered
        self._coverage_draws += 1

    def _add_bad_draw(self, kind: str, score: float, draw: Draw, why: str) -> None:
        worst = WorstDraw(draw.stats.index, draw.stats.sample.name, draw.seed, why)
        self._worst_by_kind[kind] = sorted([*self._worst_by_kind[kind], (-score, worst)])[:3]

    def statistics(
        self, objects: tuple[ObjectSizeBin, ...], object_draws: int, findings: Sequence[Finding]
    ) -> AuditStatistics:
        before, after = self._shares
        classes = {}
        for id_ in sorted({*before, *after}):
            means = (sums.get(id_, 0.0) / self._mask_draws for sums in self._shares)
            classes[id_] = ClassShareChange(self._names.get(id_, str(id_)), *means)
        errors = [
            WorstDraw(finding.sample_index, finding.sample_name, finding.seed, f"Shows {finding.check} best")
            for finding in findings
            if finding.severity == "error"
        ]
        others = [worst for _, worst in sorted(chain(*self._worst_by_kind.values()))]
        worst: dict[tuple[int, int], WorstDraw] = {}
        for draw in (*errors, *others):
            worst.setdefault((draw.sample_index, draw.seed), draw)
        return AuditStatistics(
            classes,
            objects,
            float(np.mean(self._paddings)) if self._paddings else None,
            _histogram(self._values[0]),
            _histogram(self._values[1]),
            self._coverage / self._coverage_draws if self._coverage_draws else None,
            tuple(worst.values())[:_MAX_WORST_DRAWS],
            object_draws,
            len(self._paddings),
        )


def _warp_2d(draw: Draw) -> Warp | None:
    return draw.trace.warp if len(draw.source.size) == 2 else None


def _subsample_channels(sample: Sample) -> Array:
    values = as_array(sample.image[(slice(_MAX_CHANNELS), *subsample_slices(sample.size, _VALUES_PER_DRAW))])
    return values.astype(np.float32).reshape(len(values), -1)


def _class_shares(sample: Sample) -> dict[int, float] | None:
    if sample.mask is None:
        return None
    if (ids := class_id_mask(sample)) is None:
        means = sample.mask.flatten(1).float().mean(1).tolist()
        class_ids = sample.planes or range(len(means))
        return {id_: mean for id_, mean in zip(class_ids, means, strict=True) if mean}
    ids = np.nan_to_num(ids, posinf=0, neginf=0).round() if ids.dtype.kind == "f" else ids
    return {int(value): count / ids.size for value, count in value_counts(ids).items()}


def _cell_centres(size: tuple[int, ...], cells: tuple[int, ...]) -> Tensor:
    ys, xs = ((torch.arange(count) + 0.5) * side / count for side, count in zip(size, cells, strict=True))
    return torch.stack(torch.meshgrid(xs, ys, indexing="xy"), dim=-1)


def _covered_cells(source_map: SourceMap) -> Tensor:
    """Which cells of the source the output shows. Cells are kept large enough not to be missed by chance."""
    size = np.array(source_map.source_size)
    cells = np.clip(size / (1.5 * np.maximum(source_map.downscale, 1)), 1, 4 * _CELLS).astype(int)
    hit = np.zeros(cells, np.float32)
    hit[tuple(source_map.coords(source_map.shown) * cells[:, None] // size[:, None])] = 1
    return interpolate(torch.from_numpy(hit)[None, None], (_CELLS, _CELLS), mode="area")[0, 0]


def _histogram(parts: Sequence[Array]) -> ValueHistogram | None:
    values = np.concatenate(parts, axis=1).astype(np.float64) if parts else np.zeros((0, 0))
    finite = values[np.isfinite(values)]
    if not finite.size:
        return None
    low, high = finite.min(), finite.max()
    if (finite == finite.round()).all():  # bins of whole levels, or the histogram looks like a comb
        width = np.ceil((high - low + 1) / _HISTOGRAM_BINS)
        edges = low - 0.5 + width * np.arange(np.ceil((high - low + 1) / width) + 1)
    else:
        edges = np.linspace(low, high if high > low else low + 1, _HISTOGRAM_BINS + 1)
    counts = np.stack([np.histogram(channel[np.isfinite(channel)], edges)[0] for channel in values])
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    return ValueHistogram(torch.from_numpy(edges), torch.from_numpy(shares))
