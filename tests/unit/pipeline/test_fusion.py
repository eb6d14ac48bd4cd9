"""Neighbouring geometric steps share one resample, and avoid the traps of doing so."""

import math

import pytest
import torch
import torch.nn.functional as F
from support import centres, counting, make_sample, noise, ramps, rng
from torch.testing import assert_close

import vizaug as va
from vizaug.pipeline.stage import FusedStage


def turn(angle, **options):
    return va.RandomRotation((angle, angle), **options)


def stepwise(pipe, sample, seed=0):
    for step in pipe.transforms:
        sample = step(sample, seed=seed)
    return sample


@pytest.mark.parametrize(
    ("steps", "count"),
    [
        ([va.RandomResizedCrop(40), turn(10), va.RandomFlip(), va.RandomAffine(5), va.Pad(50)], 1),
        ([turn(10), va.Compose([va.Transpose(-1, -2), turn(10)])], 1),
        ([turn(10), va.ColorJitter(0.2, p=0), turn(10)], 1),
        ([turn(10), va.ColorJitter(0.2), turn(10)], 2),
        ([turn(10), turn(10, interpolation="nearest")], 2),
        ([turn(10), turn(10, fill=1)], 2),
        ([turn(10), va.Compose([turn(10)], mask_fill=9)], 2),
        (
            [
                va.RandomCrop(50),
                turn(10),
                va.RandomFlip(),
                turn(10, interpolation="bicubic"),
                va.RandomCrop(9),
            ],
            2,
        ),
    ],
)
def test_how_often_a_pipeline_resamples(steps, count, monkeypatch, strategy):
    calls, resample = [], FusedStage.plan_resample
    monkeypatch.setattr(FusedStage, "plan_resample", lambda *given: calls.append(1) or resample(*given))
    va.Compose(steps)(make_sample(), seed=0)
    assert len(calls) == count


def test_what_a_crop_removed_does_not_return_in_a_later_rotation():
    image, mask = va.Compose([va.SpecialCrop(100), turn(30)])(torch.ones(1, 200, 200), torch.ones(200, 200))
    corners = 1 - 2 / (1 + math.cos(math.radians(30)) + math.sin(math.radians(30)))
    assert float((mask == 0).float().mean()) == pytest.approx(corners, abs=0.003)
    assert torch.equal(image[0] > 0.5, mask == 1)


@pytest.mark.parametrize(
    "after", [va.Resize(50), va.Resize(7), turn(30), turn(30, interpolation="bicubic")], ids=repr
)
def test_not_even_a_filter_s_tail_reads_what_a_crop_removed(after):
    image = F.pad(torch.zeros(1, 20, 20), (10,) * 4, value=1.0)
    assert not va.Compose([va.SpecialCrop(20), after])(image).any()


def test_corners_that_a_rotation_cut_off_stay_lost_when_it_is_undone():
    image = va.Compose([turn(45), turn(-45)])(torch.ones(1, 100, 100))
    assert float(image.mean()) == pytest.approx(2 * (math.sqrt(2) - 1), abs=0.01)  # an octagon


@pytest.mark.parametrize(
    "steps", [[va.Resize(64)], [va.Resize(64), turn(20)], [va.RandomAffine(20, scale=(0.25, 0.25))]]
)
def test_shrinking_is_prefiltered(steps):
    image = torch.randn(1, 256, 256, generator=rng(0))
    middle = va.Compose([*steps, va.SpecialCrop(36)])(image, seed=0)
    assert 0.1 < middle.std() < 0.2  # a triangle filter at 4× leaves 0.166, and none leaves over 0.5


@pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.uint16, torch.int32, torch.int64, torch.bfloat16, torch.float64], ids=str
)
def test_whole_pixel_steps_are_exact_for_any_dtype(dtype, strategy):
    bits = torch.randint(256, (2, 2, 6, 8 * dtype.itemsize), generator=rng(0), dtype=torch.uint8)
    xs = bits.view(dtype)
    xs = xs.nan_to_num() if dtype.is_floating_point else xs
    steps = [va.SpecialCrop((4, 5), 3), va.RandomFlip(p=1), va.Pad((6, 5)), va.Transpose(-1, -2)]
    images, masks = va.Compose(steps).batch(xs, xs)
    expected = [
        [[[0, *(x[c][r][7 - i] for r in range(2, 6)), 0] for i in range(5)] for c in (0, 1)]
        for x in xs.tolist()
    ]
    assert images.tolist() == masks.tolist() == expected


def test_quarter_turns_are_exact():
    x = counting(1, 4, 6) + 2**60
    assert_close(turn(90, expand=True)(x), x.rot90(1, (1, 2)))


def test_a_box_is_enclosed_once_after_the_chain():
    sample = va.Sample(torch.ones(1, 100, 100), boxes=[[40, 45, 60, 55]])
    assert_close(va.Compose([turn(45), turn(-45)])(sample).boxes, sample.boxes)
    assert_close(va.Compose([turn(45), va.GaussianNoise(), turn(-45)])(sample).boxes, sample.boxes)


@pytest.mark.parametrize("seed", range(30))
def test_a_random_chain_keeps_image_and_points_together_and_agrees_with_stepwise(seed):
    menu = [
        va.RandomResizedCrop((61, 57), (0.5, 1)),
        va.RandomCrop(44),
        va.Pad((70, 81)),
        va.Resize((67, 53)),
        va.RandomFlip(True, True),
        va.Transpose(-1, -2),
        va.RandomRotation(40),
        va.RandomRotation(40, expand=True),
        va.RandomAffine(10, 0.1, 0.1, 10),
    ]
    pipe = va.Compose([menu[pick] for pick in torch.randint(len(menu), (4,), generator=rng(seed))])
    sample = make_sample().replace(image=ramps())
    run, expected = pipe.run(sample, seed=seed), stepwise(pipe, sample, seed)
    assert_close(run.output.keypoints, expected.keypoints, rtol=0, atol=1e-3)
    assert (run.output.mask != expected.mask).float().mean() < 0.06

    # The ramps spell out the source position, so each pixel can be checked against the warp.
    points, shown = run.warp.to_source(centres(run.output.size))
    read = ((run.output.image[:2] - 0.1) / 0.8).permute(1, 2, 0) * torch.tensor(sample.size[::-1])
    errors = (read - points)[shown].abs()
    assert errors.median() < 0.05
    assert errors.max() < 1.5  # at the rim, filters see only one side
    assert (run.output.image[0] > 0).ne(shown).float().mean() < 2e-3


def test_a_volume_s_affine_follows_its_geometry():
    affine = torch.diag(torch.tensor([3.0, 0.5, 0.7, 1.0], dtype=torch.float64))
    sample = va.Sample(noise(1, 4, 6, 8), affine=affine)
    output = va.Compose([va.SpecialCrop((2, 4, 8), 4), va.Resize((2, 2, 8)), va.RandomFlip(p=1)])(sample)
    # The first voxel was slice 1, between rows 2 and 3, in column 7.
    expected = [[3, 0, 0, 3], [0, 1, 0, 1.25], [0, 0, -0.7, 4.9], [0, 0, 0, 1]]
    assert_close(output.affine, torch.tensor(expected, dtype=torch.float64))
