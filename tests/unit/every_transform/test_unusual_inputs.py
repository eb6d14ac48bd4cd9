"""Every transform takes volumes, tiny pictures and missing values, or says why not."""

import dataclasses
import math

import pytest
import torch
from catalogue import EXAMPLES, sweep
from support import VOLUME, assert_alike, tensors_of

import vizaug as va


@sweep(EXAMPLES, lambda case: 3 in case.traits.ranks)
def test_volumes(case, strategy):
    samples = [case.sample(VOLUME, dtype=torch.int16, seed=seed) for seed in range(2)]
    step = case.step()
    run = step.run(samples[0], seed=3)
    output = dataclasses.replace(run.output)  # checks that the fields still fit together
    if not case.traits.mixes:
        assert_alike(step.batch(samples, seed=3)[0], output, levels=0.02, mask_share=1e-3)
    if run.warp is not None and run.warp.matrix is not None:
        # A keypoint is the same place in the patient, before and after.
        def in_world(sample):
            voxels = sample.keypoints[..., :3].cpu().flip(-1).double() - 0.5
            return voxels @ sample.affine[:3, :3].T + sample.affine[:3, 3]

        torch.testing.assert_close(in_world(output), in_world(samples[0]), rtol=0, atol=1e-3)


@sweep(EXAMPLES)
@pytest.mark.parametrize("plane", [(1, 1), (1, 9), (9, 1), (2, 3)], ids=str)
@pytest.mark.slow
def test_a_tiny_picture_works_unless_a_crop_does_not_fit(case, plane, strategy):
    samples = [case.sample((*case.size[:-2], *plane), seed=seed) for seed in range(2)]
    step = case.step()
    if case.traits.fixed_crop:
        with pytest.raises(va.StepError, match=f"the image is only {plane[0]} × {plane[1]}"):
            step.batch(samples, seed=0)
        step = case.step(crop_size=(1, 1))
    outputs = step.batch(samples, seed=0)
    assert len(outputs) == len(samples)
    for output in outputs:
        assert output.image.numel()
        assert all(tensor.isfinite().all() for tensor in tensors_of(output))


@sweep(EXAMPLES, lambda case: not case.traits.cuda)
def test_one_missing_value_does_not_spoil_the_picture(case):
    sample = case.sample()
    sample.image[..., 30, 38] = math.nan
    assert case.step()(sample, seed=1).image.isnan().float().mean() < 0.25
