"""Formats the Resampling page's numbers and tables."""

import html
from collections.abc import Sequence


def channel_names(count: int) -> tuple[str, ...]:
    return ("red", "green", "blue") if count == 3 else tuple(f"band {band}" for band in range(count))


def format_number(value: float, digits: int = 4) -> str:
    """With this many significant digits, a true minus sign, and no exponent for large values."""
    text = f"{value:.0f}" if 10**digits <= abs(value) < 1e9 else f"{value + 0:.{digits}g}"
    return text.replace("-", "−")


def format_fixed(value: float, places: int, sign: str = "") -> str:
    return f"{value:{sign}z.{places}f}".replace("-", "−")


def table_html(header: Sequence[str], rows: Sequence[Sequence[str]], marked: int = 0) -> str:
    """HTML, with every cell as plain text. The first `marked` rows stand out."""
    lines = ["<tr>" + "".join(f"<th>{html.escape(cell)}</th>" for cell in header) + "</tr>"]
    for index, row in enumerate(rows):
        cells = "".join(f"<td>{html.escape(cell)}</td>" for cell in row)
        lines.append(f"<tr{' class=marked' * (index < marked)}>{cells}</tr>")
    return f"<div class=scroll><table class=list>{''.join(lines)}</table></div>"
