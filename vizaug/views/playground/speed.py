"""The Speed tab: the recipe, timed on this machine when the user asks."""

import html
import threading
from pathlib import Path

import streamlit as st
import torch

from vizaug.core import mps_lock
from vizaug.core.devices import supports_dtype
from vizaug.core.errors import InputError, format_size
from vizaug.core.tensors import working_dtype
from vizaug.core.text import pluralise
from vizaug.pipeline.timing import BATCH_SIZES, SpeedReport, measure_speed
from vizaug.views import devices
from vizaug.views.progress import progress_bar
from vizaug.views.recipe import Recipe
from vizaug.views.text import escape_markdown
from vizaug.views.workspace import Workspace

_RESULT_KEY = "speed:result"
_one_at_a_time = threading.Lock()  # two visitors' measurements would spoil each other, and double the memory


def speed_tab(workspace: Workspace) -> None:
    recipe, sample, failure = workspace.playground.recipe, workspace.sample(), workspace.run_result().failure
    if failure is not None:
        st.caption(escape_markdown(f"Nothing to measure until {recipe.title(failure.key)} can run."))
        return
    if not recipe.pipeline().transforms:
        st.caption("Nothing to measure. Add a step, or switch one on.")
        return
    st.html(Path(__file__).with_suffix(".css"))
    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.button("Measure", key="measure", icon=":material/speed:")
        objects = bool(sample.object_count) and st.toggle(
            "With objects",
            key="measure-objects",
            help="Boxes, keypoints and outlines follow too, as they do in detection training.",
            persist_state="session",
        )
        status = st.empty()
    inputs = (recipe, sample.name, sample.image.shape, workspace.device, objects)
    if pressed:
        with status:
            st.session_state[_RESULT_KEY] = (inputs, _measure(workspace, objects))
    measured, speed = st.session_state.get(_RESULT_KEY, (None, None))
    if measured != inputs:
        changed = "The recipe or its input has changed. " if speed else ""
        status.caption(f"{changed}Times the recipe on this picture and this machine, in a few seconds.")
        return
    partners = f", in turn with {pluralise(len(recipe.partners), 'partner')}" if recipe.partners else ""
    status.caption(
        f"{'Stacked tensors' if speed.stacked else 'Samples'} of {format_size(tuple(sample.image.shape))}"
        f"{'' if sample.mask is None else ' with masks'}{partners}, already read and on the device."
    )
    stages, rates = st.columns(2, gap="large")
    stages.html(_stage_table(speed, recipe))
    rates.html(_rate_table(speed))
    rates.caption("The CPU's figures are for one process. A DataLoader runs one in each worker.")


def _measure(workspace: Workspace, objects: bool) -> SpeedReport:
    if not _one_at_a_time.acquire(blocking=False):
        raise InputError("Another measurement is running on this machine. Try again in a few seconds.")
    try:
        sample = workspace.sample()
        dtype, distinct = working_dtype(sample.image.dtype), _distinct_devices(workspace.device)
        return mps_lock.hold_lock(measure_speed)(
            workspace.playground.recipe.pipeline(),
            sample,
            [device for device in distinct if supports_dtype(torch.device(device), dtype)],
            partners=workspace.playground.recipe.partners,
            objects=objects,
            progress=progress_bar("measurements"),
        )
    finally:
        _one_at_a_time.release()


def _distinct_devices(chosen: str) -> list[str]:
    """One device of each model, the chosen one first. A second card would only use up its memory."""
    labels, kinds = devices.available(), dict[str, str]()
    for device in (chosen, *devices.trusted_devices()):
        kinds.setdefault(labels[device].removeprefix(device), device)
    return list(kinds.values())


def _stage_table(speed: SpeedReport, recipe: Recipe) -> str:
    total = sum(stage.seconds for stage in speed.stages)
    rows = [
        f"<tr><th>{html.escape(' + '.join(map(recipe.title, stage.keys)))}</th>"
        f'<td class="share"><span style="width: {stage.seconds / total:.1%}"></span></td>'
        f"<td>{_format(1000 * stage.seconds)}</td></tr>"
        for stage in speed.stages
    ]
    where = _device_name(next(iter(speed.rates)))
    batches = f", in batches of {speed.stage_batch}" if speed.stage_batch > 1 else ""
    return _table([f"Stages on {where}{batches}", "", "ms a sample"], rows)


def _rate_table(speed: SpeedReport) -> str:
    def cell(rate: float | str) -> str:
        return f'<td class="skipped">{rate}</td>' if isinstance(rate, str) else f"<td>{_format(rate)}</td>"

    rows = [
        f"<tr><th>{html.escape(_device_name(device))}</th>{''.join(map(cell, row.values()))}</tr>"
        for device, row in speed.rates.items()
    ]
    return _table(["Samples a second", *(f"batch {size}" for size in BATCH_SIZES)], rows)


def _table(header: list[str], rows: list[str]) -> str:
    titles = "".join(f"<th>{html.escape(title)}</th>" for title in header)
    return f'<table class="speed"><thead><tr>{titles}</tr></thead><tbody>{"".join(rows)}</tbody></table>'


def _device_name(device: str) -> str:
    label = devices.available()[device]
    return f"{label}, {pluralise(torch.get_num_threads(), 'thread')}" if device == "cpu" else label


def _format(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
