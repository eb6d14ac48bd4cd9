"""The CPU backend fuses neighbouring changes of value. No result may show that."""

import pytest
import torch
from support import noise

import vizaug as va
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
