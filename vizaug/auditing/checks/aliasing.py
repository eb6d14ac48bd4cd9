"""How much of a pattern that is too fine for the output comes through as a false one."""

import math
from collections.abc import Iterable, Iterator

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
_UNREADABLE = "Too little of the probe's stripes is left in the output to measure."


class Aliasing(Check):
    name = "aliasing"
    watches = (Kind.TRACED, Kind.STRIPES)
    needs_coordinates = True

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self.why_not = NO_COORDINATES
        self._left = Tally()
        self._shrinking = self._readable = 0

    def see(self, draw: Draw) -> None:
        if not draw.real.is_close:
            return
        if draw.located is None:
            self.miss(draw, NO_COORDINATES)
        elif draw.kind is Kind.STRIPES:
            self._see_stripes(draw, draw.located)
        elif draw.located.shrink.max() < LEAST_SHRINK:
            self.measure(draw)
        else:
            self._shrinking += 1

    def _see_stripes(self, draw: Draw, located: Origins) -> None:
        survival = _survival(draw.last, located, draw.design)
        if survival is None or survival > _SURVIVES:
            # A later step may leave too little of the probe, where the one that shrinks did not.
            survival = None
            for step, origins in draw.located_steps():
                left = _survival(step.after, origins, draw.design)
                if left is not None and origins.shrink.max() >= min(LEAST_SHRINK, located.shrink.max()):
                    survival = left
                if left is not None and left > _SURVIVES:
                    survival = left
                    self._left.add(left, draw, step, float(origins.shrink.max()))
                    break
        if survival is None:
            self.miss(draw, _UNREADABLE)
        else:
            self._readable += 1
            self.measure(draw)

    def suspects(self) -> Iterable[str | None]:
        return self._left.steps

    def doubt(self) -> str | None:
        return self.why_not if self._shrinking and not self._readable else super().doubt()

    def findings(self) -> Iterator[Finding]:
        for case, sizes in self._left:
            if len(sizes) >= min(2, self._readable):
                message = (
                    "It shrinks without a prefilter: stripes too fine for the output keep up to "
                    f"{percent(min(case.size, 1))} of their contrast, as a coarse pattern that was never "
                    f"there. The picture has then shrunk by {case.detail:.1f}."
                )
                sigma = round(0.4 * case.detail, 1)
                yield self.finding("warning", case, message, case.pictures(masks=False), sigma=sigma)


def _survival(sample: Sample, origins: Origins, waves: Waves) -> float | None:
    """The stripes' strength against the swell's, so that tone and noise cancel. None if unreadable."""
    flat, channels = origins.pairs(sample, 96**2)
    values, places = np.nan_to_num(channels.mean(0)), origins.places(flat)
    if len(values) < 200:
        return None
    values = values - values.mean()
    swell = _strength(values, waves.swell * places.sum(0))
    if swell < 0.25 * values.std() or not swell:  # little of the probe is left
        return None
    axes = zip(waves.stripes, origins.shrink, places, strict=True)
    found = [_strength(values, rate * place) for rate, shrink, place in axes if rate * shrink >= _TOO_FINE]
    return max(found, default=0.0) / swell


def _strength(values: Array, cycles: Array) -> float:
    return float(2 * abs(np.mean(values * np.exp(1j * math.tau * cycles))))
