"""The tab that finds which library's resize turned an original into its copy."""

import functools
import html
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from PIL import Image

from vizaug.io.images import read_image
from vizaug.io.source import MemoryFile
from vizaug.io.spool import SpooledFile, spool_files
from vizaug.resizing.patterns import make_pattern
from vizaug.resizing.ranking import ConventionMatch, best_fits, rank_conventions
from vizaug.views.resampling.comparison import ResizeComparison
from vizaug.views.resampling.formatting import format_number, table_html
from vizaug.views.widgets import Alert, Column, Html, Row, Text, Uploader, Widgets
from vizaug.views.workspace import Workspace

_ROLES = {"original": "the original", "copy": "its resized copy"}


@dataclass
class _UploadedPair:
    files: dict[str, SpooledFile] = field(default_factory=dict)  # by role

    @property
    def has_own_data(self) -> bool:
        return bool(self.files)


def identify_tab(workspace: Workspace, _: ResizeComparison) -> Widgets:
    files = workspace.state(_UploadedPair).files
    yield Row(Column(_uploaders(files)), Column(_report(workspace, files)), css="resize-split uploads")


def _uploaders(files: dict[str, SpooledFile]) -> Widgets:
    def keep(role: str, uploads: list[MemoryFile]) -> None:
        read_image(uploads[0])  # so that a bad file is refused now, and does not replace a good one
        files[role] = spool_files(uploads[:1])[0]

    for role, title in _ROLES.items():
        yield Uploader(f"upload-{role}", f"Upload {title}", functools.partial(keep, role))
        yield Text(files[role].name if role in files else "No file yet", style="caption")


def _report(workspace: Workspace, files: dict[str, SpooledFile]) -> Widgets:
    if not files:
        yield Html(_example_html(), css="resize-report")
    elif missing := [title for role, title in _ROLES.items() if role not in files]:
        yield Alert("info", f"Now upload {missing[0]}.")
    else:
        pair = original, copy = files["original"], files["copy"]
        matches = workspace.cached("resize ranking", pair, lambda: rank_conventions(*map(read_image, pair)))
        yield Html(_report_html(f"From {original.name} to {copy.name}.", matches), css="resize-report")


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
    return f"<p class=quiet>{html.escape(subject)}</p><p class=verdict>{_verdict_html(matches)}</p>{table}"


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
