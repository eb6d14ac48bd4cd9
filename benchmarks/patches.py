"""Patches from a small and a huge picture on one CPU thread, and the Patches page's latency in Chromium."""

from collections.abc import Callable

import torch
from playwright.sync_api import Page

import vizaug as va
from benchmarks.latency import Case, measure
from benchmarks.timing import medians, print_table
from tests.helpers.browser import wait_until_drawn

PATCHES, SIDE, CELLS = 64, 128, 32
PICTURES = {"10 MP": (2500, 4000), "100 MP": (8000, 12500)}


def main() -> None:
    library()
    measure(*CASES)


def library() -> None:
    threads, rows = torch.get_num_threads(), []
    torch.set_num_threads(1)
    for layout in ("channels last", "channels first"):
        small, large = medians({name: _cutter(size, layout) for name, size in PICTURES.items()}, 25).values()
        rows.append([f"RGB uint8, {layout}", f"{small:.1f}", f"{large:.1f}", f"{large / small:.2f}"])
    torch.set_num_threads(threads)
    print_table([f"{PATCHES} patches of {SIDE}²", *(f"{name}, ms" for name in PICTURES), "Ratio"], rows)


def _cutter(size: tuple[int, int], layout: str) -> Callable[[], object]:
    """Each call draws new cells, so the cache holds none of the pixels."""
    memory_format = torch.channels_last if layout == "channels last" else torch.contiguous_format
    fine = torch.empty((1, 3, *size), dtype=torch.uint8, memory_format=memory_format).fill_(7)
    coarse = torch.rand(1, 1, CELLS, CELLS)
    levels, offsets = va.FromTensors([coarse, fine]), torch.zeros(1, PATCHES, 2)

    def cut() -> object:
        cells, _ = va.sample_attention(coarse[:, 0], PATCHES)
        return levels.patches(cells, offsets, CELLS, CELLS, SIDE, 0, 1)

    return cut


def _open(page: Page) -> None:
    page.get_by_role("link", name="Patches").click()
    wait_until_drawn(page, "Patch 1")


def _open_crops(page: Page) -> None:
    _open(page)
    page.get_by_role("radio", name="Crops").click()
    wait_until_drawn(page, "B 1")


CASES = (
    Case("Patches, Attention", control="patch size", canvas="Patch 1", prepare=_open),
    Case("Patches, Crops", control="patch size", canvas="A:", prepare=_open_crops),
)

if __name__ == "__main__":
    main()
