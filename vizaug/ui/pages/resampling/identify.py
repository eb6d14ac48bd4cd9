"""Which resize made this? An original and its copy, against every convention."""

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
from vizaug.ops.resizing.patterns import make_pattern
from vizaug.ops.resizing.ranking import ConventionMatch, best_fits, rank_conventions
from vizaug.ui.pages.resampling.comparison import ResizeComparison
from vizaug.ui.pages.resampling.formatting import format_number, table_html
from vizaug.ui.text import escape_markdown, show_errors
from vizaug.ui.uploader import uploader
from vizaug.ui.workspace import current_workspace

_ROLES = ("the original", "its resized copy")


def identify_tab(_: ResizeComparison) -> None:
    left, right = st.columns([1, 2.2], gap="medium")
    with left, st.container(key="identify-files", gap="xsmall"):
        original, copy = (_uploader(role) for role in _ROLES)
    with right, show_errors():
        if original is None and copy is None:
            st.html(_report("An example: the zone plate, shrunk by Pillow's BILINEAR.", _example()))
        elif original is None or copy is None:
            st.info(f"Now upload {_ROLES[copy is None]}.")
        else:
            matches = current_workspace().cached(
                "resampling ranking",
                (original, copy),
                lambda: rank_conventions(*map(_decoded, _ROLES, (original, copy))),
            )
            st.html(_report(f"From {original.name} to {copy.name}.", matches))


def _uploader(role: str) -> MemoryFile | None:
    slot, refusal = f"resampling {role}", f"resampling {role} problem"

    def take(files: list[MemoryFile]) -> None:
        _decoded(role, files[0])  # so that a bad file is refused now, and does not replace a good one
        st.session_state.update({slot: files[0], refusal: ""})

    uploader(f"Upload {role}", slot, take, lambda why: st.session_state.update({refusal: why}))
    if problem := st.session_state.get(refusal):
        st.error(escape_markdown(problem))
    file: MemoryFile | None = st.session_state.get(slot)
    st.html(f'<p class="lab quiet">{"No file yet" if file is None else html.escape(file.name)}</p>')
    return file


def _decoded(role: str, file: MemoryFile) -> torch.Tensor:
    return current_workspace().cached(f"resampling {role}", file, lambda: read_image(file))


@functools.cache
def _example() -> list[ConventionMatch]:
    original = make_pattern("Zone plate")
    copy = Image.fromarray(original[0].numpy()).resize((100, 100), Image.Resampling.BILINEAR)
    return rank_conventions(original, torch.from_numpy(np.array(copy))[None])


def _report(subject: str, matches: Sequence[ConventionMatch]) -> str:
    fits = best_fits(matches)
    rows = [
        [
            _names(match.calls),
            format_number(match.rms, 3),
            format_number(match.largest, 3),
            "yes" if match.fits else "no",
        ]
        for match in matches
    ]
    return (
        f'<div class="lab"><p class=quiet>{html.escape(subject)}</p><p class=verdict>{_verdict(matches)}</p>'
        f"{table_html(['Mode and convention', 'RMS error', 'largest', 'within rounding'], rows, len(fits))}</div>"
    )


def _verdict(matches: Sequence[ConventionMatch]) -> str:
    fits = best_fits(matches)
    if not fits:
        return (
            f"<b>None fits.</b> The closest is {_names(matches[0].calls)}, which is up to "
            f"{format_number(matches[0].largest, 3)} off. The copy may have been saved as JPEG, cropped or "
            "sharpened, or made with another filter, such as Lanczos or area."
        )
    if len({match.family for match in fits}) > 1:
        return "<b>These pictures cannot tell.</b> Several modes fit. Try more detail, or another size."
    calls = [call for match in fits for call in match.calls]
    alike = " These give the same pixels here, to within rounding." * (len(calls) > 1)
    return f"<b>It fits {_names(calls)}.</b>{alike}"


def _names(calls: Iterable[tuple[str, str]]) -> str:
    conventions = defaultdict(list)
    for mode, convention in calls:
        conventions[mode].append(convention)
    return "; ".join(f"{mode} in {', '.join(names)}" for mode, names in conventions.items())
