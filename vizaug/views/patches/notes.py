"""The page's HTML: two-line notes, and a patch's start formula with the numbers that the library used."""

import html

import numpy as np

from vizaug.core.text import percent
from vizaug.views.patches.pyramid import Pyramid, SampledPatches
from vizaug.views.widgets import Html


def note(headline: str, detail: str = "") -> Html:
    second_line = f"<br><span>{html.escape(detail)}</span>" if detail else ""
    return Html(f'<p class="patches-note"><b>{html.escape(headline)}</b>{second_line}</p>', css="grow")


def formula_html(pyramid: Pyramid, drawn: SampledPatches, number: int) -> str:
    """The formula for patch `number`, counted from 1. It contains only numbers, so nothing is escaped."""
    window, index = drawn.window, number - 1
    rows = []
    for axis, name in enumerate(("row", "column")):
        finer, coarser = (pyramid.levels[level].size[axis] for level in (drawn.level, window.level))
        r, step = _format(drawn.placement.ratio[axis]), _format(drawn.placement.step[axis])
        offset, cell = _format(window.offset[axis]), drawn.cells[index][axis]
        unrounded = _format(drawn.placement.unrounded[0, index, axis].item())
        start = _format(drawn.windows[index].offset[axis])
        rows.append(
            f"<tbody><tr><th rowspan=2>{name}</th><td>r = {finer} / {coarser} = {r},&ensp;"
            f"step = ({window.size[axis]} × {r}) / {drawn.space[axis]} = {step}</td></tr>"
            f"<tr><td>start = rint((({offset} × {r} + {cell} × {step}) + {step} / 2)"
            f" − {drawn.windows[index].size[axis]} / 2) "
            f"=&nbsp;rint({unrounded})&nbsp;=&nbsp;<b>{start}</b></td></tr></tbody>"
        )
    row, column = drawn.cells[index]
    share = percent(float(drawn.shares[index]))
    return (
        f'<p class="patches-note"><b>Where patch {number} starts</b>&ensp;'
        f'<span>cell {row}, {column} has {share} of the attention</span></p><table class="patches-formula">'
        "<tr><th>float32</th><td>start = rint(((offset × r + cell × step) + step / 2) − patch / 2)</td></tr>"
        f"{''.join(rows)}</table>"
    )


def _format(value: float | np.float32) -> str:
    """The shortest text that identifies this float32."""
    return np.format_float_positional(np.float32(value), trim="-").replace("-", "−")
