"""Off the CPU, a step on pixels makes no more torch calls for a large batch than for a small one."""

import pytest
import torch
from catalogue import EXAMPLES
from torch.utils._python_dispatch import TorchDispatchMode

FAMILIES = ("Colour", "Intensity", "Blur and noise", "Occlusion")


class Counting(TorchDispatchMode):
    calls = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.calls += 1
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    "case",
    [case for case in EXAMPLES if case.declaration.family in FAMILIES and not case.traits.host],
    ids=str,
)
def test_the_calls_do_not_grow_with_the_batch(case):
    step, counts = case.step(), []
    for size in (16, 64):
        images = torch.empty(size, 3, 24, 32, dtype=torch.uint8, device="meta")
        with Counting() as counting:
            step.batch(images, images[:, 0], seed=0)
        counts.append(counting.calls)
    assert 0 < counts[1] <= counts[0]
