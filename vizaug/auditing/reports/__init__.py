"""A report as text, as JSON, and as HTML for a file or a notebook."""

from vizaug.auditing.reports.document import as_fragment, as_html
from vizaug.auditing.reports.record import as_json
from vizaug.auditing.reports.text import as_text

__all__ = ["as_fragment", "as_html", "as_json", "as_text"]
