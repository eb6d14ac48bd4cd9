"""Every transform does to a batch what it does to each sample alone."""

import torch
from catalogue import EXAMPLES, VARIANTS, sweep
from support import assert_alike, use_torch_backend, work_as_a_gpu


@sweep(VARIANTS, lambda case: not case.traits.mixes)
def test_a_batch_equals_its_singles(case, monkeypatch):
    step = case.step(p=0.5)
    other_size = (*case.size[:-2], 67, 61)
    samples = [
        case.sample(
            other_size if seed == 2 else None, dtype=torch.float32 if seed % 3 else torch.uint8, seed=seed
        )
        for seed in range(7)
    ]
    singles = [step(sample, seed=1, index=index) for index, sample in enumerate(samples, start=10)]
    for output, single in zip(step.batch(samples, seed=1, index=10), singles, strict=True):
        assert_alike(output, single, levels=1e-3 * single.image.is_floating_point(), mask_share=0)
    use_torch_backend(monkeypatch)
    singles = [step(sample, seed=1, index=index) for index, sample in enumerate(samples, start=10)]
    work_as_a_gpu(monkeypatch)  # other arithmetic, so an integer may round the other way
    for output, single in zip(step.batch(samples, seed=1, index=10), singles, strict=True):
        assert_alike(output, single, levels=0.02, mask_share=1e-3)


@sweep(EXAMPLES, lambda case: not case.traits.mixes and case.traits.stacked is not None)
def test_stacked_tensors_equal_their_singles(case, strategy):
    step = case.step(**{"p": 0.5, **case.traits.stacked})
    samples = [case.sample(seed=seed) for seed in range(6)]
    xs, ys = (torch.stack([getattr(each, field) for each in samples]) for field in ("image", "mask"))
    before = xs.clone(), ys.clone()
    images, masks = step.batch(xs, ys, seed=1, index=10)
    for position, sample in enumerate(samples):
        image, mask = step(sample.image, sample.mask, seed=1, index=10 + position)
        torch.testing.assert_close(images[position], image, rtol=0, atol=1e-4)
        assert (masks[position] != mask).float().mean() <= 1e-3 * (strategy == "together")
    torch.testing.assert_close((xs, ys), before, rtol=0, atol=0)
