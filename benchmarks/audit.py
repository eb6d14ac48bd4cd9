"""An audit of the `segment` recipe: 200 draws on a 1024 × 2048 picture, within 10 seconds on two cores."""

import itertools
import os
import time

import torch
from torch.nn.functional import interpolate

import vizaug as va
from benchmarks.recipes import as_tensor, photo, segment_pipelines
from benchmarks.timing import print_table, verdict

DRAWS = 200
TARGET = 10.0


def _cpu_seconds() -> float:
    """With those of the loader's workers."""
    return sum(os.times()[:4])


def main() -> None:
    array = photo(1024, 2048)
    noise = torch.from_numpy(array[..., 0] % 19)
    masks = {
        "noise, as in the row": noise,
        "500 regions": interpolate(noise[None, None, :16, :32], scale_factor=64)[0, 0],
    }
    rows = []
    for (library, pipeline), (name, mask) in itertools.product(segment_pipelines().items(), masks.items()):
        start, cpu_start = time.perf_counter(), _cpu_seconds()
        report = va.audit(pipeline, va.Sample(as_tensor(array), mask), DRAWS)
        seconds, cpu = time.perf_counter() - start, _cpu_seconds() - cpu_start
        checked = str(13 - len(report.not_checked))
        rows.append([library, name, checked, f"{seconds:.1f}", f"{cpu:.1f}", verdict(seconds < TARGET)])
    print_table(["Pipeline", "Mask", "Checks run", "Seconds", "CPU seconds", f"Under {TARGET:g} s"], rows)


if __name__ == "__main__":
    main()
