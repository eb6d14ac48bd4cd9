"""The geometric catalogue against torchvision at the drawn parameters, NumPy, and arithmetic."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import PICTURE, centres, counting, make_sample, noise, ramps, require_recent_torchvision, shrunk
from torch.testing import assert_close
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as tv

import vizaug as va


def run_of(step, image, seed=0):
    run = step.run(va.Sample(image), seed=seed)
    return run, run.output.image, run.steps[0].drawn


def interior(run):
    return shrunk(run.warp.to_source(centres(run.output.size))[1], 3)


@pytest.mark.parametrize("size", [(3, 4), (4, 5), (6, 2), (9, 12), (10, 3)])
def test_center_crop_is_torchvisions(size):
    image = counting(2, 7, 9)
    assert_close(va.CenterCrop(size)(image), tv.center_crop(image, list(size)))


def test_flips_and_quarter_turns_are_torchs():
    image = counting(2, 3, 5)
    assert_close(va.RandomHorizontalFlip(1)(image), tv.horizontal_flip(image))
    assert_close(va.RandomVerticalFlip(1)(image), tv.vertical_flip(image))
    for turns in range(4):
        assert_close(va.RandomRotate90(turns)(image), image.rot90(turns, (1, 2)))


@pytest.mark.parametrize("border", ["constant", "edge", "reflect", "symmetric"])
@pytest.mark.parametrize("shape", [(5, 7), (1, 2), (3, 4, 2)], ids=str)
def test_borders_are_numpys(border, shape, strategy):
    image = counting(1, *shape, dtype=torch.int16)
    expected = np.pad(image.numpy(), [(0, 0), *[(9, 9)] * len(shape)], mode=border)
    padded = va.Pad([side + 18 for side in shape], border=border).batch(torch.stack([image, image]))
    np.testing.assert_array_equal(padded[1].numpy(), expected)


@pytest.mark.parametrize("dtype", [torch.int16, torch.uint16, torch.float32], ids=str)
def test_padding_with_the_minimum_takes_each_samples_own(dtype, strategy):
    images = (counting(2, 2, 8, 8) + 100).to(dtype)
    for step in (va.Pad(12, border="minimum"), va.RandomRotation((45, 45), border="minimum")):
        assert step.batch(images)[:, :, 0, 0].tolist() == [[101, 165], [229, 293]]


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
@pytest.mark.parametrize("padding", [[2], [1, 3], [1, 2, 3, 0]], ids=str)
def test_a_padded_random_crop_is_torchvisions_pad_then_crop(mode, padding):
    image, places = counting(1, 6, 6, dtype=torch.uint8), set()
    padded = tv.pad(image, padding, padding_mode=mode)
    left, top = (padding * 2)[:2]
    for seed in range(150):
        _, output, drawn = run_of(va.RandomCrop(6, padding, padding_mode=mode), image, seed)
        places.add((drawn["top"], drawn["left"]))
        assert_close(output, tv.crop(padded, drawn["top"] + top, drawn["left"] + left, 6, 6))
    assert len(places) == (padded.shape[1] - 5) * (padded.shape[2] - 5)


def test_pad_if_needed_keeps_all_of_a_small_picture():
    outputs = va.RandomCrop((5, 2), pad_if_needed=True).batch(torch.ones(60, 1, 3, 4), seed=0)
    assert {tuple(each[0, :, 0].tolist()) for each in outputs} == {
        (1, 1, 1, 0, 0),
        (0, 1, 1, 1, 0),
        (0, 0, 1, 1, 1),
    }


def test_zoom_out_is_torchvisions_pad():
    image = counting(1, 6, 8)
    _, output, drawn = run_of(va.RandomZoomOut(7, (2, 3), p=1), image)
    sides = [
        drawn["left"],
        drawn["top"],
        drawn["width"] - 8 - drawn["left"],
        drawn["height"] - 6 - drawn["top"],
    ]
    assert_close(output, tv.pad(image, sides, fill=7))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("ScaleJitter", ((90, 50), (0.7, 0.7))),
        ("RandomShortestSize", (40,)),
        ("RandomShortestSize", (90, 100)),
    ],
)
def test_zooms_are_torchvisions(name, arguments):
    image = noise(3, *PICTURE)
    assert_close(getattr(va, name)(*arguments)(image), getattr(v2, name)(*arguments)(image))


def test_letterbox_keeps_proportions_and_pads_evenly():
    image = noise(3, 20, 40)
    assert_close(
        va.LetterBox(20, fill=0.5)(image), F.pad(tv.resize(image, [10, 20]), (0, 0, 5, 5), value=0.5)
    )


def test_pad_to_multiple():
    image = counting(1, 5, 8)
    assert_close(va.PadToMultiple(4)(image), F.pad(image, (0, 0, 2, 1)))
    assert_close(va.PadToMultiple(4, position="top_left")(image), F.pad(image, (0, 0, 0, 3)))


@pytest.mark.parametrize("seed", range(4))
def test_perspective_is_torchvisions(seed):
    image, (height, width) = noise(3, *PICTURE), PICTURE
    run, _, drawn = run_of(va.RandomPerspective(0.6, p=1), image, seed)
    corners = [[0, 0], [width, 0], [width, height], [0, height]]
    expected = tv.perspective(ramps(), corners, [list(corner) for corner in drawn["corners"]])
    assert_close(
        va.RandomPerspective(0.6, p=1)(ramps(), seed=seed)[:, interior(run)],
        expected[:, interior(run)],
        atol=2e-3,
        rtol=0,
    )
    assert_close(run.warp.to_output(torch.tensor(corners).float())[0], torch.tensor(drawn["corners"]))


def test_the_strongest_perspective_keeps_its_boxes_on_the_picture():
    sample = va.Sample(torch.ones(1, 40, 40), boxes=[[0, 0, 40, 40]])
    for seed in range(100):
        run = va.RandomPerspective(1, p=1).run(sample, seed=seed)
        corners = torch.tensor(run.steps[0].drawn["corners"])
        assert_close(run.output.boxes[0], torch.cat([corners.amin(0), corners.amax(0)]), atol=1e-3, rtol=0)


def displacement(step, size, seed=0):
    points = centres(size)
    return step.run(va.Sample(torch.zeros(1, *size)), seed=seed).warp.to_source(points)[0] - points


def test_elastic_is_torchvisions_for_the_same_field():
    image, step = noise(3, *PICTURE), va.ElasticTransform(60, 6)
    run, output, _ = run_of(step, image)
    field = displacement(step, PICTURE) * 2 / torch.tensor(PICTURE[::-1])
    assert_close(
        output[:, interior(run)], tv.elastic(image, field[None])[:, interior(run)], atol=1e-4, rtol=0
    )


def test_elastic_fields_are_as_strong_and_as_smooth_as_torchvisions():
    require_recent_torchvision()  # for make_params
    torch.manual_seed(0)
    theirs = v2.ElasticTransform(30, 5).make_params([torch.zeros(1, 400, 400)])["displacement"][0] * 200
    ours = displacement(va.ElasticTransform(30, 5), (400, 400))
    for measure in (torch.std, lambda field: (field[10:] - field[:-10]).std()):
        assert_close(measure(ours), measure(theirs), rtol=0.15, atol=0)


def test_elastic_follows_its_sliders_smoothly():
    first, second = (displacement(va.ElasticTransform(300, sigma), (200, 200)) for sigma in (15, 15.5))
    assert (first - second).std() < 0.1 * first.std()


@pytest.mark.parametrize(
    "step",
    [
        va.ElasticTransform(1e5, 3),
        va.GridDistortion(7, 0.5),
        va.OpticalDistortion((0.18, 0.18)),
        va.OpticalDistortion((-0.18, -0.18)),
    ],
    ids=repr,
)
def test_points_find_their_pixel_through_the_strongest_fields(step):
    for seed in range(3):
        warp = step.run(va.Sample(ramps()), seed=seed).warp
        sources, shown = warp.to_source(centres(PICTURE))
        assert_close(warp.to_output(sources[shown])[0], centres(PICTURE)[shown], atol=1e-3, rtol=0)


def test_a_lens_moves_points_by_the_cube_of_their_radius():
    offsets = centres(PICTURE) - torch.tensor([38.0, 30.0])
    expected = 0.1 * offsets * offsets.square().sum(-1, keepdim=True) / (38**2 + 30**2)
    assert_close(displacement(va.OpticalDistortion((0.1, 0.1)), PICTURE), expected, atol=0.01, rtol=0)


def test_grid_bands_read_their_drawn_widths():
    run, _, drawn = run_of(va.GridDistortion(4, 0.2), torch.zeros(1, 40, 80))
    edges = run.warp.to_source(torch.tensor([[x, 0.0] for x in range(0, 81, 20)]))[0][:, 0]
    assert_close(edges.diff(), 80 * torch.tensor(drawn["x"]) / sum(drawn["x"]))


def ball(spacing=(3.0, 1.0, 0.5), radius=12):
    """A ball in the world, on voxels that are no cubes."""
    size = tuple(round(36 / step) for step in spacing)
    distance = ((centres(size) * torch.tensor(spacing[::-1])) - 18).norm(dim=-1)
    return va.Sample(
        distance[None], (distance < radius).byte(), affine=torch.diag(torch.tensor([*spacing, 1]))
    )


@pytest.mark.parametrize("step", [va.RandomRotation((20, 70)), va.RandomAffine((20, 70), about=1)], ids=repr)
def test_turning_a_volume_is_rigid_in_the_world(step):
    sample = ball()
    output = step(sample, seed=1)
    inside = sample.mask.bool() & (sample.image[0] > 7)  # the cone's tip is rounded off
    assert_close(output.image[0][inside], sample.image[0][inside], atol=0.4, rtol=0)
    assert_close(output.affine[:3, :3].T @ output.affine[:3, :3], sample.affine[:3, :3].square())
    assert not torch.allclose(output.affine, sample.affine)


def test_resizing_to_a_spacing_keeps_the_ball():
    output = va.ResizeToSpacing(0.8)(ball())
    assert output.size == (45, 45, 45)
    assert_close(output.affine.diagonal()[:3], torch.full((3,), 0.8).double())
    assert output.mask.sum() * 0.8**3 == pytest.approx(4 / 3 * math.pi * 12**3, rel=0.03)


def test_an_elastic_volume_bends_alike_along_every_axis_of_the_world():
    sample, points = ball(), centres(ball().size)
    runs = [va.ElasticTransform(100, 8).run(sample, seed=seed) for seed in range(6)]
    shifts = torch.stack([run.warp.to_source(points)[0] - points for run in runs]) * torch.tensor([0.5, 1, 3])
    strengths = shifts.flatten(0, -2).std(0)
    assert strengths.max() < 1.3 * strengths.min()


def test_a_mirror_trades_left_for_right_and_a_half_turn_does_not():
    points = [[[1, 1, 1], [3, 1, 0], [2, 2, 1]]]
    sample = va.Sample(
        torch.zeros(1, 4, 4), torch.tensor([[1, 1, 0, 2]] * 4), keypoints=points, box_labels=[1]
    )
    swaps = {"swap_keypoints": [(0, 1)], "swap_classes": {1: 2}}
    mirrored = va.RandomHorizontalFlip(1, **swaps)(sample)
    assert mirrored.keypoints.tolist() == [[[1, 1, 0], [3, 1, 1], [2, 2, 1]]]
    assert (mirrored.mask[0].tolist(), mirrored.box_labels.tolist()) == ([1, 0, 2, 2], [2])
    assert va.RandomFlip(True, True, 1, **swaps)(sample).mask[0].tolist() == [2, 0, 1, 1]
    planes = va.Compose([va.OneHot(3), va.RandomHorizontalFlip(1, **swaps)])(sample).mask
    assert_close(planes.argmax(0), mirrored.mask)
    with pytest.raises(va.StepError, match="keypoint 5, but the last is 2"):
        va.RandomHorizontalFlip(1, swap_keypoints=[(0, 5)])(sample)


def test_only_a_volumes_left_right_axis_trades_classes():
    sample = va.Sample(torch.zeros(1, 2, 2, 2), torch.ones(2, 2, 2).byte(), affine=torch.eye(4))
    assert va.RandomFlip(h=True, p=1, swap_classes=[(1, 2)])(sample).mask.unique().tolist() == [1]
    assert va.RandomFlip(h=True, d=True, p=1, swap_classes=[(1, 2)])(sample).mask.unique().tolist() == [2]


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.int64], ids=str)
def test_remapping_changes_all_ids_at_once(dtype):
    sample = make_sample()
    output = va.RemapIds({7: 50, 50: 1, 200: 0})(sample.replace(mask=sample.mask.to(dtype)))
    assert output.mask.tolist() == [
        [{0: 0, 7: 50, 50: 1, 200: 0}[each] for each in row] for row in sample.mask.tolist()
    ]
    assert (output.classes, output.label) == ({0: "background", 1: "dog", 50: "cat"}, 50)
    assert output.box_labels.tolist() == [50, 1, 0]
    with pytest.raises(va.StepError, match="cannot hold the id 300"):
        va.RemapIds({7: 300})(sample)


def test_sanitizing_drops_the_rows_that_torchvision_drops():
    sample, step = make_sample(), va.RandomCrop(25)
    dropped = 0
    for seed in range(20):
        cropped = step(sample, seed=seed)
        output = va.Compose([step, va.SanitizeBoundingBoxes(3, 30)])(sample, seed=seed)
        boxes, kept = tv.sanitize_bounding_boxes(
            cropped.boxes, tv_tensors.BoundingBoxFormat.XYXY, (25, 25), 3, 30
        )
        assert_close(
            (output.boxes, output.box_labels, output.keypoints),
            (boxes, cropped.box_labels[kept], cropped.keypoints[kept]),
        )
        assert len(output.instances) == len(boxes)
        dropped += int((~kept).sum())
    assert 5 < dropped < 55


def test_fitted_boxes_hug_a_turned_diamond():
    diamond = [[50, 30], [70, 50], [50, 70], [30, 50]]
    mask = (centres((100, 100)) - 50).abs().sum(-1) < 20
    sample = va.Sample(
        torch.zeros(1, 100, 100), boxes=[[30, 30, 70, 70]] * 3, instances=[[diamond], mask, None]
    )
    boxes = va.Compose([va.RandomRotation((45, 45)), va.FitBoundingBoxes()])(sample).boxes
    halves = torch.tensor([[20 / math.sqrt(2)], [20 / math.sqrt(2)], [20 * math.sqrt(2)]])
    assert_close(boxes, 50 + halves * torch.tensor([-1, -1, 1, 1]), atol=1.2, rtol=0)


def test_an_iou_crop_meets_its_overlap_and_treats_boxes_as_torchvision_does():
    from torchvision.ops import box_iou

    sample = make_sample().replace(instances=None)
    for seed in range(20):
        run = va.RandomIoUCrop(sampler_options=[0.4]).run(sample, seed=seed)
        top, left, height, width = run.steps[0].drawn.values()
        window = torch.tensor([[left, top, left + width, top + height]]).float()
        middles = sample.boxes.view(-1, 2, 2).mean(1)
        held = ((middles > window[:, :2]) & (middles < window[:, 2:])).all(1)
        assert box_iou(sample.boxes[held], window).max() >= 0.4
        assert 0.5 <= width / height <= 2
        clipped = (
            (sample.boxes - window[:, [0, 1, 0, 1]]).clamp(min=0).minimum(torch.tensor([width, height] * 2))
        )
        assert_close(run.output.boxes, clipped * held[:, None])


def test_what_a_shrink_removed_does_not_return():
    image, steps = noise(1, 40, 50), [va.Resize((5, 5)), va.Resize((40, 50))]
    assert_close(va.Compose(steps)(image), steps[1](steps[0](image)))


def test_a_box_that_a_turn_takes_out_of_a_crop_keeps_no_area():
    sample = va.Sample(torch.zeros(1, 100, 100), boxes=[[25, 25, 75, 75]])
    low, high = va.Compose([va.RandomRotation((45, 45)), va.SpecialCrop(30, 1)])(sample).boxes.view(2, 2)
    assert (high - low).prod() == 0


@pytest.mark.parametrize("convention", ["pillow", "opencv", "torch"])
def test_an_objects_mask_takes_the_same_pixels_as_the_class_mask(convention):
    mask = noise(48, 56) > 0.5
    sample = va.Sample(mask[None].float(), mask, instances=[mask])
    for size in range(5, 64):
        output = va.Resize((size, size), "nearest", convention=convention)(sample)
        assert_close(output.instances[0], output.mask)
