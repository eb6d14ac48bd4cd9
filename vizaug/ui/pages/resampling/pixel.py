"""One output pixel, worked out in full for both resizes."""

from collections.abc import Iterable

import streamlit as st
from torch import Tensor

from vizaug.ops.resizing.filtering import gather_axis
from vizaug.ui.pages.resampling.comparison import ResizeComparison, ResizeResult, overall_range
from vizaug.ui.pages.resampling.formatting import channel_names, format_fixed, format_number

_KEPT = "resampling-working"


def pixel_tab(comparison: ResizeComparison) -> None:
    # Hundreds of cells would slow a drag, and nobody can read them until it rests.
    if not comparison.moving or _KEPT not in st.session_state:
        st.session_state[_KEPT] = _both(comparison)
    st.html(st.session_state[_KEPT])


def _both(comparison: ResizeComparison) -> str:
    row, column = comparison.pixel
    count = len(comparison.source.image)
    channel = f", {channel_names(count)[comparison.channel]}" if count > 1 else ""
    why = "" if comparison.is_chosen else ", where A and B differ most"
    sides = "".join(_working(comparison, side) for side in comparison.sides)
    return (
        f'<div class="lab"><p><b>Output pixel x {column}, y {row}</b>{channel}{why}. '
        "<span class=quiet>Click a picture for another. Scroll over it to zoom in to the values.</span></p>"
        f"<div class=pair>{sides}</div></div>"
    )


def _working(comparison: ResizeComparison, side: ResizeResult) -> str:
    """The taps as a grid that sums across and then down."""
    (row, column), source = comparison.pixel, comparison.source
    rows, columns = side.rows, side.columns
    plane = source.image[None, comparison.channel, None]
    patch = gather_axis(
        gather_axis(plane, 2, rows.pixels[None, row].to(plane.device)),
        3,
        columns.pixels[None, column].to(plane.device),
    )
    values = patch[0, 0].cpu().double()
    across, down = columns.weights[column], rows.weights[row]
    sums = (values * across).where(across != 0, 0).sum(1)
    beyond = (rows.indices != rows.pixels)[row, :, None] | (columns.indices != columns.pixels)[column]
    black, white = overall_range(source)
    greys = ((values - black) / (white - black)).nan_to_num().clamp(0, 1)

    lines = [
        _line("<th></th><th>x</th>", _heads(columns.indices[column].tolist()), "<th></th>"),
        _line("<th>y</th><th>weight</th>", _weights(across), "<th>row sum</th>"),
    ]
    per_row = zip(
        rows.indices[row].tolist(), _weights(down), values, greys, beyond, sums.tolist(), strict=True
    )
    for place, weight, own, own_greys, own_beyond, total in per_row:
        cells = map(_cell, own.tolist(), own_greys.tolist(), own_beyond.tolist())
        lines.append(
            _line(
                f"<th>{format_number(place)}</th>{weight}",
                cells,
                f"<td class=sum>{format_number(total, 5)}</td>",
            )
        )

    terms = " ".join(
        f"<span>{'−' if weight < 0 else '+'} {abs(weight):.4f} × {format_number(total, 5)}</span>"
        for weight, total in zip(down.tolist(), sums.tolist(), strict=True)
        if weight
    ).replace("<span>+ ", "<span>", int(down[down != 0][0] > 0))
    result = float(side.output.image[comparison.channel, row, column])
    x, y = float(columns.positions[column]), float(rows.positions[row])
    edge = "read the edge pixel" if side.method.edge == "clamp" else "are dropped, and the rest sum to 1"
    return (
        f'<section style="--side:{side.colour}" aria-label="{side.letter} taps">'
        f"<p><b class=side>{side.title}</b> reads the source at x {format_fixed(x, 2)}, y {format_fixed(y, 2)}"
        f" <span class=quiet>· {len(down)} × {len(across)} taps</span></p>"
        f"<div class=scroll><table class=taps>{''.join(lines)}</table></div>"
        f"<p class=written>{terms} <span>= <b>{format_number(result, 5)}</b></span></p>"
        + (f"<p class=quiet>Hatched taps lie beyond the edge. They {edge}.</p>" if beyond.any() else "")
        + "</section>"
    )


def _line(start: str, cells: Iterable[str], end: str) -> str:
    return f"<tr>{start}{''.join(cells)}{end}</tr>"


def _heads(places: list[int]) -> list[str]:
    return [f"<th>{format_number(place)}</th>" for place in places]


def _weights(weights: Tensor) -> list[str]:
    return [f"<td class=weight>{format_fixed(weight, 3)}</td>" for weight in weights.tolist()]


def _cell(value: float, grey: float, beyond: bool) -> str:
    kinds = " ".join(["light"] * (grey > 0.46) + ["beyond"] * beyond)
    colour = f"{round(255 * grey):02x}" * 3
    text = format_number(value, 3 if abs(value) < 1 else 4)
    return f'<td class="{kinds}" style="background-color:#{colour}">{text}</td>'
