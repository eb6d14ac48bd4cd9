"""Holes, shadows and fog."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.stats import ks_2samp
from support import CLASSES, PICTURE, VOLUME, make_sample, noise, require_recent_torchvision
from torch.testing import assert_close
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as tv

import vizaug as va
from vizaug.ops.cutout import Hole, fill_holes

CUTTERS = [
    va.RandomErasing(1, (0.2, 0.4)),
    va.CoarseDropout(6, (0.2, 0.4), (0.2, 0.4)),
    va.GridDropout(0.7, unit_size_range=(7, 12)),
]
each_cutter = pytest.mark.parametrize("step", [step.replace(key="cut") for step in CUTTERS], ids=str)


def holes_of(step, size=PICTURE, **fields):
    return step(va.Sample(torch.ones(1, *size), **fields), seed=2).image[0] == 0


@pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.uint16, torch.int64, torch.float32, torch.bool], ids=str
)
def test_each_samples_own_boxes_are_filled(dtype):
    images = (noise(3, 2, 4, 5, 6) * 200).long().to(dtype)
    holes = [[Hole((0, 1, 2), (2, 3, 4)), Hole((1, 0, 0), (3, 2, 3))], [], [Hole((3, 4, 5), (1, 1, 1))]]
    expected = images.numpy().copy()
    expected[0, :, :2, 1:4, 2:] = expected[0, :, 1:, :2, :3] = expected[2, :, 3, 4, 5] = 9
    assert np.array_equal(fill_holes(images, holes, torch.tensor([9]).to(dtype)), expected)


@pytest.mark.parametrize("value", [0, (10, 20, 30)], ids=str)
def test_erasing_is_torchvisions(value):
    sample = make_sample(dtype=torch.uint8)
    run = va.RandomErasing(1, value=value).run(sample, seed=0)
    drawn = run.steps[0].drawn
    expected = tv.erase(sample.image, *drawn["start"], *drawn["size"], torch.tensor(value).view(-1, 1, 1))
    assert torch.equal(run.output.image, expected)
    assert torch.equal(run.output.mask, sample.mask)
    assert torch.equal(run.output.keypoints, sample.keypoints)


def test_erasing_draws_as_torchvision_does():
    require_recent_torchvision()  # for make_params
    sample = va.Sample(torch.ones(1, 30, 70))
    ours = [va.RandomErasing(1).run(sample, seed=seed).steps[0].drawn for seed in range(600)]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        theirs = [v2.RandomErasing(1).make_params([sample.image]) for _ in ours]
    for place, name in enumerate("ijhw"):
        own = [(*each["start"], *each["size"])[place] for each in ours]
        assert ks_2samp(own, [each[name] for each in theirs], method="asymp").pvalue > 0.005


def test_erasing_takes_its_share_of_a_volume_and_nothing_if_nothing_fits():
    assert holes_of(va.RandomErasing(1, 0.125, 1), (20, 20, 20)).sum() == 1000
    assert not holes_of(va.RandomErasing(1, 1)).any()


def test_random_fill_is_noise_within_the_holes_and_the_range():
    image, step = torch.ones(3, *PICTURE), va.RandomErasing(1, 0.3, value="random")
    assert step == va.RandomErasing(1, 0.3, value=None)
    inside, output = holes_of(step.replace(value=0)), step(image, seed=2)
    assert (output[:, ~inside] == 1).all()
    assert_close(
        torch.std_mean(output[:, inside]), (torch.tensor(0.24), torch.tensor(0.5)), rtol=0, atol=0.02
    )
    assert 0 <= output.min() <= output.max() <= 1


def test_a_fill_that_does_not_fit_is_refused():
    image = noise(3, 9, 9, dtype=torch.uint8)
    with pytest.raises(va.StepError, match=r"cannot hold 0\.5\. `value`"):
        va.RandomErasing(1, value=0.5)(image)
    with pytest.raises(va.StepError, match="`fill` has 2 values"):
        va.CoarseDropout(fill=(1, 2))(image)


def test_coarse_holes_have_their_number_and_size():
    labels, count = ndimage.label(holes_of(va.CoarseDropout(3, 0.02, 0.05), (200, 300)))
    assert count == 3
    assert all(labels[box].shape == (4, 15) for box in ndimage.find_objects(labels))
    assert not holes_of(va.CoarseDropout(0)).any()


def test_a_grid_repeats_and_is_square_in_the_world():
    step = va.GridDropout(0.5, False, 8)
    y, x = np.indices(PICTURE)
    assert np.array_equal(holes_of(step), (y % 8 < 4) & (x % 8 < 4))
    z, y, x = np.indices(VOLUME)
    holes = holes_of(step, VOLUME, affine=torch.diag(torch.tensor([2.0, 1, 1, 1])))
    assert np.array_equal(holes, (z % 4 < 2) & (y % 8 < 4) & (x % 8 < 4))


@each_cutter
@pytest.mark.parametrize("size", [PICTURE, VOLUME], ids=str)
def test_labels_are_hidden_exactly_under_the_holes_wherever_geometry_put_them(step, size):
    points = noise(3, 60, len(size)) * torch.tensor(size[::-1])
    sample = make_sample(size).replace(keypoints=torch.nn.functional.pad(points, (0, 1), value=2.0))
    sample = sample.replace(image=sample.image + 1)
    before, after = va.RandomRotation(20, fill=1), va.RandomFlip(p=1)
    plain = va.Compose([before, after], mask_fill=255)(sample, seed=1)
    output = va.Compose([before, step.replace(ignore_mask=True), after], mask_fill=255)(sample, seed=1)
    holes, shown = output.image[0] == 0, plain.keypoints[..., -1] > 0
    assert output.ignore == 255
    assert torch.equal(output.mask, plain.mask.masked_fill(holes, 255))
    assert torch.equal(output.boxes, plain.boxes)
    assert torch.equal(output.keypoints[..., :-1], plain.keypoints[..., :-1])
    under = holes[*plain.keypoints[shown][:, :-1].flip(1).long().T]
    assert under.any()
    assert torch.equal(output.keypoints[shown][:, -1], 2.0 * ~under)


@each_cutter
def test_hidden_pixels_are_zero_in_every_plane_in_either_order(step):
    sample, step, encode = (
        make_sample().replace(ignore=99),
        step.replace(ignore_mask=True),
        va.OneHot(tuple(CLASSES)),
    )
    first, last = (va.Compose(steps)(sample, seed=2).mask for steps in ([step, encode], [encode, step]))
    assert torch.equal(first, last)
    assert torch.equal(first.sum(0) == 0, holes_of(step))


def test_each_sample_of_a_batch_takes_its_own_ignore_id():
    samples = [make_sample().replace(ignore=ignore) for ignore in (98, 99)]
    for output in va.CoarseDropout(ignore_mask=True).batch(samples, seed=0):
        assert set(output.mask.unique().tolist()) - set(CLASSES) == {output.ignore}


@pytest.mark.parametrize("seed", range(3))
def test_a_shadow_is_one_patch_that_takes_its_share_of_the_light(seed):
    image = noise(3, 90, 120) + 0.1
    step = va.RandomShadow(num_shadows_limit=1, shadow_intensity_range=0.4, size=0.4)
    light = step(image, seed=seed) / image
    assert_close(light, light[:1].expand_as(light))
    assert_close(light.aminmax(), (torch.tensor(0.6), torch.tensor(1.0)))
    assert ndimage.label(light[0] < 0.8)[1] == 1
    assert torch.equal(step.replace(num_shadows_limit=0)(image), image)


def test_fog_blends_towards_its_brightness_evenly_or_in_smooth_patches():
    image = noise(3, *PICTURE)
    assert_close(va.RandomFog(0.3, patchiness=0, brightness=0.8)(image), 0.7 * image + 0.3 * 0.8)
    hidden = va.RandomFog(0.4, brightness=1)(torch.zeros(1, 128, 128), seed=0)
    assert hidden.median() == pytest.approx(0.4, abs=0.06)
    assert hidden.std() > 0.1
    assert hidden.diff().abs().max() < 0.1
