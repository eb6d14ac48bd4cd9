"""Every step and public function on a simulated MPS and CUDA device, against the CPU's results."""

import threading
import time

import pytest
import torch
import torch.nn.functional as F
from catalogue import EXAMPLES, VARIANTS
from simulated_gpu import SimulatedGpu, has_kernel
from support import PICTURE, VOLUME, assert_alike, blocks, make_sample, noise, use_torch_backend
from torch.utils._pytree import tree_leaves

import vizaug as va
from vizaug.ops.grid_sampling import sample_with_border
from vizaug.resizing.metrics import compare_images

SIZES = {2: PICTURE, 3: VOLUME}
# They ask for float64, or for a dtype that is computed in it.
NEEDING_FLOAT64 = {
    "OneHot,dtype=float64",
    "ToDtype,dtype=float64",
    "ToDtype,dtype=int32",
    "ToDtype,dtype=int64",
    "TypeCast,dtype=float64",
    "TypeCast,mask_dtype=float64",
}


def cases(candidates):
    return pytest.mark.parametrize("case", [each for each in candidates if not each.traits.cuda], ids=str)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # ToFile writes


@pytest.fixture(autouse=True)
def _in_torch(monkeypatch):
    """The CPU backend rounds otherwise. `every_transform/test_devices.py` compares it with torch."""
    use_torch_backend(monkeypatch)


@pytest.fixture
def mps():
    gpu = SimulatedGpu("mps")
    with gpu.in_this_thread():
        yield gpu


def assert_as_on_the_cpu(case, device, rank, dtype, count=2, p=1.0):
    step = case.step(p=p)
    samples = [case.sample(SIZES[rank], dtype=dtype, seed=seed) for seed in range(count)]
    gpu = SimulatedGpu(device)
    with gpu.in_this_thread():
        outputs = step.batch([sample.to(device) for sample in samples], seed=1)
        assert {output.image.device for output in outputs} == {gpu.device}
        outputs = [output.to("cpu") for output in outputs]
    assert gpu.refused == []
    for output, expected in zip(outputs, step.batch(samples, seed=1), strict=True):
        levels = 0.2 if torch.float16 in (dtype, output.image.dtype) else 0.05
        assert_alike(output, expected, levels=levels, mask_share=1e-3, jumps=case.traits.jumps)


@cases(EXAMPLES)
def test_every_step_on_mps(case):
    first, last = case.traits.ranks[0], case.traits.ranks[-1]
    assert_as_on_the_cpu(case, "mps", first, torch.uint8, count=3, p=0.7)
    assert_as_on_the_cpu(case, "mps", first, torch.uint16, count=1)
    assert_as_on_the_cpu(case, "mps", first, torch.float16, count=1)
    assert_as_on_the_cpu(case, "mps", last, torch.int16)


@cases(each for each in VARIANTS if each.change and str(each) not in NEEDING_FLOAT64)
@pytest.mark.filterwarnings("ignore:The mask has ids")
@pytest.mark.slow
def test_every_choice_of_every_step_on_mps(case):
    assert_as_on_the_cpu(case, "mps", case.traits.ranks[0], torch.uint8, count=1 + case.traits.mixes)


@cases(EXAMPLES)
@pytest.mark.slow
def test_every_step_on_cuda(case):
    assert_as_on_the_cpu(case, "cuda", case.traits.ranks[0], torch.float32)
    assert_as_on_the_cpu(case, "cuda", case.traits.ranks[-1], torch.float64, count=1 + case.traits.mixes)


@cases(each for each in VARIANTS if str(each) in NEEDING_FLOAT64)
def test_a_step_that_needs_float64_says_that_mps_lacks_it(case, mps):
    with pytest.raises(va.StepError, match="Apple's GPUs have no float64"):
        case.step()(case.sample(dtype=torch.uint8).to("mps"))


@pytest.mark.parametrize("step", [va.RandomRotation(20), va.GaussianBlur(3), va.StdNormalize()], ids=str)
def test_an_image_that_is_computed_in_float64_is_refused_on_mps_whoever_made_it(step, mps):
    image = noise(3, 8, 8, dtype=torch.uint8).to("mps")
    for call in (lambda: step(image.int()), lambda: va.Compose([va.TypeCast("int32"), step])(image)):
        with pytest.raises(va.InputError, match="int32 image needs float64"):
            call()


FUNCTIONS = {
    "one_hot": lambda image, mask: va.one_hot(mask, [0, 7, 50, 200]),
    "resize": lambda image, mask: [
        va.resize(image, (9, 90), mode) for mode in ("nearest", "bilinear", "bicubic")
    ],
    "build_pyramid": lambda image, mask: va.build_pyramid(image[None], 3),
    "extract_patches": lambda image, mask: va.extract_patches(image[None], [[[-3, 5], [40, 70]]], 9),
    "stitch_patches": lambda image, mask: va.stitch_patches(*va.grid_patches(image[None], 32, 8), PICTURE),
    "sample_attention": lambda image, mask: va.sample_attention(image, 5, seed=0),
    "difference": lambda image, mask: compare_images(image, image.flip(-1), 1.0),
    "bare batches": lambda image, mask: va.RandomRotation(30).batch(image[None], mask[None], seed=0),
}


@pytest.mark.parametrize("device", ["mps", "cuda"])
@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=list(FUNCTIONS))
def test_functions(function, device):
    image, mask = noise(3, *PICTURE), blocks()
    with SimulatedGpu(device).in_this_thread():
        results = tree_leaves(function(image.to(device), mask.to(device)))
        results = [each.cpu() if isinstance(each, torch.Tensor) else each for each in results]
    torch.testing.assert_close(results, tree_leaves(function(image, mask)), rtol=0, atol=1e-4)


@pytest.mark.parametrize("size", [(1, 1), (2, 5), (9, 7)], ids=str)
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_sampling_on_mps_is_grid_sample_with_border_padding(mode, size, mps):
    images, grid = noise(2, 3, *size), noise(2, 20, 30, 2, seed=1) * 6 - 3
    expected = F.grid_sample(images, grid, mode, padding_mode="border", align_corners=False)
    result = sample_with_border(images.to("mps"), grid.to("mps"), mode).cpu()
    torch.testing.assert_close(result, expected, rtol=0, atol=1e-5)


def test_calls_from_several_threads_never_use_mps_at_once():
    gpu, users, crowds, outputs = SimulatedGpu("mps"), set(), [], []
    sample, smaller = (make_sample((side, side), objects=False) for side in (8, 6))
    pipe, start = va.RandomFlip(), threading.Barrier(3)

    def watch(operator, result):
        users.add(threading.get_ident())
        time.sleep(1e-4)  # lets the other threads run
        crowds.append(len(users))
        users.discard(threading.get_ident())
        return result

    def work():
        with gpu.in_this_thread():
            start.wait()
            own = sample.to("mps")
            outputs.extend([pipe(own), *pipe.batch([own] * 2), pipe.run(own), pipe(x=own.image)])
            outputs.extend(pipe.batch(va.SampleBatch([own, smaller.to("mps")])))

    gpu.watch = watch
    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(outputs), max(crowds)) == (21, 1)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda x: x.double(), "no torch.float64"),
        (lambda x: x.sum(dtype=torch.float64), "no torch.float64"),
        (lambda x: torch.ones(2, dtype=torch.float64).to(x.device), "no torch.float64"),
        (lambda x: F.channel_shuffle(x, 2), "no kernel for channel_shuffle"),
        (lambda x: F.grid_sample(x, x, padding_mode="border", align_corners=False), "no grid_sample"),
        (lambda x: x + torch.ones(2), "mixes tensors"),
        (lambda x: torch.ones(2)[x.long()], "mixes tensors"),
        (lambda x: x.numpy(), "NumPy cannot read"),
    ],
)
def test_the_simulation_refuses_what_mps_lacks(fault, reason, mps):
    with pytest.raises(NotImplementedError, match=reason):
        fault(torch.zeros(1, 2, 2, 2, device="mps"))


def test_the_simulation_leaves_the_host_alone_and_reads_each_backend_from_the_table(mps):
    assert F.channel_shuffle(torch.ones(1, 2, 2, 2, dtype=torch.float64), 2).sum() == 8
    assert [has_kernel("channel_shuffle", device) for device in ("cuda", "mps")] == [True, False]
    assert [has_kernel("histogram.bin_ct", device) for device in ("cuda", "mps")] == [False, True]
