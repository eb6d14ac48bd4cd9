"""Oriented boxes against plain matrix arithmetic, and against the pixels that they cover."""

import math

import numpy as np
import pytest
import torch
from catalogue import EXAMPLES, sweep
from support import OneDevice, assert_alike, centres, noise

import vizaug as va

SIZE = (60, 80)


def rectangle(x, y, width, height, degrees):
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    offsets = torch.tensor([[-1.0, -1], [1, -1], [1, 1], [-1, 1]]) * torch.tensor([width, height]) / 2
    return offsets @ torch.tensor([[cos, sin], [-sin, cos]]) + torch.tensor([x, y])


def sample_of(*corners, **fields):
    return va.Sample(noise(3, *SIZE), oriented_boxes=torch.stack(corners), **fields)


def enclosing(corners):
    return torch.cat([corners.amin(1), corners.amax(1)], dim=1)


def covers(corners, size):
    """The pixels whose centres lie in a convex polygon."""
    (dx, dy), (x, y) = (corners.roll(-1, 0) - corners).T, (centres(size)[:, :, None] - corners).unbind(-1)
    sides = dx * y - dy * x
    return (sides > 0).all(-1) | (sides < 0).all(-1)


CENTRAL = rectangle(40, 30, 20, 6, 30), rectangle(36, 28, 8, 12, -70)


@pytest.mark.parametrize(
    "steps",
    [
        [va.RandomFlip(v=True), va.RandomRotate90()],
        [va.Resize((33, 90)), va.RandomCrop((30, 70))],
        [va.RandomRotation(180), va.ColorJitter(0.2), va.RandomAffine(30, (0.1, 0.1), (0.7, 1.1), 10)],
        [va.RandomPerspective(0.6, p=1), va.RandomHorizontalFlip()],
    ],
    ids=str,
)
def test_each_corner_follows_the_matrix(steps):
    for seed in range(5):
        run = va.Compose(steps).run(sample_of(*CENTRAL), seed=seed)
        mapped = np.insert(torch.stack(CENTRAL).numpy(), 2, 1, axis=2) @ np.linalg.inv(run.warp.matrix).T
        expected = torch.from_numpy(mapped[..., :2] / mapped[..., 2:]).float()
        torch.testing.assert_close(run.output.oriented_boxes, expected)
        torch.testing.assert_close(run.output.boxes, enclosing(expected))


def test_corners_follow_a_field_as_keypoints_do():
    points = torch.nn.functional.pad(torch.stack(CENTRAL), (0, 1), value=1)
    output = va.ElasticTransform(200, 6)(sample_of(*CENTRAL, keypoints=points), seed=1)
    torch.testing.assert_close(output.oriented_boxes, output.keypoints[..., :2])
    torch.testing.assert_close(output.boxes, enclosing(output.oriented_boxes))


def test_a_cut_box_keeps_its_shape_and_one_that_is_cut_off_is_a_point():
    # The second one's enclosing box reaches the crop's corner, but it does not.
    cut, missed = rectangle(30, 30, 20, 6, 30), rectangle(26, 16, 30, 2, -45)
    output = va.CenterCrop(20)(sample_of(cut, missed))
    torch.testing.assert_close(output.oriented_boxes[0], cut - torch.tensor([30, 20]))
    torch.testing.assert_close(output.boxes[0], enclosing(output.oriented_boxes)[0].clamp(0, 20))
    padded = va.Pad((60, 60))(output)
    assert padded.boxes[0, 0] == 20
    for result in (output, padded):
        assert len(result.oriented_boxes[1].unique(dim=0)) == 1
        assert torch.equal(result.boxes[1, :2], result.boxes[1, 2:])


def test_boxes_and_visibility_agree_with_the_pixels():
    steps = [va.RandomCrop(44), va.RandomRotation(60), va.RandomFlip(), va.RandomCrop(36)]
    pipe, strict = va.Compose(steps), va.Compose([*steps, va.SanitizeBoundingBoxes(min_visibility=0.5)])
    outcomes = set()
    for seed in range(60):
        x, y, angle = noise(3, seed=seed).tolist()
        corners = rectangle(80 * x, 60 * y, 24, 9, 180 * angle)
        sample = sample_of(corners, mask=covers(corners, SIZE).byte())
        output = pipe(sample, seed=seed)
        pixels, share = centres(output.size)[output.mask == 1], output.mask.sum() / (24 * 9)
        assert ((pixels > output.boxes[0, :2] - 1) & (pixels < output.boxes[0, 2:] + 1)).all()
        if abs(share - 0.5) > 0.05:
            outcomes.add(count := strict(sample, seed=seed).object_count)
            assert count == (share > 0.5)
    assert outcomes == {0, 1}


def test_sanitising_measures_a_box_along_its_own_sides():
    sample = sample_of(rectangle(40, 30, 40, 2, 45), rectangle(40, 30, 20, 5, 45), box_labels=[1, 2])
    for limit in ({"min_size": 5}, {"min_area": 100}, {"max_aspect_ratio": 4}):
        output = va.SanitizeBoundingBoxes(**limit)(sample)
        assert output.box_labels.tolist() == [2]
        assert torch.equal(output.oriented_boxes, sample.oriented_boxes[1:])


def test_a_corner_beyond_the_horizon_stays_near():
    pipe = va.Compose([va.CenterCrop(12), va.RandomPerspective(0.9, p=1)])
    for seed in range(20):
        output = pipe(sample_of(rectangle(40, 30, 70, 4, 20)), seed=seed)
        assert (output.boxes[0, 2:] > output.boxes[0, :2]).all()
        assert output.oriented_boxes.abs().max() < 2000


def test_a_batch_equals_single_calls(strategy):
    pipe = va.Compose([va.RandomResizedCrop(32), va.RandomRotation(40, p=0.5), va.RandomPerspective()])
    empty = va.Sample(noise(3, *SIZE), oriented_boxes=[])
    upright = va.Sample(noise(3, *SIZE), boxes=[[10, 10, 50, 40]])
    samples = [sample_of(*CENTRAL), empty, upright, sample_of(CENTRAL[1])] * 2
    for index, output in enumerate(pipe.batch(samples, seed=3)):
        assert_alike(output, pipe(samples[index], seed=3, index=index), levels=1, mask_share=0)
    with OneDevice():
        assert pipe.batch([each.to("meta") for each in samples], seed=3)[0].oriented_boxes.is_meta


@pytest.mark.parametrize("step", [va.MixUp(), va.CutMix(), va.Mosaic((120, 160)), va.CopyPaste(1)], ids=str)
def test_mixed_samples_keep_corners_with_their_rows(step):
    outlines = [covers(corners, SIZE) for corners in CENTRAL]
    oriented = sample_of(*CENTRAL, box_labels=[0, 1], instances=outlines)
    square = rectangle(20, 20, 16, 16, 0)
    upright = va.Sample(noise(3, *SIZE), boxes=enclosing(square[None]), box_labels=[2], instances=[[square]])
    sides = torch.stack([corners.roll(1, 0) - corners for corners in (*CENTRAL, square)])
    for seed in range(6):
        for output in va.Compose([step, va.SanitizeBoundingBoxes()]).batch([oriented, upright], seed=seed):
            corners = output.oriented_boxes
            torch.testing.assert_close(
                (corners.roll(1, 1) - corners)[output.box_labels < 2],
                sides[output.box_labels[output.box_labels < 2]],
            )
            assert (output.boxes[:, :2] >= corners.amin(1) - 1e-3).all()
            assert (output.boxes[:, 2:] <= corners.amax(1) + 1e-3).all()


def test_a_covered_box_is_a_point():
    cover = va.Sample(noise(3, *SIZE), boxes=[[0, 0, 80, 60]], instances=[torch.ones(SIZE, dtype=torch.bool)])
    output = va.CopyPaste(1).batch([sample_of(CENTRAL[0]), cover])[0]
    assert output.oriented_boxes.tolist() == [[[0, 0]] * 4, [[0, 0], [80, 0], [80, 60], [0, 60]]]


@sweep(
    EXAMPLES,
    lambda case: case.traits.objects and 2 in case.traits.ranks and case.declaration.name != "ToFile",
)
def test_in_every_step_corners_go_where_keypoints_go(case):
    points = torch.nn.functional.pad(torch.stack(CENTRAL), (0, 1), value=1)
    sample = case.sample().replace(
        oriented_boxes=torch.stack(CENTRAL), keypoints=points, box_labels=[7, 50], instances=None
    )
    output = case.step()(sample, seed=1)
    has_area = (output.boxes[:, 2:] > output.boxes[:, :2]).all(1)
    torch.testing.assert_close(output.oriented_boxes[has_area], output.keypoints[has_area, :, :2])
    assert has_area[output.keypoints[..., 2].bool().all(1)].all()


@pytest.mark.parametrize("field", ["boxes", "oriented_boxes"])
@pytest.mark.parametrize("rows", [[1, 0], [1], [], [0, 1, 0]])
def test_reordering_or_filtering_either_kind_of_box_takes_the_other_along(field, rows):
    sample = sample_of(rectangle(20, 20, 16, 6, 30), rectangle(50, 30, 10, 8, 70), difficult=[True, False])
    changed = sample.replace(**{field: getattr(sample, field)[rows]})
    for name in ("boxes", "oriented_boxes", "difficult"):
        assert torch.equal(getattr(changed, name), getattr(sample, name)[rows])


def test_boxes_that_do_not_identify_their_corners_are_refused():
    corners = rectangle(20, 20, 16, 6, 30)
    sample = sample_of(corners, corners.flip(0))
    for boxes in (sample.boxes + 1, sample.boxes[:1]):
        with pytest.raises(va.InputError, match="Pass `oriented_boxes` too"):
            sample.replace(boxes=boxes)
        assert torch.equal(sample.replace(boxes=boxes, oriented_boxes=None).boxes, boxes)
