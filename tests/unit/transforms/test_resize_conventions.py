"""`Resize(convention=...)`: another library's pixels, with labels that stay on them."""

import pytest
import torch
import torch.nn.functional as F
from catalogue import EXAMPLES
from support import centres, counting, make_sample, noise

import vizaug as va
from vizaug.ops.resizing.conventions import CONVENTIONS, MODES, has_mode

METHODS = [(mode, name) for name in CONVENTIONS for mode in MODES if has_mode(name, mode)]
SOURCE = (24, 30)
SIZES = [(7, 11), (96, 77), (1, 1), (24, 90)]


@pytest.mark.parametrize(("mode", "convention"), METHODS)
def test_values_are_those_of_resize(mode, convention):
    step = va.Resize((41, 13), mode, convention=convention)
    floats, integers = noise(3, *SOURCE), noise(3, *SOURCE, dtype=torch.uint8)
    assert torch.equal(step(floats), va.resize(floats, (41, 13), mode, convention))
    expected = va.resize(integers, (41, 13), mode, convention).float().clamp(0, 255).round()
    assert torch.equal(step(integers), expected.byte())


@pytest.mark.parametrize(
    "neighbour",
    [
        va.RandomFlip(p=1),
        va.Pad((50, 50)),
        va.RandomRotation(20),
        va.Resize(20),
        va.Resize(20, convention="pillow"),
    ],
    ids=repr,
)
def test_no_neighbour_fuses_with_it(neighbour):
    steps = [neighbour.replace(key="a"), va.Resize((41, 13), convention="pillow"), neighbour.replace(key="b")]
    stepwise = image = noise(3, *SOURCE)
    for step in steps:
        stepwise = step(stepwise, seed=3)
    assert torch.equal(va.Compose(steps)(image, seed=3), stepwise)


@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize("size", SIZES)
def test_labels_lie_where_the_picture_went(convention, size):
    """A picture of its own coordinates tells where each output pixel really read."""
    ids = counting(*SOURCE)
    sample = va.Sample(centres(SOURCE).permute(2, 0, 1), ids, instances=[ids % 2 == 0])
    step = va.Resize(size, convention=convention.replace("_antialias", "").replace("pillow", "torch"))
    read = step(sample).image.permute(1, 2, 0)
    run = step.replace(convention=convention).run(sample)

    points, shown = run.warp.to_source(centres(size))
    assert shown.all()
    torch.testing.assert_close(
        points.clamp(min=0.5).minimum(centres(SOURCE)[-1, -1]), read, rtol=0, atol=1e-3
    )
    assert run.output.mask.min() > 0
    assert (centres(SOURCE).view(-1, 2)[run.output.mask - 1] - read).abs().max() <= 0.501
    assert torch.equal(run.output.instances[0], run.output.mask % 2 == 0)


@pytest.mark.parametrize(
    ("convention", "expected"),
    [("torch", [10.0, 18.0]), ("tf_raw_legacy", [8.5, 16.5]), ("torch_align_corners", [9.36, 18.21])],
)
def test_boxes_and_keypoints_follow_the_rule(convention, expected):
    x, y = 2.5, 4.5
    sample = va.Sample(
        torch.zeros(1, 8, 8), boxes=torch.tensor([[x, x, y, y]]), keypoints=torch.tensor([[[x, y, 1]]])
    )
    output = va.Resize((32, 32), convention=convention)(sample)
    assert output.keypoints[0, 0].tolist() == pytest.approx([*expected, 1], abs=0.01)
    assert output.boxes[0, 1:3].tolist() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("mode", "convention"), [each for each in METHODS if "nearest" in each[0]])
@pytest.mark.parametrize("size", [*SIZES, (18, 35)])
def test_nearest_picks_the_same_pixels_for_image_mask_and_points(mode, convention, size):
    ids = counting(*SOURCE)
    run = va.Resize(size, mode, convention=convention).run(va.Sample(ids[None].float(), ids))
    assert torch.equal(run.output.image[0].long(), run.output.mask)
    points, _ = run.warp.to_source(centres(size))
    assert (centres(SOURCE).view(-1, 2)[run.output.mask - 1] - points).abs().max() <= 0.501


def test_a_volume_is_resized_on_three_axes():
    volume = noise(2, 5, 6, 7)
    expected = F.interpolate(volume[None], (9, 4, 11), mode="trilinear", align_corners=True)[0]
    torch.testing.assert_close(va.Resize((9, 4, 11), convention="torch_align_corners")(volume), expected)


def test_without_a_convention_the_two_nearest_rules_are_one():
    image = noise(1, *SOURCE)
    assert torch.equal(va.Resize(11, "nearest")(image), va.Resize(11, "nearest-exact")(image))


def test_bad_conventions_are_refused_when_the_step_is_built():
    with pytest.raises(va.InputError, match="`convention` must be one of"):
        va.Resize(8, convention="cv2")
    with pytest.raises(va.InputError, match='Resize: The convention "torch_align_corners" has no "nearest"'):
        va.Resize(8, "nearest", convention="torch_align_corners")


@pytest.mark.parametrize(
    "case", [case for case in EXAMPLES if hasattr(case.step(), "interpolation")], ids=str
)
def test_every_step_that_interpolates_has_bicubic(case):
    # A policy draws a geometric step only now and then, and AugMix only for a picture without labels.
    samples = [make_sample(), va.Sample(make_sample().image)] * 12
    cubic, linear = (case.step(interpolation=name).batch(samples, seed=1) for name in ("bicubic", "bilinear"))
    pairs = list(zip(cubic, linear, strict=True))
    assert any(not torch.equal(first.image, second.image) for first, second in pairs)
    assert all(torch.equal(first.mask, second.mask) for first, second in pairs[::2])
