"""Numbers and short notes, as both views write them."""

import html


def percent(share: float) -> str:
    """Two digits where the share is small, so that a little never reads as none."""
    value = 100 * share
    if 0 < value < 0.001:
        return "under 0.001%"
    return f"{value:.2g}%" if value < 10 else f"{value:.1f}%".replace(".0%", "%")


def note(headline: str, detail: str = "") -> str:
    second_line = f"<br><span>{html.escape(detail)}</span>" if detail else ""
    return f'<p class="patches-note"><b>{html.escape(headline)}</b>{second_line}</p>'
