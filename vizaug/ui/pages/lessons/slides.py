"""A demonstration as a file for slides."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from vizaug.pipeline.controls import Number
from vizaug.ui.pages.lessons.lesson import Lesson
from vizaug.ui.pages.lessons.picture import LessonPicture
from vizaug.ui.viewer.slide_export import draw_slide

_STOPS = 13
_GIF_DPI = 80
_ONE_WAY_MS = 4000


def encode_figure(lesson: Lesson, picture: LessonPicture, values: Mapping[str, Any], suffix: str) -> bytes:
    stream = io.BytesIO()
    _figure(lesson, picture, values).savefig(stream, format=suffix)
    return stream.getvalue()


def encode_sweep_gif(lesson: Lesson, picture: LessonPicture, values: Mapping[str, Any]) -> bytes:
    """The first control from end to end and back, with the other as in `values`."""
    name = next(iter(lesson.settings))
    frames = []
    for stop in sweep_values(lesson):
        figure = _figure(lesson, picture, {**values, name: stop})
        figure.set_dpi(_GIF_DPI)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()  # type: ignore[no-untyped-call]
        pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())[..., :3])  # type: ignore[no-untyped-call]
        # Undithered, since dithering would pass for aliasing.
        frames.append(pixels.quantize(256, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE))
    stream = io.BytesIO()
    rest = frames[1:] + frames[-2:0:-1]
    frames[0].save(
        stream, "GIF", save_all=True, append_images=rest, duration=_ONE_WAY_MS // len(frames), loop=0
    )
    return stream.getvalue()


def sweep_values(lesson: Lesson) -> list[float]:
    control = next(iter(lesson.settings.values())).control
    assert isinstance(control, Number), "A lesson's first control is a slider."
    stops = np.linspace(control.low, control.high, _STOPS).tolist()
    return list(dict.fromkeys(round(stop) if control.whole else round(stop, 2) for stop in stops))


def _figure(lesson: Lesson, picture: LessonPicture, values: Mapping[str, Any]) -> Figure:
    demo = lesson.demo(picture, **values)
    told = [
        f"{setting.label} {values[name]} {getattr(setting.control, 'unit', '')}".strip()
        .replace(" °", "°")
        .replace(" %", "%")
        for name, setting in lesson.settings.items()
    ]
    return draw_slide(lesson.title, " · ".join(told), demo.panels, demo.plot)
