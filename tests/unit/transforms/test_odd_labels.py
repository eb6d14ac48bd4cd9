"""Labels stay true in batches and forms that are less usual."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import vizaug as va
from vizaug.core.move import sample_field

IMAGE = torch.zeros(3, 6, 8)
IDS = (torch.arange(48) % 3).view(6, 8)
PLANES = F.one_hot(IDS).permute(2, 0, 1).float()


@pytest.mark.parametrize("holder", [va.RandomApply, lambda steps: va.RandomChoice([*steps, va.ToTensor()])])
def test_labels_stack_when_only_some_samples_reach_a_mixing_step(holder):
    samples = [va.Sample(IMAGE + number, label=number) for number in range(8)]
    outputs = holder([va.MixUp(num_classes=8)]).batch(samples, seed=1)
    weights = torch.stack([each.label for each in outputs])
    assert 0 < (weights.amax(1) == 1).sum() < 8
    assert_close(weights @ torch.arange(8.0), torch.stack([each.image.mean() for each in outputs]))


def test_weights_tell_how_many_classes_there_are():
    samples = [va.Sample(IMAGE, label=torch.tensor([1.0, 0, 0])), va.Sample(IMAGE + 1, label=torch.tensor(2))]
    for each in va.MixUp().batch(samples, seed=0):
        assert_close(each.label, torch.tensor([1 - each.image.mean(), 0, each.image.mean()]))


@pytest.mark.parametrize(("label", "words"), [(torch.tensor(7), "not among"), (torch.ones(3), "one weight")])
def test_a_label_that_does_not_fit_is_refused(label, words):
    with pytest.raises(va.StepError, match=words):
        va.MixUp(num_classes=2).batch([va.Sample(IMAGE, label=label), va.Sample(IMAGE, label=0)])


def test_a_partners_ignored_pixels_stay_ignored():
    ignored = va.Sample(IMAGE, torch.full_like(IDS, 255), ignore=255)
    mixed, _ = va.Mosaic(16).batch([va.Sample(IMAGE, IDS), ignored], seed=0)
    assert (mixed.mask == 255).any()
    assert mixed.ignore == 255
    with pytest.raises(va.StepError, match="same `ignore`"):
        va.Mosaic(16).batch([va.Sample(IMAGE, IDS, ignore=2), ignored], seed=0)


@pytest.mark.parametrize("mask", [IDS, IDS[None], IDS.to(torch.uint16), PLANES])
def test_copy_paste_finds_classes_without_a_class_list(mask):
    pasted, _ = va.CopyPaste(1).batch([va.Sample(IMAGE, torch.zeros_like(mask)), va.Sample(IMAGE + 1, mask)])
    assert_close(pasted.image[0], (IDS > 0).float())


def test_copy_paste_leaves_ignored_pixels_behind():
    source = va.Sample(IMAGE + 1, IDS, classes={0: "sky", 1: "car", 2: "void"}, ignore=2)
    pasted, _ = va.CopyPaste(1).batch([va.Sample(IMAGE, IDS * 0), source])
    assert_close(pasted.image[0], (IDS == 1).float())


def test_a_paste_hides_wide_unsigned_instance_masks():
    own = va.Sample(IMAGE, IDS * 0, instances=[torch.ones(6, 8, dtype=torch.uint16)])
    pasted, _ = va.CopyPaste(1).batch([own, va.Sample(IMAGE, IDS)])
    assert_close(pasted.instances[0].long(), (IDS == 0).long())


def test_the_callers_own_planes_trade_places_in_a_mirror():
    _, planes = va.RandomHorizontalFlip(1, swap_classes=[(1, 2)])(IMAGE, PLANES)
    assert_close(planes, PLANES[[0, 2, 1]].flip(2))
    with pytest.raises(va.StepError, match="one-hot already"):
        va.RemapIds({1: 2})(IMAGE, PLANES)


@pytest.mark.parametrize(
    ("label", "expected"), [(np.int64(1), 0), (torch.tensor(1), 0), (torch.tensor([0.25, 0.75]), [1, 0])]
)
def test_every_form_of_label_is_remapped(label, expected):
    assert torch.as_tensor(va.RemapIds({1: 0})(va.Sample(IMAGE, label=label)).label).tolist() == expected


def test_fitting_does_not_bring_back_an_emptied_box():
    square = [[[1, 1], [3, 1], [3, 3], [1, 3]]]
    sample = va.Sample(IMAGE, boxes=[[0, 0, 0, 0], [0, 0, 5, 5]], instances=[square, square])
    assert va.FitBoundingBoxes()(sample).boxes.tolist() == [[0, 0, 0, 0], [1, 1, 3, 3]]


@pytest.mark.parametrize(
    "step",
    [va.RandomRotation(9), va.ResizeToSpacing(1), va.ElasticTransform(), va.RandomErasing(1)],
    ids=repr,
)
def test_an_affine_without_spacing_is_refused(step):
    with pytest.raises(va.StepError, match="Correct its `affine`"):
        step(va.Sample(torch.zeros(1, 4, 4, 4), affine=torch.zeros(4, 4)))


def test_a_field_repeats_its_edge_beyond_the_canvas():
    generator = torch.Generator().manual_seed(0)
    fields, unit = (torch.randn(1, 2, 5, 7, generator=generator) for _ in range(2))
    expected = F.grid_sample(fields, (unit * 2 - 1).movedim(1, -1), padding_mode="border", align_corners=True)
    assert_close(sample_field(fields, unit), expected)
