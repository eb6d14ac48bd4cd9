"""Memory and time on large inputs, each in a fresh process on one thread.

Memory is the peak of the resident set, read every millisecond, beyond the input and the output.
"""

import threading
from functools import partial

import psutil
import torch

import vizaug as va
from benchmarks.inputs import as_tensor, photo
from benchmarks.timing import medians, new_process, print_table


def _picture(share: float) -> torch.Tensor:
    return as_tensor(photo(round(5164 * share**0.5), round(7746 * share**0.5)))


def _volume(share: float) -> torch.Tensor:
    return torch.rand(1, *[round(276 * share ** (1 / 3))] * 3)


CASES = {
    "Rotation, 40 megapixels, RGB uint8": (va.RandomRotation((20, 20)), _picture),
    "Hue, 40 megapixels, RGB uint8": (va.ColorJitter(hue=(0.1, 0.1)), _picture),
    "Rotation, 276³ float32": (va.RandomRotation((20, 20)), _volume),
}


def main() -> None:
    rows = []
    for name in CASES:
        with new_process() as process:
            rows.append([name, *process.submit(_measure, name).result()])
    print_table(["Work", "Extra MiB", "× the input", "ms", "× the time of a tenth"], rows)


def _measure(name: str) -> list[str]:
    step, make = CASES[name]
    step(make(0.001))  # compiling takes memory too
    whole, tenth = make(1), make(0.1)
    extra = _extra_bytes(step, whole)
    whole_ms, tenth_ms = medians({"whole": partial(step, whole), "tenth": partial(step, tenth)}, 3).values()
    return [
        f"{extra / 2**20:.0f}",
        f"{extra / whole.nbytes:.2f}",
        f"{whole_ms:.0f}",
        f"{whole_ms / tenth_ms:.1f}",
    ]


def _extra_bytes(step: va.Transform, image: torch.Tensor) -> int:
    process, is_done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not is_done.wait(0.001):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    output = step(image)
    is_done.set()
    return max(*sizes, process.memory_info().rss) - sizes[0] - output.nbytes
