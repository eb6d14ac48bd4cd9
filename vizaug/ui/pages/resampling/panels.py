"""The four pictures: the source, its two resizes, and their difference."""

import math

from vizaug.core.errors import format_size
from vizaug.core.sample import Sample
from vizaug.ops.resizing.conventions import ResizeMethod
from vizaug.ops.resizing.taps import Taps
from vizaug.render.display import DisplaySettings, describe_image
from vizaug.ui.pages.resampling.comparison import ResizeComparison, ResizeResult, overall_range
from vizaug.ui.pages.resampling.formatting import format_number
from vizaug.ui.viewer import CoordinateLink, Panel, PanelShape


def comparison_panels(comparison: ResizeComparison) -> list[Panel]:
    source, (row, column) = comparison.source, comparison.pixel
    down, across = (old / new for old, new in zip(source.size, comparison.size, strict=True))
    link = CoordinateLink("source", matrix=[[across, 0, 0], [0, down, 0], [0, 0, 1]])
    marks = _marks(comparison.size, row, column)
    outputs = [
        Panel(
            side.title,
            side.output,
            caption=f"{describe_image(side.output)}\n{_facts(side.method)}",
            shapes=marks,
            space="output",
            link=link,
            clickable=True,
        )
        for side in comparison.sides
    ]
    reads = [shape for side in comparison.sides for shape in _reads(side, row, column)]
    caption = f"{describe_image(source)}\n{comparison.note or 'Boxes: what A and B read for one pixel'}"
    return [
        Panel(
            "Source",
            source._replace_unchecked(mask=None),
            caption=caption,
            shapes=reads,
            space="source",
            clickable=True,
        ),
        *outputs,
        _difference_panel(comparison, marks),
    ]


def _difference_panel(comparison: ResizeComparison, marks: list[PanelShape]) -> Panel:
    found, (black, white) = comparison.difference, overall_range(comparison.source)
    psnr = "identical" if found.psnr == math.inf else f"PSNR {found.psnr:.1f} dB"
    return Panel(
        f"Difference × {comparison.gain}",
        Sample(found.image, value_range=(0.0, (white - black) / comparison.gain)),
        caption=f"maximum {format_number(found.largest)} of {format_number(white - black)} · {psnr}\n"
        f"|A − B| at {format_size(comparison.size)}",
        shapes=marks,
        space="output",
        display=DisplaySettings(bands=comparison.display.bands),
        clickable=True,
    )


def _facts(method: ResizeMethod) -> str:
    if method.rule:
        return f"{method.coordinates} · one pixel, unweighted"
    kernel = [] if method.a is None else [f"a {format_number(method.a)}"]
    return " · ".join([*kernel, method.coordinates, "antialias" if method.antialias else "no antialias"])


def _marks(size: tuple[int, int], row: int, column: int) -> list[PanelShape]:
    """The pixel's own square, and arms that can be seen from afar but do not cover its neighbours."""
    x, y, far = column + 0.5, row + 0.5, max(max(size) / 16, 1.5)
    arms = [
        (x + dx * reach, y + dy * reach)
        for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1))
        for reach in (far / 3, far)
    ]
    return [PanelShape.box((column, row, column + 1, row + 1)), PanelShape(arms, "segments")]


def _reads(side: ResizeResult, row: int, column: int) -> list[PanelShape]:
    (top, bottom), (left, right) = _reach(side.rows, row), _reach(side.columns, column)
    position = (float(side.columns.positions[column]) + 0.5, float(side.rows.positions[row]) + 0.5)
    return [
        PanelShape.box((left, top, right, bottom), colour=side.colour),
        PanelShape([position], "points", colour=side.colour),
    ]


def _reach(taps: Taps, at: int) -> tuple[int, int]:
    return int(taps.indices[at, 0]), int(taps.indices[at, -1]) + 1
