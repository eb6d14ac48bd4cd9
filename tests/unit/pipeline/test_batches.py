"""Labels beside stacked tensors, and the objects of many samples carried at once."""

import pytest
import torch
import torch.nn.functional as F
from support import assert_alike, blocks, make_sample, noise

import vizaug as va
from vizaug.pipeline.edit_objects import select_objects

LABELS = torch.tensor([0, 2, 1, 3, 2, 0])
MIXES = [va.MixUp(num_classes=4), va.CutMix(num_classes=4), va.CutMix(num_classes=4, p=0.5)]
MIXES.append(va.RandomChoice(MIXES[:2], p=0.6))


@pytest.mark.parametrize("mix", MIXES, ids=repr)
@pytest.mark.parametrize(
    "labels", [LABELS, LABELS.numpy(), F.one_hot(LABELS)], ids=["ids", "array", "weights"]
)
def test_the_weights_are_the_shares_of_each_class_s_pixels(mix, labels, strategy):
    # A picture is 1 in its class's channel, so a channel's mean is that class's share.
    images = F.one_hot(LABELS).float()[..., None, None].repeat(1, 1, 12, 16)
    mixed, weights = mix.batch(images, labels, seed=3)
    torch.testing.assert_close(weights, mixed.mean((2, 3)))
    assert weights.amax(1).min() < 1


@pytest.mark.parametrize("mix", MIXES, ids=repr)
def test_tensors_with_labels_give_what_samples_give(mix):
    pipe = va.Compose([va.RandomResizedCrop(8), va.RemapIds({0: 1, 1: 0}), mix, va.Normalize(0.5, 0.2)])
    xs = noise(6, 3, 12, 16, dtype=torch.uint8)
    images, weights = pipe.batch(xs, LABELS, seed=1)
    samples = pipe.batch([va.Sample(x, label=int(y)) for x, y in zip(xs, LABELS, strict=True)], seed=1)
    assert torch.equal(images, torch.stack([each.image for each in samples]))
    assert torch.equal(weights, torch.stack([each.label for each in samples]))


def test_labels_that_nothing_mixes_come_back_as_they_were():
    xs = noise(6, 3, 12, 16)
    images, labels = va.RandomRotation(20).batch(xs, LABELS, seed=1)
    assert torch.equal(images, va.RandomRotation(20).batch(xs, seed=1))
    torch.testing.assert_close(labels, LABELS)


@pytest.mark.parametrize(
    ("classes", "labels", "message"),
    [
        (None, LABELS, "Give `num_classes`"),
        (3, LABELS, "The label 3 is not among the 3 classes"),
        (4, LABELS[:5], r"6 images, but the second argument is \(5,\)"),
        (4, LABELS + 0.5, "The label 0.5 is no class id"),
        (4, LABELS[:, None], "not one weight for each of 4 classes"),
    ],
)
def test_bad_labels_are_named(classes, labels, message):
    with pytest.raises(va.InputError, match=message):
        va.MixUp(num_classes=classes).batch(noise(6, 3, 4, 4), labels)


def test_samples_with_unequal_objects_and_chains_equal_their_singles(strategy):
    pipe = va.Compose(
        [
            va.RandomHorizontalFlip(swap_keypoints=[(0, 1)]),
            va.RandomCrop(50),
            va.ElasticTransform(30, 5, p=0.5),
            va.RandomPerspective(0.3, p=0.5),
            va.RandomVerticalFlip(),
        ]
    )
    samples = []
    for seed in range(20):
        sample = make_sample(seed=seed).replace(instances=[blocks(seed=seed) == each for each in (0, 7, 50)])
        samples.append(select_objects(sample, range(seed % 4)))
    for index, output in enumerate(pipe.batch(samples, seed=2)):
        assert_alike(output, pipe(samples[index], seed=2, index=index), levels=0.02, mask_share=1e-3)
