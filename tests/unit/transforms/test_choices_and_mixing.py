from collections import Counter

import pytest
import torch
from scipy import stats
from support import assert_same, make_sample, noise
from torch.testing import assert_close

import vizaug as va

FLIP, TURN = va.RandomHorizontalFlip(1), va.RandomRotate90(1)


def test_a_choice_runs_the_step_that_its_trace_names_as_often_as_weighted():
    sample, step, chosen = make_sample(objects=False), va.RandomChoice([FLIP, TURN], [3, 1]), Counter()
    for seed in range(300):
        run = step.run(sample, seed=seed)
        key = run.steps[-1].drawn["chosen"]
        chosen[key] += 1
        assert [each.key for each in run.steps] == [f"RandomChoice-1/{key}", "RandomChoice-1"]
        assert_close(
            run.output.image, sample.image.flip(2) if "Flip" in key else sample.image.rot90(1, (1, 2))
        )
    assert 200 < chosen["RandomHorizontalFlip-1"] < 250


def test_a_random_order_runs_each_step_once_in_the_traced_order():
    sample, orders = make_sample(objects=False), set()
    for seed in range(12):
        run = va.RandomOrder([FLIP, TURN]).run(sample, seed=seed)
        order = run.steps[-1].drawn["order"]
        orders.add(order)
        assert_same(run.output, va.Compose([FLIP if "Flip" in key else TURN for key in order])(sample))
    assert len(orders) == 2


def test_nested_choices_fuse_and_equal_their_singles(strategy):
    inner = va.RandomChoice([va.RandomRotation(20), va.RandomOrder([FLIP, va.ColorJitter(0.4)])])
    pipe = va.Compose([va.RandomResizedCrop(30), va.RandomApply([inner, va.GaussianBlur(3)], 0.7)])
    images = noise(16, 3, 40, 40)
    singles = torch.stack([pipe(image, seed=1, index=index) for index, image in enumerate(images)])
    assert_close(pipe.batch(images, seed=1), singles, atol=1e-4, rtol=0)
    turn = va.RandomRotation((17, 17))
    assert_close(
        va.Compose([turn, va.RandomApply([va.RandomRotation((-17, -17))], 1)])(images[0])[:, 15:25, 15:25],
        images[0, :, 15:25, 15:25],
    )


def test_weights_must_fit_the_steps():
    with pytest.raises(va.InputError, match="one weight for each of the 2 steps"):
        va.RandomChoice([FLIP, TURN], [1])


def flat(value, size=(20, 30), **fields):
    """A sample whose image, mask and label all are `value`."""
    height, width = size
    objects = {
        "boxes": [[0, 0, width, height]],
        "box_labels": [value],
        "keypoints": [[[width / 2, height / 2, 1]]],
    }
    mask = torch.full(size, value, dtype=torch.uint8)
    classes = dict(enumerate("abcde"))
    return va.Sample(mask[None].float(), mask, label=value, classes=classes, **objects | fields)


def test_mixup_blends_picture_label_and_planes_alike_but_never_ids():
    samples = [flat(1), flat(3, (10, 10))]
    run = va.Compose([va.OneHot(), va.MixUp()]).run(samples[0], seed=0, partners=samples[1:])
    share = run.steps[1].drawn["own_share"]
    weights = torch.tensor([0, share, 0, 1 - share, 0])
    assert_close(run.output.image, torch.full((1, 20, 30), share + 3 * (1 - share)))
    assert_close((run.output.label, run.output.mask[:, 5, 5]), (weights, weights))
    assert run.output.boxes.tolist() == [[0, 0, 30, 20]] * 2
    assert_same(run.output, va.Compose([va.OneHot(), va.MixUp()]).batch(samples, seed=0)[0])
    assert [each.mask.unique().tolist() for each in va.MixUp().batch(samples)] == [[1], [3]]


@pytest.mark.parametrize("alpha", [0.2, 1, 8])
def test_mixups_share_follows_the_beta_distribution(alpha):
    samples = [va.Sample(torch.zeros(1, 1, 1), label=index % 2) for index in range(600)]
    shares = [float(each.label.min()) for each in va.MixUp(alpha=alpha, num_classes=2).batch(samples, seed=0)]
    assert stats.kstest(shares, lambda share: 2 * stats.beta.cdf(share, alpha, alpha)).pvalue > 0.01


def test_every_label_becomes_weights_whatever_the_gate():
    outputs = va.CutMix(p=0.5).batch([flat(index % 5) for index in range(10)], seed=0)
    assert_close(torch.stack([each.label for each in outputs]).sum(1), torch.ones(10))


@pytest.mark.parametrize("seed", range(8))
def test_cutmix_labels_say_what_the_pixels_show(seed):
    run = va.CutMix().run(flat(1), seed=seed, partners=[flat(3)])
    output, (top, left, height, width, _) = run.output, run.steps[0].drawn.values()
    assert_close(output.image[0], output.mask.float())
    assert_close(output.label, output.mask.flatten().bincount(minlength=5) / 600)
    assert output.boxes[1].tolist() == [left, top, left + width, top + height]
    assert output.keypoints[0, 0, 2] == (output.mask[10, 15] == 1)


@pytest.mark.parametrize("seed", range(6))
def test_a_mosaics_boxes_enclose_their_own_pictures(seed, strategy):
    samples = [flat(1), flat(2, (40, 10)), flat(3, (8, 8)), flat(4)]
    output = va.Compose([va.Mosaic(64)], mask_fill=255).batch(samples, seed=seed)[0]
    assert (output.box_labels.tolist(), output.ignore) == ([1, 2, 3, 4], 255)
    painted = torch.full((64, 64), 255, dtype=torch.uint8)
    for (left, top, right, bottom), label in zip(
        output.boxes.round().int().tolist(), output.box_labels, strict=True
    ):
        painted[top:bottom, left:right] = label
    assert_close(output.mask, painted)
    assert_close(output.image[0], painted.float() % 255)


def test_copy_paste_brings_an_objects_pixels_mask_and_row_and_hides_what_it_covers():
    square = [[[10, 5], [20, 5], [20, 15], [10, 15]]]
    own = flat(1, boxes=[[12, 6, 18, 12]], instances=[torch.ones(20, 30, dtype=torch.bool)])
    output = va.CopyPaste(1).batch([own, flat(3, boxes=[[10, 5, 20, 15]], instances=[square])])[0]
    expected = torch.ones(20, 30, dtype=torch.uint8)
    expected[5:15, 10:20] = 3
    assert_close(
        (output.mask, output.image[0], output.instances[0]), (expected, expected.float(), expected == 1)
    )
    assert output.boxes.tolist() == [[0, 0, 0, 0], [10, 5, 20, 15]]
    assert output.keypoints[:, 0, 2].tolist() == [0, 1]


def test_copy_paste_falls_back_to_whole_classes():
    mask = torch.tensor([[0, 2, 0, 2]], dtype=torch.uint8)
    samples = [
        va.Sample(each[None].float(), each, classes={0: "a", 1: "b", 2: "c"}) for each in (mask * 0 + 1, mask)
    ]
    assert va.CopyPaste(1).batch(samples)[0].mask.tolist() == [[1, 2, 1, 2]]


def test_unlike_samples_are_refused_by_name():
    with pytest.raises(va.StepError, match="MixUp-1: Samples can be mixed only if"):
        va.MixUp().batch([make_sample(channels=3), make_sample(channels=1)])
