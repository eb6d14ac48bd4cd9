"""The "One pixel" tab: the full calculation of one output pixel, for both resizes."""

from collections.abc import Iterable

from torch import Tensor

from vizaug.ops.resizing.filtering import gather_axis
from vizaug.views.resampling.comparison import ResizeComparison, ResizeResult, overall_range
from vizaug.views.resampling.formatting import channel_names, format_fixed, format_number
from vizaug.views.widgets import Html, Widgets
from vizaug.views.workspace import Workspace

_MAX_LISTED_TAPS = 10_000


def pixel_tab(workspace: Workspace, comparison: ResizeComparison) -> Widgets:
    markup = workspace.cached("resampling pixel", comparison, lambda: _pixel_html(comparison))
    yield Html(markup, css="resize-report")


def _pixel_html(comparison: ResizeComparison) -> str:
    row, column = comparison.pixel
    count = len(comparison.source.image)
    channel = f", {channel_names(count)[comparison.channel]}" if count > 1 else ""
    why = "" if comparison.chosen_pixel else ", where A and B differ most"
    sides = "".join(_side_html(comparison, side) for side in comparison.sides)
    return (
        f"<p><b>Output pixel x {column}, y {row}</b>{channel}{why}. "
        "<span class=quiet>Click a picture for another. Scroll over it to zoom in to the values.</span></p>"
        f"<div class=pair>{sides}</div>"
    )


def _side_html(comparison: ResizeComparison, side: ResizeResult) -> str:
    row, column = comparison.pixel
    x, y = (format_fixed(float(at), 2) for at in (side.columns.positions[column], side.rows.positions[row]))
    height, width = side.rows.indices.shape[1], side.columns.indices.shape[1]
    if height * width > _MAX_LISTED_TAPS:
        result = format_number(float(side.output.image[comparison.channel, row, column]), 5)
        calculation = f"<p>They are too many to list. Their weighted sum is <b>{result}</b>.</p>"
    else:
        calculation = _calculation_html(comparison, side)
    return (
        f'<section style="--side:{side.colour}" aria-label="{side.letter} taps">'
        f"<p><b>{side.title}</b> reads the source at x {x}, y {y}"
        f" <span class=quiet>· {height} × {width} taps</span></p>{calculation}</section>"
    )


def _calculation_html(comparison: ResizeComparison, side: ResizeResult) -> str:
    """The source pixels and their weights, as a table that sums across and then down."""
    (row, column), source = comparison.pixel, comparison.source
    rows, columns = side.rows, side.columns
    plane = source.image[None, comparison.channel, None]
    band = gather_axis(plane, 2, rows.pixels[None, row].to(plane.device))
    patch = gather_axis(band, 3, columns.pixels[None, column].to(plane.device))
    values = patch[0, 0].cpu().double()
    across, down = columns.weights[column], rows.weights[row]
    sums = (values * across).where(across != 0, 0).sum(1)
    beyond = (rows.indices != rows.pixels)[row, :, None] | (columns.indices != columns.pixels)[column]
    black, white = overall_range(source)
    greys = ((values - black) / (white - black)).nan_to_num().clamp(0, 1)

    headers = [f"<th>{format_number(index)}</th>" for index in columns.indices[column].tolist()]
    lines = [
        _row_html("<th></th><th>x</th>", headers, "<th></th>"),
        _row_html("<th>y</th><th>weight</th>", _weight_cells(across), "<th>row sum</th>"),
    ]
    per_row = zip(
        rows.indices[row].tolist(), _weight_cells(down), values, greys, beyond, sums.tolist(), strict=True
    )
    for index, weight, row_values, row_greys, row_beyond, total in per_row:
        cells = map(_value_cell, row_values.tolist(), row_greys.tolist(), row_beyond.tolist())
        row_sum = f"<td class=sum>{format_number(total, 5)}</td>"
        lines.append(_row_html(f"<th>{format_number(index)}</th>{weight}", cells, row_sum))

    terms = " ".join(
        f"<span>{'−' if weight < 0 else '+'} {abs(weight):.4f} × {format_number(total, 5)}</span>"
        for weight, total in zip(down.tolist(), sums.tolist(), strict=True)
        if weight
    ).replace("<span>+ ", "<span>", int(down[down != 0][0] > 0))
    result = float(side.output.image[comparison.channel, row, column])
    edge = "read the edge pixel" if side.method.edge == "clamp" else "are dropped, and the rest sum to 1"
    return (
        f"<div class=scroll><table class=taps>{''.join(lines)}</table></div>"
        f"<p class=written>{terms} <span>= <b>{format_number(result, 5)}</b></span></p>"
        + (f"<p class=quiet>Hatched taps lie beyond the edge. They {edge}.</p>" if beyond.any() else "")
    )


def _row_html(start: str, cells: Iterable[str], end: str) -> str:
    return f"<tr>{start}{''.join(cells)}{end}</tr>"


def _weight_cells(weights: Tensor) -> list[str]:
    return [f"<td class=weight>{format_fixed(weight, 3)}</td>" for weight in weights.tolist()]


def _value_cell(value: float, grey: float, beyond: bool) -> str:
    kinds = " ".join(["light"] * (grey > 0.46) + ["beyond"] * beyond)
    colour = f"{round(255 * grey):02x}" * 3
    text = format_number(value, 3 if abs(value) < 1 else 4)
    return f'<td class="{kinds}" style="background-color:#{colour}">{text}</td>'
