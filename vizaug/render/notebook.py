"""What a notebook shows."""

import base64
import io
from typing import TYPE_CHECKING

from vizaug.render.display import describe_image
from vizaug.render.figures import run_figure

if TYPE_CHECKING:
    from vizaug.pipeline.trace import Run

_DPI = 100


def run_mimebundle(run: "Run") -> dict[str, str]:
    """A run by MIME type: its panels, and a line in place of a `repr` that would print every tensor."""
    stream = io.BytesIO()
    run_figure(run).savefig(stream, format="png", dpi=_DPI)
    steps = ", ".join(step.key for step in run.steps if step.applied) or "no steps"
    text = f"Run of {steps} (seed {run.seed}, index {run.index}): {describe_image(run.output)}"
    return {"image/png": base64.b64encode(stream.getvalue()).decode(), "text/plain": text}
