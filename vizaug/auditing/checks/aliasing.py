"""How much of a pattern that is too fine for the output comes through as a false one."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from vizaug.auditing.adapters.base import Adapter
from vizaug.auditing.checks.base import NO_COORDINATES, Check, StepScores
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Finding
from vizaug.auditing.probes import StripeFrequencies
from vizaug.auditing.sample_stats import Array
from vizaug.auditing.source_map import SourceMap
from vizaug.core.sample import Sample
from vizaug.core.text import percent

MIN_DOWNSCALE = 1.6
_TOO_FINE = 0.66  # cycles for each output pixel, of which 0.5 can be shown
_SURVIVES = 0.33  # an area average leaves up to 0.25
_UNREADABLE = "Too little of the probe's stripes is left in the output to measure."


class AliasingCheck(Check):
    name = "aliasing"
    input_kinds = (InputKind.TRACED, InputKind.STRIPES)
    needs_coordinates = True

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self.unmeasured_reason = NO_COORDINATES
        self._left = StepScores()
        self._shrinking = self._readable = 0

    def observe(self, draw: Draw) -> None:
        if not draw.data_draw.inspect_steps:
            return
        if draw.output_map is None:
            self.mark_unmeasured(draw, NO_COORDINATES)
        elif draw.kind is InputKind.STRIPES:
            self._see_stripes(draw, draw.output_map)
        elif draw.output_map.downscale.max() < MIN_DOWNSCALE:
            self.mark_measured(draw)
        else:
            self._shrinking += 1

    def _see_stripes(self, draw: Draw, output_map: SourceMap) -> None:
        survival = _survival(draw.last, output_map, draw.probe_params)
        if survival is None or survival > _SURVIVES:
            # A later step may leave too little of the probe, where the one that shrinks did not.
            survival = None
            for step, source_map in draw.step_maps():
                left = _survival(step.after, source_map, draw.probe_params)
                if left is not None and source_map.downscale.max() >= min(
                    MIN_DOWNSCALE, output_map.downscale.max()
                ):
                    survival = left
                if left is not None and left > _SURVIVES:
                    survival = left
                    self._left.add(left, draw, step, float(source_map.downscale.max()))
                    break
        if survival is None:
            self.mark_unmeasured(draw, _UNREADABLE)
        else:
            self._readable += 1
            self.mark_measured(draw)

    def suspect_steps(self) -> Iterable[str | None]:
        return self._left.steps

    def not_checked_reason(self) -> str | None:
        return (
            self.unmeasured_reason if self._shrinking and not self._readable else super().not_checked_reason()
        )

    def findings(self) -> Iterator[Finding]:
        for case, sizes in self._left:
            if len(sizes) >= min(2, self._readable):
                message = (
                    "It shrinks without a prefilter: stripes too fine for the output keep up to "
                    f"{percent(min(case.size, 1))} of their contrast, as a coarse pattern that was never "
                    f"there. The picture has then shrunk by {case.detail:.1f}."
                )
                sigma = round(0.4 * case.detail, 1)
                yield self.finding("warning", case, message, case.before_after(masks=False), sigma=sigma)


def _survival(sample: Sample, source_map: SourceMap, waves: StripeFrequencies) -> float | None:
    """The stripes' strength against the swell's, so that tone and noise cancel. None if unreadable."""
    flat, channels = source_map.pairs(sample, 96**2)
    values, coords = np.nan_to_num(channels.mean(0)), source_map.coords(flat)
    if len(values) < 200:
        return None
    values = values - values.mean()
    low_frequency = _strength(values, waves.low_frequency * coords.sum(0))
    if low_frequency < 0.25 * values.std() or not low_frequency:  # little of the probe is left
        return None
    axes = zip(waves.stripes, source_map.downscale, coords, strict=True)
    found = [
        _strength(values, rate * place) for rate, downscale, place in axes if rate * downscale >= _TOO_FINE
    ]
    return max(found, default=0.0) / low_frequency


def _strength(values: Array, cycles: Array) -> float:
    return float(2 * abs(np.mean(values * np.exp(1j * math.tau * cycles))))
