"""Saves a lesson's demo as a slide, or as an animated GIF."""

import io
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from vizaug.pipeline.controls import Number
from vizaug.render import drawing
from vizaug.views.lessons.lesson import Lesson
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.viewer.slide_export import draw_slide
from vizaug.views.widgets import Download, Menu

_STOPS = 13
_GIF_DPI = 80
_ONE_WAY_MS = 4000


def save_menu(lesson: Lesson, picture: LessonPicture, values: Mapping[str, Any], note: str) -> Menu:
    """`note` is the figures' footnote."""

    def draw(**changes: float) -> Figure:
        return _draw_lesson(lesson, picture, {**values, **changes}, note)

    def download(suffix: str, title: str, make: Callable[[], bytes]) -> Download:
        return Download(f"lesson-save-{suffix}", title, f"lesson_{lesson.name}.{suffix}", make)

    def figure(suffix: str) -> Download:
        return download(suffix, f"Figure, {suffix.upper()}", lambda: drawing.encode_figure(draw(), suffix))

    swept = next(iter(lesson.settings.values())).label
    sweep = download("gif", f"Sweep of “{swept}”, GIF", lambda: _encode_sweep(lesson, draw))
    return Menu("Save", map(figure, ("png", "pdf", "svg")), sweep, icon="download")


def _encode_sweep(lesson: Lesson, draw: Callable[..., Figure]) -> bytes:
    """Animates the first slider from end to end and back. The other controls keep their values."""
    name = next(iter(lesson.settings))
    frames = []
    for stop in sweep_values(lesson):
        figure = draw(**{name: stop})
        figure.set_dpi(_GIF_DPI)
        pixels = Image.fromarray(drawing.figure_to_rgb(figure))
        # No dithering, which would look like the aliasing that a lesson is about.
        frames.append(pixels.quantize(256, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE))
    stream = io.BytesIO()
    later_frames = frames[1:] + frames[-2:0:-1]
    frames[0].save(
        stream, "GIF", save_all=True, append_images=later_frames, duration=_ONE_WAY_MS // len(frames), loop=0
    )
    return stream.getvalue()


def sweep_values(lesson: Lesson) -> list[float]:
    control = next(iter(lesson.settings.values())).control
    assert isinstance(control, Number), "A lesson's first control is a slider."
    stops = np.linspace(control.low, control.high, _STOPS).tolist()
    return list(dict.fromkeys(round(stop) if control.whole else round(stop, 2) for stop in stops))


def _draw_lesson(lesson: Lesson, picture: LessonPicture, values: Mapping[str, Any], note: str) -> Figure:
    demo = lesson.demo(picture, **values)
    settings = " · ".join(
        f"{setting.label} {values[name]} {getattr(setting.control, 'unit', '')}".strip()
        for name, setting in lesson.settings.items()
    )
    return draw_slide(lesson.title, re.sub(" ([°%])", r"\1", settings), demo.panels, demo.plot, note)
