"""How each of a sample's extras is displayed, in the app and in figures alike."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vizaug.core.extra import Extra
from vizaug.core.sample import Sample
from vizaug.pipeline.inputs import extra_as_sample
from vizaug.render.colour_maps import colourise_flow, colourise_ids, colourise_values
from vizaug.render.display import DisplaySettings, describe_image, format_number, to_numpy

ARROW_COLOUR = "#1b1e2b"
_ARROWS_ACROSS = 12
_MAX_MEASURED_SIDE = 1024  # a larger extra's scale comes from every nth pixel


class ExtraPicture(NamedTuple):
    """An extra, ready to draw.

    Attributes:
        sample: Its image is the extra's data, so that the real values can be read from it.
        scale: The values at the ends of the heat map's colours, if it has those.
        arrows: (P, 2) as x and y, where each pair of points is a line.
    """

    name: str
    sample: Sample
    display: DisplaySettings
    caption: str
    scale: tuple[float, float] | None = None
    arrows: NDArray[Any] | None = None


def extra_pictures(output: Sample, source: Sample, display: DisplaySettings) -> list[ExtraPicture]:
    """The output's extras. Values are scaled as in the `source`, so a crop does not change their colours."""
    return [
        _picture(name, extra, source.extras.get(name, extra), output, display)
        for name, extra in output.extras.items()
    ]


def _picture(name: str, extra: Extra, source: Extra, owner: Sample, display: DisplaySettings) -> ExtraPicture:
    data = extra.data.reshape(-1, *owner.size)
    sample = extra_as_sample(extra, owner) if extra.kind == "image" else Sample(data)
    nodata = owner.nodata if extra.kind == "image" and data.is_floating_point() else None
    sample = sample._replace_unchecked(name=owner.name, affine=owner.affine, nodata=nodata)
    caption = describe_image(sample)
    if extra.kind == "image":  # the user's window and bands were chosen for the main image
        is_alike = (len(data), data.dtype) == (len(owner.image), owner.image.dtype)
        return ExtraPicture(name, sample, display if is_alike else DisplaySettings(), caption)
    if extra.kind == "flow" and len(owner.size) == 2:
        return _flow_picture(name, sample, caption)
    caption += "\nThe first channel is shown" * (len(data) > 1)
    if extra.kind == "ids":
        sample = sample._replace_unchecked(ignore=owner.ignore if extra.ignore is None else extra.ignore)
        return ExtraPicture(name, sample, DisplaySettings(colour_map=colourise_ids), caption)
    values = _subsample(to_numpy(source.data if len(data) == 1 else source.data[0]))
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    scale = (low, high if high > low else low + max(1.0, abs(low)))
    sample = sample._replace_unchecked(value_range=scale)
    return ExtraPicture(name, sample, DisplaySettings(colour_map=colourise_values), caption, scale)


def _flow_picture(name: str, sample: Sample, caption: str) -> ExtraPicture:
    flow = to_numpy(sample.image)
    lengths = np.hypot(*_subsample(flow).astype(np.float64))
    longest = float(lengths[np.isfinite(lengths)].max(initial=0))
    pitch = max(1, round(max(sample.size) / _ARROWS_ACROSS))
    # Arrows have their true length, unless they would then be too short to see or would cross the picture.
    is_legible = not longest or pitch / 3 <= longest <= 2 * pitch
    gain = 1.0 if is_legible else float(f"{pitch / longest:.1g}")
    arrows = "true to length" if gain == 1 else f"× {gain:g}"
    caption += f"\nUp to {format_number(longest)} px · arrows {arrows}"
    sample = sample._replace_unchecked(value_range=(0.0, longest or 1.0))
    display = DisplaySettings(colour_map=colourise_flow)
    return ExtraPicture(name, sample, display, caption, arrows=_arrows(flow, pitch, gain))


def _arrows(flow: NDArray[Any], pitch: int, gain: float) -> NDArray[Any]:
    """The shaft and two barbs of an arrow from every `pitch`th pixel. Points are complex numbers here."""
    y, x = np.meshgrid(*(np.arange(min(pitch, side) // 2, side, pitch) for side in flow.shape[1:]))
    known = np.isfinite(flow[:, y, x]).all(0) & flow[:, y, x].any(0)
    y, x = y[known], x[known]
    start, vector = (x + 0.5) + 1j * (y + 0.5), gain * (flow[0, y, x] + 1j * flow[1, y, x])
    tip, barb = start + vector, vector * np.minimum(0.4, pitch / 5 / abs(vector))
    points = np.stack([start, tip, tip, tip - barb * np.exp(0.5j), tip, tip - barb * np.exp(-0.5j)], axis=1)
    return np.stack([points.real.ravel(), points.imag.ravel()], axis=1)


def _subsample(values: NDArray[Any]) -> NDArray[Any]:
    step = math.ceil(max(values.shape) / _MAX_MEASURED_SIDE)
    return values[..., ::step, ::step]
