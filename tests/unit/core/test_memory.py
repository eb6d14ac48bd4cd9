"""Running out of memory, for real in a process that is given little, and on a made-up GPU."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from support import ROOT
from torch.utils.data import DataLoader

import vizaug as va
from vizaug.core.memory import exhausted_memory

CUDA_MESSAGE = "CUDA out of memory. Tried to allocate 2.00 GiB"
IN_LITTLE_MEMORY = """
import json, resource, sys
import psutil, torch
import vizaug as va
from vizaug.cli import main

torch.set_num_threads(1)
data, out, recipe = sys.argv[1:]
image, huge = torch.rand(3, 20, 30), va.Resize((12_000, 12_000))
va.Resize((40, 40))(image), va.Resize((40, 40))(image.byte())  # Numba and its kernels need memory too
va.Compose([va.RandomScale((499, 499), p=1)]).save(recipe)
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**28, -1))
calls = {
    "compiled": lambda: huge(image),
    "torch": lambda: huge(image.double().numpy()),
    "batch": lambda: huge.batch(torch.stack([image] * 2)),
    "samples": lambda: huge.batch([va.Sample(image[:, :9]), va.Sample(image)]),
    "run": lambda: huge.run(sample=va.Sample(image)),
    "nested": lambda: va.Compose([lambda x: huge(x[:1])])(image),
    "resize": lambda: va.resize(image, (12_000, 12_000)),
}
errors = {}
for name, call in calls.items():
    try:
        call()
    except torch.OutOfMemoryError as error:
        errors[name] = str(error).splitlines()[0]
print(json.dumps(errors))
main(["apply", data, out, "--recipe", recipe])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_each_call_says_what_ran_out_on_what_input_and_apply_goes_on(tmp_path):
    (data := tmp_path / "data").mkdir()
    for name, side in [("large.png", 25), ("small.png", 1)]:
        Image.fromarray(np.zeros((side, side, 3), np.uint8)).save(data / name)
    command = [sys.executable, "-c", IN_LITTLE_MEMORY, data, tmp_path / "out", tmp_path / "recipe.json"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    inputs = {
        "compiled": "an input of 3 × 20 × 30 float32",
        "torch": "an input of 3 × 20 × 30 float64",
        "batch": "an input of 2 × 3 × 20 × 30 float32",
        "samples": "2 samples of up to 3 × 20 × 30 float32",
        "run": "an input of 3 × 20 × 30 float32",
        "nested": "an input of 1 × 20 × 30 float32",
        "resize": "an input of 3 × 20 × 30 float32",
    }
    remedy = "Use a smaller input, output size or batch, or run less at the same time."
    assert json.loads(done.stdout.splitlines()[0]) == {
        name: f"The machine's memory ran out on {each}. {remedy}" for name, each in inputs.items()
    }
    assert "Skipped large.png: The machine's memory ran out on an input of 3 × 25 × 25 uint8." in done.stderr
    assert (done.returncode, [each.name for each in tmp_path.glob("out/images/*")]) == (1, ["small_aug0.png"])


def fill_the_gpu(image):
    raise torch.OutOfMemoryError(CUDA_MESSAGE)


def test_code_that_handles_a_full_gpu_still_recognises_it():
    with pytest.raises(
        torch.OutOfMemoryError, match=r"^The GPU's memory ran out on .* 4 × 5 float32"
    ) as raised:
        va.Compose([fill_the_gpu])(torch.zeros(4, 5))
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert CUDA_MESSAGE in error.args[0]
        assert exhausted_memory(error) == "GPU"


def test_the_error_leaves_a_loader_s_worker_whole():
    loader = DataLoader([torch.zeros(4, 5)], None, num_workers=1, collate_fn=va.Compose([fill_the_gpu]))
    with pytest.raises(torch.OutOfMemoryError, match="The GPU's memory ran out"):
        next(iter(loader))


def test_other_errors_pass_unchanged():
    with pytest.raises(RuntimeError, match=r"^shape '\[3\]' is invalid") as raised:
        va.Compose([lambda image: image.view(3)])(torch.zeros(4, 5))
    assert type(raised.value) is RuntimeError


@pytest.mark.parametrize(
    ("error", "memory"),
    [
        (RuntimeError("MPS backend out of memory (MPS allocated: 9.00 GB)"), "GPU"),
        (RuntimeError("CUDA error: out of memory"), "GPU"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"), "GPU"),
        (RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes."), "machine"),
        (MemoryError(), "machine"),
        (RuntimeError("CUDA error: device-side assert triggered"), None),
        (va.InputError("CUDA out of memory.png: It is no picture."), None),
    ],
    ids=repr,
)
def test_errors_that_only_say_it_in_words(error, memory):
    assert exhausted_memory(error) == memory
