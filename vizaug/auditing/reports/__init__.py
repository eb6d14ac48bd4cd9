"""A report as text, as JSON, and as HTML for a file or a notebook."""

from vizaug.auditing.reports.html_report import as_html, as_html_fragment
from vizaug.auditing.reports.json_report import as_json
from vizaug.auditing.reports.text_report import as_text

__all__ = ["as_html", "as_html_fragment", "as_json", "as_text"]
