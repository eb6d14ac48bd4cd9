"""The tab that finds which library's resize turned an original into its copy."""

import functools
import html
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import streamlit as st
import torch
from PIL import Image

from vizaug.io.images import read_image
from vizaug.io.source import MemoryFile
from vizaug.resizing.patterns import make_pattern
from vizaug.resizing.ranking import ConventionMatch, best_fits, rank_conventions
from vizaug.views.resampling.comparison import ResizeComparison
from vizaug.views.resampling.formatting import format_number, table_html
from vizaug.views.text import escape_markdown, show_errors
from vizaug.views.uploader import uploader
from vizaug.views.workspace import current_workspace

_ROLES = ("the original", "its resized copy")


def identify_tab(_: ResizeComparison) -> None:
    left, right = st.columns([1, 2.2], gap="medium")
    with left, st.container(key="identify-files", gap="xsmall"):
        original, copy = (_uploader(role) for role in _ROLES)
    with right, show_errors():
        if original is None and copy is None:
            st.html(_example_html())
        elif original is None or copy is None:
            st.info(f"Now upload {_ROLES[copy is None]}.")
        else:
            matches = current_workspace().cached(
                "resampling ranking",
                (original, copy),
                lambda: rank_conventions(*map(_decode, _ROLES, (original, copy))),
            )
            st.html(_report_html(f"From {original.name} to {copy.name}.", matches))


def _uploader(role: str) -> MemoryFile | None:
    slot, error_key = f"resampling {role}", f"resampling {role} problem"

    def on_files(files: list[MemoryFile]) -> None:
        _decode(role, files[0])  # so that a bad file is refused now, and does not replace a good one
        st.session_state.update({slot: files[0], error_key: ""})

    uploader(f"Upload {role}", slot, on_files, lambda why: st.session_state.update({error_key: why}))
    if problem := st.session_state.get(error_key):
        st.error(escape_markdown(problem))
    file: MemoryFile | None = st.session_state.get(slot)
    st.html(f'<p class="lab quiet">{"No file yet" if file is None else html.escape(file.name)}</p>')
    return file


def _decode(role: str, file: MemoryFile) -> torch.Tensor:
    return current_workspace().cached(f"resampling {role}", file, lambda: read_image(file))


@functools.cache
def _example_html() -> str:
    original = make_pattern("Zone plate")
    copy = Image.fromarray(original[0].numpy()).resize((100, 100), Image.Resampling.BILINEAR)
    matches = rank_conventions(original, torch.from_numpy(np.array(copy))[None])
    return _report_html("An example: the zone plate, shrunk by Pillow's BILINEAR.", matches)


def _report_html(subject: str, matches: Sequence[ConventionMatch]) -> str:
    fits = best_fits(matches)
    rows = [
        [
            _format_calls(match.calls),
            *(format_number(error, 3) for error in (match.rms, match.largest)),
            "yes" if match.fits else "no",
        ]
        for match in matches
    ]
    table = table_html(["Mode and convention", "RMS error", "largest", "within rounding"], rows, len(fits))
    verdict = f"<p class=verdict>{_verdict_html(matches)}</p>"
    return f'<div class="lab"><p class=quiet>{html.escape(subject)}</p>{verdict}{table}</div>'


def _verdict_html(matches: Sequence[ConventionMatch]) -> str:
    fits = best_fits(matches)
    if not fits:
        return (
            f"<b>None fits.</b> The closest is {_format_calls(matches[0].calls)}, which is up to "
            f"{format_number(matches[0].largest, 3)} off. The copy may have been saved as JPEG, cropped or "
            "sharpened, or made with another filter, such as Lanczos or area."
        )
    if len({match.family for match in fits}) > 1:
        return "<b>These pictures cannot tell.</b> Several modes fit. Try more detail, or another size."
    calls = [call for match in fits for call in match.calls]
    alike = " These give the same pixels here, to within rounding." * (len(calls) > 1)
    return f"<b>It fits {_format_calls(calls)}.</b>{alike}"


def _format_calls(calls: Iterable[tuple[str, str]]) -> str:
    conventions = defaultdict(list)
    for mode, convention in calls:
        conventions[mode].append(convention)
    return "; ".join(f"{mode} in {', '.join(names)}" for mode, names in conventions.items())
