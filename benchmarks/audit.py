"""An audit of the `segment` recipe: 200 draws on a 1024 × 2048 picture."""

import itertools
import os
import time

import torch
from torch.nn.functional import interpolate

import vizaug as va
from benchmarks.inputs import as_tensor, for_recipe
from benchmarks.recipes import in_albumentations, in_torchvision, in_vizaug
from benchmarks.timing import print_table

DRAWS = 200
LIBRARIES = {"vizaug": in_vizaug, "Albumentations": in_albumentations, "torchvision": in_torchvision}


def _cpu_seconds() -> float:
    """With those of the loader's workers."""
    return sum(os.times()[:4])


def main() -> None:
    inputs = for_recipe("segment")
    noise = torch.from_numpy(inputs.mask)
    masks = {
        "noise, as in the row": noise,
        "500 regions": interpolate(noise[None, None, :16, :32], scale_factor=64)[0, 0],
    }
    rows = []
    for (library, recipes), (name, mask) in itertools.product(LIBRARIES.items(), masks.items()):
        start, cpu_start = time.perf_counter(), _cpu_seconds()
        report = va.audit(recipes.PIPELINES["segment"], va.Sample(as_tensor(inputs.image), mask), DRAWS)
        seconds, cpu = time.perf_counter() - start, _cpu_seconds() - cpu_start
        checked = str(13 - len(report.not_checked))
        rows.append([library, name, checked, f"{seconds:.1f}", f"{cpu:.1f}"])
    print_table(["Pipeline", "Mask", "Checks run", "Seconds", "CPU seconds"], rows)


if __name__ == "__main__":
    main()
