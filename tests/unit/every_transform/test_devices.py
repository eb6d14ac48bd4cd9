"""Every transform stays on its input's device, agrees between devices, and passes gradients."""

import pytest
import torch
from catalogue import EXAMPLES, VARIANTS, sweep
from support import PICTURE, VOLUME, OneDevice, assert_alike, needs_cuda, noise, tensors_of, use_torch_backend


@sweep(VARIANTS, lambda case: not case.reads_on_host)
def test_stays_on_its_device_and_never_waits_for_it(case, monkeypatch):
    """On `meta` there are no values, so any look at them raises."""
    monkeypatch.setattr("vizaug.core.point_maps._INVERSION_ROUNDS", 2)  # the others only repeat the second
    samples = [case.sample(dtype=torch.uint8, seed=seed).to("meta") for seed in range(3)]
    step = case.step(p=0.7)
    with OneDevice():
        outputs = step.batch(samples, seed=2)
    for output in outputs:
        on_device = tensors_of(output._replace_unchecked(affine=None, instances=(output.instances or ())[:1]))
        assert {tensor.device.type for tensor in on_device} == {"meta"}


@sweep(EXAMPLES, lambda case: case.traits.gradients)
def test_gradients_flow(case, strategy):
    samples = [case.sample(seed=seed) for seed in range(2)]
    for sample in samples:
        sample.image.requires_grad_()
    outputs = case.step().batch(samples, seed=2)
    sum((each.image.cpu() * noise(*each.image.shape, seed=9)).sum() for each in outputs).backward()
    for sample in samples:
        assert sample.image.grad.isfinite().all()
        assert sample.image.grad.any()


@sweep(VARIANTS)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.float32], ids=str)
def test_the_default_backend_agrees_with_torch(case, dtype, monkeypatch):
    step, sizes = case.step(), [{2: PICTURE, 3: VOLUME}[rank] for rank in case.traits.ranks]
    batches = [
        [
            case.sample(size, dtype=dtype, seed=seed)
            for seed in range(1 + (size == PICTURE or case.traits.mixes))
        ]
        for size in sizes[: 1 if case.change else 2]  # some variants are for pictures only
    ]
    outputs = [output for samples in batches for output in step.batch(samples, seed=1)]
    use_torch_backend(monkeypatch)
    references = [output for samples in batches for output in step.batch(samples, seed=1)]
    for output, expected in zip(outputs, references, strict=True):
        levels = 2 if dtype == torch.uint8 else 0.2
        assert_alike(
            output.to("cpu"), expected.to("cpu"), levels=levels, mask_share=1e-3, jumps=case.traits.jumps
        )


@needs_cuda
@sweep(VARIANTS)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.float32], ids=str)
def test_a_gpu_agrees_with_the_cpu(case, dtype, monkeypatch):
    use_torch_backend(monkeypatch)
    step = case.step(p=0.7)
    samples = [case.sample(dtype=dtype, seed=seed) for seed in range(4)]
    on_gpu = step.batch([sample.to("cuda") for sample in samples], seed=1)
    for output, expected in zip(on_gpu, step.batch(samples, seed=1), strict=True):
        assert output.image.is_cuda
        assert_alike(
            output.to("cpu"), expected.to("cpu"), levels=0.05, mask_share=1e-3, jumps=case.traits.jumps
        )
