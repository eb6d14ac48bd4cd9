"""Adds up the statistics, draw by draw."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Finding
from vizaug.auditing.sample_stats import (
    Array,
    as_array,
    class_id_mask,
    saturated_fraction,
    subsample_slices,
    value_counts,
)
from vizaug.auditing.source_map import PARTNER_ID, SourceMap
from vizaug.auditing.statistics import (
    AuditStatistics,
    ClassShareChange,
    ObjectSizeBin,
    ValueHistogram,
    WorstDraw,
)
from vizaug.core.sample import Sample
from vizaug.core.warp import Warp

_CELLS = 48
_BINS = 64
_MOST_CHANNELS = 4
_VALUES_A_DRAW = 40**2
_MOST_DRAWS_OF_VALUES = 1000
_WORST = 8


class StatisticsCollector:
    def __init__(self) -> None:
        self._names: dict[int, str] = {}
        self._shares: tuple[dict[int, float], ...] = (defaultdict(float), defaultdict(float))
        self._masks = 0
        self._values: tuple[list[Array], ...] = ([], [])
        self._paddings: list[float] = []
        self._coverage = torch.zeros(_CELLS, _CELLS)
        self._covered = 0
        self._bad: dict[str, list[tuple[float, WorstDraw]]] = defaultdict(list)

    def observe(self, draw: Draw) -> None:
        if draw.kind is InputKind.DATA and not draw.trace.failure:
            self._see_values(draw)
            self._see_classes(draw)
            if (warp := _flat_warp(draw)) is not None:
                self._cover(warp.to_output(_centres(warp.source_size, (_CELLS, _CELLS)))[1])
        elif draw.kind is InputKind.TRACED:
            self._see_geometry(draw)

    def _see_values(self, draw: Draw) -> None:
        before, after = (_some_values(sample) for sample in (draw.stats.sample, draw.last))
        for kept, values in zip(self._values, (before, after), strict=True):
            if len(kept) < _MOST_DRAWS_OF_VALUES and (not kept or len(kept[0]) == len(values)):
                kept.append(values)
        if saturated_fraction(after) > saturated_fraction(before) + 0.2:
            flat = saturated_fraction(as_array(draw.last.image.flatten(1)))
            self._note("flat", flat, draw, f"{flat:.0%} of the values are at the darkest or the brightest")

    def _see_classes(self, draw: Draw) -> None:
        stats, after = draw.stats, _class_shares(draw.last)
        if not stats.counts or after is None:
            return
        self._masks += 1
        total = sum(stats.counts.values())
        before = {class_id: count / total for class_id, count in stats.counts.items()}
        for sums, shares in zip(self._shares, (before, after), strict=True):
            for class_id, share in shares.items():
                sums[class_id] += share
        self._names |= {
            each: "ignored" for each in (stats.sample.ignore, draw.last.ignore) if each is not None
        }
        self._names |= stats.sample.classes
        present = [each for each in stats.classes if each in before]
        if lost := [each for each in present if each not in after]:
            why = f"{len(lost)} of {len(present)} classes {'is' if len(lost) == 1 else 'are'} gone"
            self._note("classes", len(lost) / len(present), draw, why)

    def _see_geometry(self, draw: Draw) -> None:
        """From the probe's coordinates where it went as the real draw did, else from that one's warp."""
        warp = _flat_warp(draw.data_draw)
        if (source_map := draw.output_map) is not None and draw.matches_data_draw:
            padding = float(np.mean((source_map.flat < 0) & (class_id_mask(draw.last) != PARTNER_ID)))
            if warp is None and len(draw.source.size) == 2:
                self._cover(_covered(source_map))
        elif warp is not None:
            padding = 1 - float(warp.to_source(_centres(warp.size, warp.size))[1].float().mean())
        else:
            return
        self._paddings.append(padding)
        if padding > 0.02:
            self._note("padding", padding, draw, f"{padding:.0%} is padding")

    def _cover(self, covered: Tensor) -> None:
        self._coverage += covered
        self._covered += 1

    def _note(self, kind: str, size: float, draw: Draw, why: str) -> None:
        worst = WorstDraw(draw.stats.index, draw.stats.sample.name, draw.seed, why)
        self._bad[kind] = sorted([*self._bad[kind], (-size, worst)])[:3]

    def statistics(
        self, objects: tuple[ObjectSizeBin, ...], object_draws: int, findings: Sequence[Finding]
    ) -> AuditStatistics:
        before, after = self._shares
        classes = {
            each: ClassShareChange(
                self._names.get(each, str(each)),
                before.get(each, 0.0) / self._masks,
                after.get(each, 0.0) / self._masks,
            )
            for each in sorted({*before, *after})
        }
        errors = [
            WorstDraw(each.sample_index, each.sample_name, each.seed, f"Shows {each.check} best")
            for each in findings
            if each.severity == "error"
        ]
        others = [worst for _, worst in sorted(each for kind in self._bad.values() for each in kind)]
        worst: dict[tuple[int, int], WorstDraw] = {}
        for each in (*errors, *others):
            worst.setdefault((each.sample_index, each.seed), each)
        return AuditStatistics(
            classes,
            objects,
            float(np.mean(self._paddings)) if self._paddings else None,
            _histogram(self._values[0]),
            _histogram(self._values[1]),
            self._coverage / self._covered if self._covered else None,
            tuple(worst.values())[:_WORST],
            object_draws,
            len(self._paddings),
        )


def _flat_warp(draw: Draw) -> Warp | None:
    return draw.trace.warp if len(draw.source.size) == 2 else None


def _some_values(sample: Sample) -> Array:
    values = as_array(sample.image[(slice(_MOST_CHANNELS), *subsample_slices(sample.size, _VALUES_A_DRAW))])
    return values.astype(np.float32).reshape(len(values), -1)


def _class_shares(sample: Sample) -> dict[int, float] | None:
    if sample.mask is None:
        return None
    if (ids := class_id_mask(sample)) is None:
        means = sample.mask.flatten(1).float().mean(1).tolist()
        return {
            each: mean for each, mean in zip(sample.planes or range(len(means)), means, strict=True) if mean
        }
    ids = np.nan_to_num(ids, posinf=0, neginf=0).round() if ids.dtype.kind == "f" else ids
    return {int(value): count / ids.size for value, count in value_counts(ids).items()}


def _centres(size: tuple[int, ...], cells: tuple[int, ...]) -> Tensor:
    ys, xs = ((torch.arange(count) + 0.5) * side / count for side, count in zip(size, cells, strict=True))
    return torch.stack(torch.meshgrid(xs, ys, indexing="xy"), dim=-1)


def _covered(source_map: SourceMap) -> Tensor:
    """The cells that the output shows. They are first made large enough that none is missed by chance."""
    size = np.array(source_map.source_size)
    cells = np.clip(size / (1.5 * np.maximum(source_map.downscale, 1)), 1, 4 * _CELLS).astype(int)
    hit = np.zeros(cells, np.float32)
    hit[tuple(source_map.coords(source_map.flat[source_map.flat >= 0]) * cells[:, None] // size[:, None])] = 1
    return interpolate(torch.from_numpy(hit)[None, None], (_CELLS, _CELLS), mode="area")[0, 0]


def _histogram(parts: Sequence[Array]) -> ValueHistogram | None:
    values = np.concatenate(parts, axis=1).astype(np.float64) if parts else np.zeros((0, 0))
    finite = values[np.isfinite(values)]
    if not finite.size:
        return None
    low, high = finite.min(), finite.max()
    if (finite == finite.round()).all():  # whole levels in each bin, or rounding draws a comb
        width = np.ceil((high - low + 1) / _BINS)
        edges = low - 0.5 + width * np.arange(np.ceil((high - low + 1) / width) + 1)
    else:
        edges = np.linspace(low, high if high > low else low + 1, _BINS + 1)
    counts = np.stack([np.histogram(channel[np.isfinite(channel)], edges)[0] for channel in values])
    return ValueHistogram(
        torch.from_numpy(edges), torch.from_numpy(counts / counts.sum(1, keepdims=True).clip(1))
    )
