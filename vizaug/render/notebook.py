"""Displays a run in a Jupyter notebook."""

import base64

from vizaug.pipeline.trace import Run
from vizaug.render.display import describe_image
from vizaug.render.drawing import encode_figure
from vizaug.render.figures import run_figure


def run_mimebundle(run: Run) -> dict[str, str]:
    """The run's figure, and one line of text in place of a `repr` that would print every tensor."""
    png = encode_figure(run_figure(run), "png", dpi=100)
    steps = ", ".join(step.key for step in run.steps if step.applied) or "no steps"
    text = f"Run of {steps} (seed {run.seed}, index {run.index}): {describe_image(run.output)}"
    return {"image/png": base64.b64encode(png).decode(), "text/plain": text}
