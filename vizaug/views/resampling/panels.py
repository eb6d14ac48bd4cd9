"""The four pictures: the source, its two resizes, and their difference."""

import math

from vizaug.core.errors import format_size
from vizaug.core.sample import Sample
from vizaug.ops.resizing.conventions import ResizeMethod
from vizaug.render.display import DisplaySettings, describe_image
from vizaug.views.resampling.comparison import ResizeComparison, ResizeResult, overall_range
from vizaug.views.resampling.formatting import format_number
from vizaug.views.viewer import CoordinateLink, Panel, PanelShape


def comparison_panels(comparison: ResizeComparison) -> list[Panel]:
    source, (row, column) = comparison.source, comparison.pixel
    down, across = (old / new for old, new in zip(source.size, comparison.size, strict=True))
    link = CoordinateLink("source", matrix=[[across, 0, 0], [0, down, 0], [0, 0, 1]])
    marker = _pixel_marker(comparison.size, row, column)
    outputs = [
        Panel(
            side.title,
            side.output,
            caption=f"{describe_image(side.output)}\n{_describe_method(side.method)}",
            shapes=marker,
            space="output",
            link=link,
            clickable=True,
        )
        for side in comparison.sides
    ]
    taps = [shape for side in comparison.sides for shape in _tap_shapes(side, row, column)]
    caption = f"{describe_image(source)}\n{comparison.note or 'Boxes: what A and B read for one pixel'}"
    image = Sample(source.image, value_range=source.value_range, alpha=source.alpha)
    source_panel = Panel("Source", image, caption=caption, shapes=taps, space="source", clickable=True)
    return [source_panel, *outputs, _difference_panel(comparison, marker)]


def _difference_panel(comparison: ResizeComparison, marker: list[PanelShape]) -> Panel:
    difference, (black, white) = comparison.difference, overall_range(comparison.source)
    psnr = "identical" if difference.psnr == math.inf else f"PSNR {difference.psnr:.1f} dB"
    return Panel(
        f"Difference × {comparison.gain}",
        Sample(difference.image, value_range=(0.0, (white - black) / comparison.gain)),
        caption=f"maximum {format_number(difference.largest)} of {format_number(white - black)} · {psnr}\n"
        f"|A − B| at {format_size(comparison.size)}",
        shapes=marker,
        space="output",
        display=DisplaySettings(bands=comparison.display.bands),
        clickable=True,
    )


def _describe_method(method: ResizeMethod) -> str:
    if method.rule:
        return f"{method.coordinates} · one pixel, unweighted"
    kernel = [] if method.a is None else [f"a {format_number(method.a)}"]
    return " · ".join([*kernel, method.coordinates, "antialias" if method.antialias else "no antialias"])


def _pixel_marker(size: tuple[int, int], row: int, column: int) -> list[PanelShape]:
    """The pixel's square, and four arms that are visible when zoomed out but do not cover its neighbours."""
    x, y, length = column + 0.5, row + 0.5, max(max(size) / 16, 1.5)
    arms = [
        (x + dx * reach, y + dy * reach)
        for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1))
        for reach in (length / 3, length)
    ]
    return [PanelShape.box((column, row, column + 1, row + 1)), PanelShape(arms, "segments")]


def _tap_shapes(side: ResizeResult, row: int, column: int) -> list[PanelShape]:
    ys, xs = side.rows.indices[row].tolist(), side.columns.indices[column].tolist()
    position = (float(side.columns.positions[column]) + 0.5, float(side.rows.positions[row]) + 0.5)
    return [
        PanelShape.box((xs[0], ys[0], xs[-1] + 1, ys[-1] + 1), colour=side.colour),
        PanelShape([position], "points", colour=side.colour),
    ]
