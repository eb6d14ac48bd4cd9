"""The two-line notes of the Patches page."""

import html


def note_html(headline: str, detail: str = "") -> str:
    second_line = f"<br><span>{html.escape(detail)}</span>" if detail else ""
    return f'<p class="patches-note"><b>{html.escape(headline)}</b>{second_line}</p>'
