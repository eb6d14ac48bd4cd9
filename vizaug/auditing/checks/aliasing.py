"""How much of a pattern that is too fine for the output comes through as a false one."""

import math
from collections.abc import Iterator

import numpy as np

from vizaug.auditing.adapters.base import Adapter
from vizaug.auditing.checks.base import NO_COORDINATES, Check, Tally
from vizaug.auditing.draws import Draw, Kind
from vizaug.auditing.facts import Array
from vizaug.auditing.findings import Finding
from vizaug.auditing.origins import Origins
from vizaug.auditing.probes import Waves
from vizaug.core.sample import Sample
from vizaug.core.wording import percent

LEAST_SHRINK = 1.6
_TOO_FINE = 0.66  # cycles for each output pixel, of which 0.5 can be shown
_SURVIVES = 0.33  # an area average leaves up to 0.25


class Aliasing(Check):
    name = "aliasing"
    watches = (Kind.TRACED, Kind.STRIPES)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self.why_not = NO_COORDINATES
        self._left = Tally()
        self._draws = 0

    def see(self, draw: Draw) -> None:
        if draw.located is None:
            return
        if draw.kind is Kind.TRACED:
            self.has_measured |= bool(draw.located.shrink.max() < LEAST_SHRINK)  # nothing shrinks
            return
        self.has_measured = True
        self._draws += 1
        if _survival(draw.last, draw.located, draw.design) > _SURVIVES:
            for step, origins in draw.located_steps():
                if (left := _survival(step.after, origins, draw.design)) > _SURVIVES:
                    self._left.add(left, draw, step, float(origins.shrink.max()))
                    return

    def findings(self) -> Iterator[Finding]:
        for case, sizes in self._left:
            if len(sizes) >= min(2, self._draws):
                message = (
                    f"It shrinks by {case.detail:.1f} without a prefilter: stripes too fine for the "
                    "output keep "
                    f"{percent(min(case.size, 1))} of their contrast, as a coarse pattern that was "
                    "never there."
                )
                sigma = round(0.4 * case.detail, 1)
                yield self.finding("warning", case, message, case.pictures(masks=False), sigma=sigma)


def _survival(sample: Sample, origins: Origins, waves: Waves) -> float:
    """The stripes' strength against the swell's, so that no change of tone, nor noise, counts."""
    flat, channels = origins.pairs(sample, 96**2)
    values, places = np.nan_to_num(channels.mean(0)), origins.places(flat)
    if len(values) < 200:
        return 0.0
    values = values - values.mean()
    swell = _strength(values, waves.swell * places.sum(0))
    if swell < 0.25 * values.std() or not swell:  # little of the probe is left
        return 0.0
    axes = zip(waves.stripes, origins.shrink, places, strict=True)
    found = [_strength(values, rate * place) for rate, shrink, place in axes if rate * shrink >= _TOO_FINE]
    return max(found, default=0.0) / swell


def _strength(values: Array, cycles: Array) -> float:
    return float(2 * abs(np.mean(values * np.exp(1j * math.tau * cycles))))
