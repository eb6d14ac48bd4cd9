"""The host's time to draw and plan a batch of 64, which caps the rate of any GPU.

The batch is on the `meta` device, whose operators compute no values but are slow, as many are written in
Python. So the clock stops during each torch call that takes or returns a `meta` tensor. Operators on CPU
tensors are work that the host does beside a real GPU too, and count. Launching kernels does not.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch.overrides import TorchFunctionMode

import vizaug as va
from benchmarks.inputs import for_recipe
from benchmarks.recipes import SCALE, Call, in_albumentations, in_vizaug
from benchmarks.timing import milliseconds, print_table, take_turns

COUNT = 64


class _DeviceClock(TorchFunctionMode):
    """Adds up the time of torch calls on `meta`, and its own."""

    seconds = 0.0
    calls = 0

    def __torch_function__(
        self, func: Callable[..., object], types: object, args: tuple = (), kwargs: dict | None = None
    ) -> object:
        start = time.perf_counter()
        result = func(*args, **(kwargs or {}))
        end = time.perf_counter()
        left_out_from = start if _is_on_meta((result, args)) else end
        self.seconds += time.perf_counter() - left_out_from
        self.calls += 1
        return result


def _is_on_meta(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_on_meta, value))
    return isinstance(value, torch.Tensor) and value.is_meta


def _host_ms(call: Call) -> float:
    with _DeviceClock() as clock:
        total = milliseconds(call) - clock.seconds * 1000
    return total - clock.calls * _hand_over_ms()


def _hand_over_ms() -> float:
    """What torch takes to hand one call to the clock, even a read of a tensor's shape."""
    tensor = _on_meta((1,))

    def read_shapes() -> object:
        return [tensor.shape for _ in range(1000)]

    with _DeviceClock() as clock:
        watched = milliseconds(read_shapes) - clock.seconds * 1000
    return (watched - milliseconds(read_shapes)) / clock.calls


def _on_meta(shape: Sequence[int], dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.empty(shape, dtype=dtype, device="meta")


def main() -> None:
    classify = in_vizaug.standard(va.RandomResizedCrop(224, SCALE), va.RandomRotation(15))
    images = _on_meta((COUNT, 3, 375, 500), torch.uint8)
    samples = [
        va.Sample(image, boxes=_on_meta((20, 4)), keypoints=_on_meta((20, 17, 3)))
        for image in _on_meta((COUNT, 3, 480, 640), torch.uint8)
    ]
    batches = {
        "classify, with a rotation": partial(classify.batch, images),
        "detect, 20 boxes of 17 keypoints": partial(in_vizaug.PIPELINES["detect"].batch, samples),
    }
    turns = {name: partial(_host_ms, call) for name, call in batches.items()}
    turns["peer"] = partial(milliseconds, in_albumentations.single("classify", for_recipe("classify")), 30)
    times = take_turns(turns, rounds=11)
    rows = [[name, f"{times[name]:.1f}", f"{times[name] / times['peer']:.1f}"] for name in batches]
    print_table(
        [f"A batch of {COUNT}", "ms", f"Albumentations' classify calls ({times['peer']:.2f} ms)"], rows
    )
