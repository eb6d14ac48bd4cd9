"""Finds downscaling without a prefilter: stripes too fine for the output should vanish, but survive."""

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

MIN_DOWNSCALE = 1.6  # milder downscaling is not checked
_MIN_FREQUENCY = 0.66  # cycles per output pixel of the stripes that count; the Nyquist limit is 0.5
_MAX_SURVIVAL = 0.33  # share of the stripes' contrast; an area average leaves up to 0.25
_UNREADABLE = "Too little of the probe's stripes is left in the output to measure."


class AliasingCheck(Check):
    name = "aliasing"
    input_kinds = (InputKind.TRACED, InputKind.STRIPES)
    shows_masks = False
    needs_coordinates = True
    unmeasured_reason = NO_COORDINATES

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._survivals = StepScores()
        self._shrinking_draws = self._readable_draws = 0

    def observe(self, draw: Draw) -> None:
        if not draw.data_draw.inspect_steps:
            return
        if draw.output_map is None:
            self.mark_unmeasured(draw, NO_COORDINATES)
        elif draw.kind is InputKind.STRIPES:
            self._observe_stripes(draw, draw.output_map)
        elif draw.output_map.downscale.max() < MIN_DOWNSCALE:
            self.mark_measured(draw)
        else:
            self._shrinking_draws += 1

    def _observe_stripes(self, draw: Draw, output_map: SourceMap) -> None:
        survival = _measure_survival(draw.last, output_map, draw.probe_params)
        if survival is None or survival > _MAX_SURVIVAL:
            # Measure after each step, since a later one may hide the probe.
            survival, min_downscale = None, min(MIN_DOWNSCALE, output_map.downscale.max())
            for step, source_map in draw.step_maps():
                step_survival = _measure_survival(step.after, source_map, draw.probe_params)
                if step_survival is not None and source_map.downscale.max() >= min_downscale:
                    survival = step_survival
                if step_survival is not None and step_survival > _MAX_SURVIVAL:
                    survival = step_survival
                    self._survivals.add(step_survival, draw, step, float(source_map.downscale.max()))
                    break
        if survival is None:
            self.mark_unmeasured(draw, _UNREADABLE)
        else:
            self._readable_draws += 1
            self.mark_measured(draw)

    def suspect_steps(self) -> Iterable[str | None]:
        return self._survivals.steps

    def not_checked_reason(self) -> str | None:
        is_unreadable = self._shrinking_draws and not self._readable_draws
        return self.unmeasured_reason if is_unreadable else super().not_checked_reason()

    def findings(self) -> Iterator[Finding]:
        for case, scores in self._survivals:
            if len(scores) >= min(2, self._readable_draws):
                message = (
                    "It shrinks without a prefilter: stripes too fine for the output keep up to "
                    f"{percent(min(case.score, 1))} of their contrast, as a coarse pattern that was never "
                    f"there. The picture has then shrunk by {case.detail:.1f}."
                )
                sigma = round(0.4 * case.detail, 1)
                yield self.make_finding("warning", case, message, sigma=sigma)


def _measure_survival(sample: Sample, source_map: SourceMap, waves: StripeFrequencies) -> float | None:
    """The stripes' amplitude over the slow wave's, so that changes of tone cancel. None if unreadable."""
    flat, channels = source_map.sample_pixels(sample, 96**2)
    values, coords = np.nan_to_num(channels.mean(0)), source_map.coords(flat)
    if len(values) < 200:
        return None
    values = values - values.mean()
    low_frequency = _amplitude(values, waves.low_frequency * coords.sum(0))
    if low_frequency < 0.25 * values.std() or not low_frequency:  # little of the probe is left
        return None
    axes = zip(waves.stripes, source_map.downscale, coords, strict=True)
    too_fine = [rate * position for rate, downscale, position in axes if rate * downscale >= _MIN_FREQUENCY]
    amplitudes = [_amplitude(values, cycles) for cycles in too_fine]
    return max(amplitudes, default=0.0) / low_frequency


def _amplitude(values: Array, cycles: Array) -> float:
    return float(2 * abs(np.mean(values * np.exp(1j * math.tau * cycles))))
