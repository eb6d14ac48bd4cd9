"""Batches of 64 that are on a CUDA GPU already, with own draws for each sample.

The speed-up is over the faster peer.
"""

import importlib

import numpy as np
import torch

from benchmarks.inputs import as_tensor, for_recipe
from benchmarks.libraries import installed, print_times
from benchmarks.recipes import Call
from benchmarks.timing import medians

COUNT = 64
RIVALS = ("torchvision", "kornia")


def main() -> None:
    if not torch.cuda.is_available():
        print("Not measured: torch finds no CUDA GPU.\n")
        return
    print(torch.cuda.get_device_name(), end="\n\n")
    libraries = list(installed(["vizaug", *RIVALS]))
    print_times(
        {name: _time(name, libraries) for name in ("classify", "segment", "detect", "medical")}, RIVALS
    )


def _time(recipe: str, libraries: list[str]) -> dict[str, float]:
    inputs = for_recipe(recipe)
    batch = [_stacked(each) for each in (as_tensor(inputs.image), inputs.mask, inputs.boxes)]
    modules = {name: importlib.import_module(f"benchmarks.recipes.in_{name}") for name in libraries}
    return medians({name: _finished(module.batch(recipe, *batch)) for name, module in modules.items()})


def _stacked(sample: torch.Tensor | np.ndarray | None) -> torch.Tensor | None:
    return None if sample is None else torch.stack([torch.as_tensor(sample).to("cuda")] * COUNT)


def _finished(call: Call) -> Call:
    return lambda: (call(), torch.cuda.synchronize())
