"""The audit's statistics as HTML: tables with bars, and histograms in SVG."""

import base64
from collections.abc import Iterable, Sequence

from vizaug.auditing.reports.images import heatmap_png
from vizaug.auditing.reports.wording import describe_draw, escape_html
from vizaug.auditing.statistics import AuditStatistics, ValueHistogram
from vizaug.core.text import percent, pluralise
from vizaug.render.palette import class_colour

COVERAGE_TITLE = "Where patches fall"
_MAX_CLASSES = 12


def render_charts(statistics: AuditStatistics) -> list[str]:
    """One <figure> for each statistic that was measured."""
    charts = [class_shares_html(statistics), lost_objects_html(statistics), padding_html(statistics)]
    for title, values in histograms(statistics).items():
        charts.append(_chart(title, _histogram_svg(title, values), "Share of pixels, on a square-root scale"))
    if statistics.coverage is not None:
        note = "The source picture: black is never shown, pale yellow in every draw"
        charts.append(_chart(COVERAGE_TITLE, img_tag(heatmap_png(statistics.coverage), COVERAGE_TITLE), note))
    return [chart for chart in charts if chart]


def histograms(statistics: AuditStatistics) -> dict[str, ValueHistogram]:
    by_title = {"Values before": statistics.values_before, "Values after": statistics.values_after}
    return {title: values for title, values in by_title.items() if values is not None}


def channel_colours(count: int) -> list[str]:
    return [class_colour(id_) for id_ in ((6, 3, 5) if count == 3 else range(1, count + 1))]


def class_shares_html(statistics: AuditStatistics) -> str:
    classes = statistics.classes
    by_change = sorted(classes, key=lambda id_: -abs(classes[id_].after - classes[id_].before))
    ids = sorted(by_change[:_MAX_CLASSES])
    largest = max((max(classes[id_].before, classes[id_].after) for id_ in ids), default=0)
    rows = [
        (classes[id_].name, _bar(classes[id_].before, largest), _bar(classes[id_].after, largest))
        for id_ in ids
    ]
    note = f"The {len(ids)} of {len(classes):,} that change most" if len(ids) < len(classes) else ""
    return _chart("Class shares", _table(("Class", "Before", "After"), rows), note) if rows else ""


def lost_objects_html(statistics: AuditStatistics) -> str:
    rows = [
        (label, f"{lost:,} of {seen:,}", _bar(lost / seen))
        for label, seen, lost in statistics.objects
        if seen
    ]
    note = f"Each object counts once a draw, over {pluralise(statistics.object_draws, 'draw')}"
    return _chart("Objects lost, by size", _table(("Size", "Lost", "Share"), rows), note) if rows else ""


def padding_html(statistics: AuditStatistics) -> str:
    if statistics.padding is None:
        return ""
    note = f"Of the output, as a mean over {pluralise(statistics.padding_draws, 'draw')}"
    return _chart("Share of padding", _bar(statistics.padding), note)


def worst_draws_html(statistics: AuditStatistics) -> str:
    rows = [(describe_draw(*draw[:3]), escape_html(draw.why)) for draw in statistics.worst]
    return _table(("Draw", "Why"), rows) if rows else ""


def img_tag(png: bytes, title: str) -> str:
    return f'<img alt="{escape_html(title)}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'


def _chart(title: str, content: str, note: str) -> str:
    return f'<figure class="chart"><figcaption>{title}</figcaption>{content}<small>{note}</small></figure>'


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A row's first cell is text, and the others are HTML."""
    body = "".join(
        f"<tr><th>{escape_html(first)}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
        for first, *cells in rows
    )
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _bar(share: float, largest: float = 1) -> str:
    fill = f'<b style="width:{share / (largest or 1):.1%}"></b>'
    return f'<span class="bar"><span>{percent(share)}</span><i>{fill}</i></span>'


def _histogram_svg(title: str, values: ValueHistogram) -> str:
    heights = values.shares.nan_to_num(0).sqrt()
    heights = 100 - 98 * heights / (float(heights.max()) or 1)
    lines = []
    for row, colour in zip(heights.tolist(), channel_colours(len(heights)), strict=True):
        points = " ".join(f"{x},{y:.1f} {x + 1},{y:.1f}" for x, y in enumerate(row))
        lines.append(f'<polyline points="{points}" stroke="{colour}"/>')
    box = f'viewBox="0 0 {heights.shape[1]} 100" preserveAspectRatio="none"'
    low, high = (f"{float(values.edges[end]):.5g}" for end in (0, -1))
    ends = f'<div class="ends"><span>{low}</span><span>{high}</span></div>'
    return f'<svg role="img" aria-label="{title}" {box}>{"".join(lines)}</svg>{ends}'
