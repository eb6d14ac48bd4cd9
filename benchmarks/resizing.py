"""`vizaug.resize` in each bicubic convention against `torch.nn.functional.interpolate`.

Float32, three channels, one thread. torch's conventions meet the very call that they copy; the others meet
the call that has as many taps: plain, or with antialiasing. Then the Resampling page's latency in Chromium.
"""

from functools import partial

import torch
import torch.nn.functional as F
from playwright.sync_api import Page

import vizaug as va
from benchmarks.latency import Case, measure
from benchmarks.timing import medians, print_table
from vizaug.ops.resizing.conventions import CONVENTIONS

SCALE = Case("Resampling, scale", path="resampling", control="scale", canvas="Difference")


def library() -> None:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    rows = []
    for name, convention in CONVENTIONS.items():
        flags = {"antialias": convention.bicubic.antialias, "align_corners": name == "torch_align_corners"}
        cells = []
        for source, side in ((2048, 512), (512, 2048)):
            image, size = torch.rand(1, 3, source, source), (side, side)
            contenders = {
                "vizaug": partial(va.resize, image, size, "bicubic", name),
                "torch": partial(F.interpolate, image, size, mode="bicubic", **flags),
            }
            ours, theirs = medians(contenders, rounds=7).values()
            cells.append(f"{ours:.1f} ms ({ours / theirs:.2f} ×)")
        rows.append([name, *cells])
    print_table(["Convention", "2048² to 512²", "512² to 2048²"], rows)
    torch.set_num_threads(threads)


def _open(page: Page, tab: str) -> None:
    page.get_by_role("link", name="Resampling").click()
    page.get_by_role("tab", name=tab).click()


def latency() -> None:
    measure(
        SCALE,
        Case("The kernel's a", control="B kernel a", canvas="Kernel", prepare=partial(_open, tab="Kernel")),
    )


def main() -> None:
    library()
    latency()
