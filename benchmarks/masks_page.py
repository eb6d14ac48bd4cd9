"""The Masks page's latency in Chromium, and moving through a data set of 100,000 names.

Run it with `python -m benchmarks.masks_page`.
"""

import io
import statistics
import time
import zipfile
from collections.abc import Callable

from PIL import Image

from benchmarks.latency import Case, measure
from benchmarks.timing import print_table
from vizaug.io.source import MemoryFile
from vizaug.views.dataset_store import DatasetStore

PAIRS = 50_000

BOUNDARY_RULE = Case(
    "Masks: boundary rule",
    path="masks",
    control=lambda page: page.get_by_role("switch", name="Boundary pixels are background"),
    canvas="Argmax",
    keys=("Space", "Space"),
)


def main() -> None:
    browse()
    measure(BOUNDARY_RULE)


def browse() -> None:
    store, upload = DatasetStore(), _large_zip()
    rows = [
        ["Open the zip", _ms(lambda _: store.add_pictures([upload]), 1)],
        ["Next", _ms(lambda _: store.step(1), 9)],
        ["Search by name", _ms(lambda turn: store.search(f"4{turn}7"), 9)],
    ]
    if store.problems or len(store.data) != PAIRS:
        raise RuntimeError(f"The zip did not open whole: {store.problems}")
    print_table([f"{2 * PAIRS:,} files, on the server", "ms"], rows)


def _ms(work: Callable[[int], None], rounds: int) -> str:
    times = []
    for turn in range(rounds):
        start = time.perf_counter()
        work(turn)
        times.append(time.perf_counter() - start)
    return f"{1000 * statistics.median(times):.0f}"


def _large_zip() -> MemoryFile:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for folder, mode in (("images", "RGB"), ("masks", "L")):
            Image.new(mode, (32, 32), 1).save(file := io.BytesIO(), "PNG")
            for number in range(PAIRS):
                archive.writestr(f"{folder}/{number:06}.png", file.getvalue())
    return MemoryFile("large.zip", stream.getvalue())


if __name__ == "__main__":
    main()
