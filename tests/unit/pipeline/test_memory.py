"""Some steps work in the memory of their batch. Nobody else may see that."""

import pytest
import torch
from support import noise

import vizaug as va
from vizaug.ops.colour import batched_mix_with_grey, mix_with_grey
from vizaug.pipeline.batch import Batch

JITTER, NORMALIZE = va.ColorJitter(0.4, 0.4, 0.4), va.Normalize(0.4, 0.2)


def pictures(*shape):
    return (noise(*shape) * 255).byte()


@pytest.mark.parametrize("gate", [1.0, 0.5])
@pytest.mark.parametrize("channels", [3, 4])
def test_a_pipeline_on_bytes_gives_what_its_steps_give_one_by_one(gate, channels, strategy):
    pipe = va.Compose([va.RandomRotation(20), JITTER.replace(p=gate), JITTER, NORMALIZE])
    xs = expected = pictures(6, channels, 20, 24)
    for step in pipe.transforms:
        expected = step.batch(expected, seed=1)
    assert torch.equal(pipe.batch(xs, seed=1), expected)


def test_kept_steps_are_not_overwritten_by_later_ones():
    pipe = va.Compose([va.RandomRotation(20), JITTER, NORMALIZE, JITTER, NORMALIZE])
    sample = va.Sample(pictures(3, 20, 24))
    for count, step in enumerate(pipe.run(sample, seed=1, keep_steps=True).steps, start=1):
        assert torch.equal(step.output.image, va.Compose(pipe.transforms[:count])(sample, seed=1).image)


@pytest.mark.parametrize("step", [JITTER, NORMALIZE], ids=repr)
def test_apply_leaves_the_batch_of_any_other_caller_alone(step):
    images = pictures(1, 3, 8, 8)
    batch = Batch.of(images, None, plain_tensors=True).with_values(images.float())
    step.apply(batch, [{"brightness": 0.5, "contrast": 1.2, "saturation": 0.7, "hue": 0}])
    assert torch.equal(batch.images(), images)


@pytest.mark.parametrize("shape", [(1, 3, 9, 11), (2, 3, 9, 11), (2, 1, 4, 5, 6), (2, 5, 9, 11)])
@pytest.mark.parametrize("may_hold_nan", [False, True])
def test_both_ways_of_mixing_with_grey_agree(shape, may_hold_nan):
    images, weights = noise(*shape), [(1.2, -0.3, 0.2), (0.5, 0.4, -0.1)][: shape[0]]
    if may_hold_nan:
        images[0, 0, 1, 2] = torch.nan
    expected = batched_mix_with_grey(images, weights, may_hold_nan)
    assert expected.isnan().float().mean() < 0.1
    for out in (None, images):
        torch.testing.assert_close(
            mix_with_grey(images, weights, may_hold_nan, out), expected, equal_nan=True
        )
