"""Samples in a DataLoader."""

import pytest
import torch
from support import assert_same, make_sample
from torch.utils.data import DataLoader, default_collate

import vizaug as va

PIPE = va.Compose([va.RandomResizedCrop(16), va.RandomRotation(20), va.GaussianNoise()], mask_fill=255)


@pytest.mark.parametrize("workers", [{}, {"num_workers": 1, "multiprocessing_context": "spawn"}], ids=str)
@pytest.mark.slow
def test_a_loader_stacks_pixels_and_loses_no_field(workers):
    samples = [PIPE(make_sample(dtype=torch.int16, seed=seed), seed=seed) for seed in range(3)]
    (batch,) = DataLoader(samples, batch_size=3, **workers)
    assert torch.equal(batch.image, torch.stack([each.image for each in samples]))
    assert torch.equal(batch.mask, torch.stack([each.mask for each in samples]))
    assert (batch.label.tolist(), batch.ignore, batch.classes) == ([7, 7, 7], 255, samples[0].classes)
    assert torch.equal(batch.boxes[2], samples[2].boxes)
    for pair in zip(batch, samples, strict=True):
        assert_same(*pair)


def test_samples_of_several_sizes_collate_and_a_pipeline_makes_them_stack():
    samples = [make_sample((20 + seed, 30), seed=seed) for seed in range(3)]
    batch = default_collate(samples)
    with pytest.raises(va.InputError, match=r"3 × 20 × 30 .* 3 × 21 × 30 .* cannot be stacked"):
        _ = batch.image
    output = PIPE.batch(batch, seed=1)
    assert output.image.shape == (3, 3, 16, 16)
    for index, sample in enumerate(samples):
        assert_same(output[index], PIPE(sample, seed=1, index=index))


def test_what_no_sample_has_is_none_and_what_only_some_have_is_refused():
    image = torch.zeros(1, 2, 2)
    batch, numbers = default_collate([(va.Sample(image), 0), (va.Sample(image), 1)])
    assert (batch.mask, batch.label, batch.ignore, numbers.tolist()) == (None, None, None, [0, 1])
    with pytest.raises(va.InputError, match="`mask` comes as None and as float32"):
        _ = default_collate([va.Sample(image), va.Sample(image, image[0])]).mask
    with pytest.raises(va.InputError, match=r"different ids: \[8, 9\]"):
        _ = default_collate([va.Sample(image, ignore=8), va.Sample(image, ignore=9)]).ignore


def test_a_batch_is_not_taken_for_one_sample():
    batch = default_collate([make_sample()] * 3)
    with pytest.raises(va.InputError, match=r"Pass it to \.batch"):
        PIPE(batch)
    with pytest.raises(TypeError, match="slice"):
        batch[:2]


def test_a_batch_moves_as_its_samples_do():
    batch = default_collate([make_sample((4, 8, 8))] * 2).to("meta")
    assert {each.device.type for each in (batch.image, batch.label, batch.boxes[1], batch[0].mask)} == {
        "meta"
    }
    assert batch[0].affine.is_cpu
