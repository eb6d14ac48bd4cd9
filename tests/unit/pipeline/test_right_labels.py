"""Labels that must stay true with no option set."""

import math

import numpy as np
import pytest
import torch
from catalogue import EXAMPLES
from support import CLASSES, centres, make_sample, noise
from torch.testing import assert_close
from torchvision.ops import masks_to_boxes

import vizaug as va
from vizaug.plugins import Geometric, Move

STREET = {0: "road", 1: "car"}
IMAGE, ROAD = torch.ones(1, 8, 8), torch.zeros(8, 8, dtype=torch.uint8)
# A nose, then the eye on the picture's right, then the one on its left.
FACE = va.Sample(
    torch.zeros(1, 40, 40), keypoints=[[[20, 24, 2], [26, 14, 2], [14, 14, 1]]], flip_idx=[0, 2, 1]
)


class DiagonalMirror(Geometric):
    """As a plugin would write it."""

    def moves(self, drawn, size):
        return [Move(size, size, np.array([[0.1, 1, 0], [1, 0, 0], [0, 0, 1]]), interpolation="bilinear")]


def handedness(sample):
    nose, left, right = sample.keypoints[0, :, :2]
    return torch.linalg.det(torch.stack([left - nose, right - nose])).sign()


def test_a_flip_swaps_left_and_right_with_their_visibility():
    assert va.RandomHorizontalFlip(1)(FACE).keypoints.tolist() == [[[20, 24, 2], [26, 14, 1], [14, 14, 2]]]


@pytest.mark.parametrize("seed", range(20))
def test_no_chain_of_steps_turns_a_face_inside_out(seed):
    steps = [
        va.RandomFlip(v=True),
        va.RandomHorizontalFlip(),
        va.RandomVerticalFlip(swap_keypoints=[(1, 2)]),
        va.RandomRotate90(),
        va.RandomRotation(180),
        va.RandomApply([va.Transpose(-1, -2)]),
        va.RandomApply([DiagonalMirror()]),
    ]
    for output in va.RandomOrder(steps).batch([FACE] * 4, seed=seed):
        assert handedness(output) == handedness(FACE)


@pytest.mark.parametrize("flip_idx", [[0, 1], [0, 1, 1], [1, 2, 3]])
def test_flip_idx_must_name_each_keypoint_once(flip_idx):
    with pytest.raises(va.InputError, match="`flip_idx` must name each of the 3"):
        FACE.replace(flip_idx=flip_idx)


@pytest.mark.parametrize(
    ("classes", "dtype", "padding"),
    [
        (STREET, torch.uint8, 255),
        (STREET, torch.int8, -1),
        ({0: "road", 255: "car"}, torch.uint8, 254),
        ({0: "road", 255: "car"}, torch.int64, -1),
    ],
)
def test_padding_is_ignored_where_0_is_a_real_class(classes, dtype, padding):
    output = va.Pad(12)(va.Sample(IMAGE, ROAD.to(dtype), classes=classes))
    assert output.ignore == padding
    assert torch.equal(output.mask, torch.where(output.image[0] == 1, 0, padding).to(dtype))


@pytest.mark.parametrize("name", ["background", "__background__", "Background", "BG", "unlabeled", "void"])
def test_padding_stays_background(name):
    output = va.Pad(12)(va.Sample(IMAGE, ROAD, classes={0: name, 1: "car"}))
    assert (output.mask.unique().tolist(), output.ignore) == ([0], None)


def test_no_ignore_id_appears_without_padding():
    steps = [va.RandomFlip(), va.Resize(4), va.RandomRotation(30, border="reflect")]
    assert va.Compose(steps)(va.Sample(IMAGE, ROAD, classes=STREET)).ignore is None


def test_a_mask_with_no_free_id_is_refused():
    with pytest.raises(va.StepError, match="bool mask has none left"):
        va.Pad(12)(va.Sample(IMAGE, ROAD.bool(), classes=STREET))


@pytest.mark.parametrize("steps", [[va.Pad(12), va.OneHot()], [va.OneHot(), va.Pad(12)]], ids=repr)
def test_padding_is_in_no_one_hot_plane(steps):
    assert va.Compose(steps)(va.Sample(IMAGE, ROAD, classes=STREET)).mask.sum((1, 2)).tolist() == [64, 0]


def test_padding_that_a_partner_brings_is_ignored_too():
    pipe = va.Compose([va.RandomRotation((45, 45), p=0.5), va.CutMix()])
    outputs = pipe.batch([va.Sample(IMAGE, ROAD, classes=STREET)] * 64, seed=0)
    assert all(each.ignore == 255 for each in outputs if each.mask.any())
    assert all(torch.equal(each.mask == 255, each.image[0] == 0) for each in outputs)


def test_no_step_makes_road_of_a_picture_that_has_none():
    for case in EXAMPLES:
        if case.declaration.family not in ("Conversion", "Labels"):
            sample = case.sample()
            sample = sample.replace(mask=torch.full_like(sample.mask, 7), classes=CLASSES | {0: "road"})
            for output in case.step().batch([sample] * 2, seed=0):
                assert set(output.mask.unique().tolist()) <= {7, output.ignore}, case


@pytest.mark.parametrize("labels", ["mask", "boxes"])
def test_augmix_keeps_the_picture_on_its_labels(labels):
    square = torch.zeros(32, 32, dtype=torch.bool)
    square[8:20, 12:24] = True
    image = torch.where(square, 200, 40).byte().expand(3, -1, -1)
    sample = va.Sample(image, square) if labels == "mask" else va.Sample(image, boxes=[[12, 8, 24, 20]])
    # Without sharpness no colour operation looks at a pixel's neighbours, so both regions stay flat.
    for output in va.AugMix(all_ops=False).batch([sample] * 50, seed=0):
        assert len(output.image[0][square].unique()) == len(output.image[0][~square].unique()) == 1


def disc(kind, centre=(32.0, 32.0)):
    """Of 24 px."""
    centre, angles = torch.tensor(centre), torch.linspace(0, 2 * math.pi, 181)[:-1]
    polygon = centre + 12 * torch.stack([angles.cos(), angles.sin()], dim=1)
    outline = [polygon] if kind == "polygon" else (centres((64, 64)) - centre).norm(dim=-1) < 12
    return va.Sample(
        torch.zeros(1, 64, 64), boxes=torch.cat([centre - 12, centre + 12])[None], instances=[outline]
    )


@pytest.mark.parametrize("border", ["constant", "reflect"])
@pytest.mark.parametrize(("kind", "tolerance"), [("polygon", 0.01), ("mask", 1)])
def test_a_turned_disc_keeps_its_box(kind, tolerance, border, strategy):
    for output in va.RandomRotation((45, 45), border=border).batch([disc(kind)] * 2):
        assert_close(output.boxes, torch.tensor([[20.0, 20, 44, 44]]), rtol=0, atol=tolerance)


@pytest.mark.parametrize("seed", range(8))
def test_a_box_is_that_of_its_mask_after_any_geometry(seed):
    pipe = va.Compose(
        [va.RandomResizedCrop(64, (0.3, 1)), va.RandomAffine(90, shear=15), va.RandomPerspective()]
    )
    for output in pipe.batch([disc("mask", (20 + 4 * seed, 30))] * 4, seed=seed):
        (mask,), (box,) = output.instances, output.boxes
        if mask.any():  # torchvision gives the last pixel, not its far edge
            assert_close(box, masks_to_boxes(mask[None])[0] + torch.tensor([0, 0, 1, 1]), rtol=0, atol=1)


def test_a_crop_that_cuts_an_object_shrinks_its_box_and_one_that_misses_it_drops_it():
    wedge = va.Sample(
        torch.zeros(1, 64, 64), boxes=[[0, 0, 64, 64]], instances=[[[[0, 0], [64, 0], [0, 64]]]]
    )
    assert va.CenterCrop((32, 64))(wedge).boxes.tolist() == [[0, 0, 48, 32]]
    corner = wedge.replace(instances=[[[[0, 0], [64, 0], [8, 8], [0, 64]]]])
    assert va.Compose([va.CenterCrop(16), va.SanitizeBoundingBoxes()])(corner).object_count == 0


@pytest.mark.parametrize("kind", ["polygon", "mask"])
def test_a_box_that_is_only_scaled_and_mirrored_stays_as_it_was_given(kind):
    sample = disc(kind).replace(boxes=[[10.25, 10, 50, 50]])
    output = va.Compose([va.Resize(32), va.RandomVerticalFlip(1)])(sample)
    assert output.boxes.tolist() == [[5.125, 7, 25, 27]]


@pytest.mark.parametrize(
    "outline", [None, [], np.zeros((64, 64), bool)], ids=["none", "no polygon", "no pixel"]
)
def test_a_box_without_an_outline_encloses_its_turned_corners(outline):
    (box,) = va.RandomRotation((45, 45))(disc("mask").replace(instances=[outline])).boxes
    assert_close(box[2:] - box[:2], torch.full((2,), 24 * math.sqrt(2)))


def test_a_tight_box_is_not_taken_for_a_hidden_one():
    pipe = va.Compose([va.RandomRotation((45, 45)), va.SanitizeBoundingBoxes(min_visibility=0.9)])
    assert pipe(disc("polygon")).object_count == 1


def test_a_box_follows_a_mask_that_is_partly_pasted_over():
    lid = torch.zeros(64, 64, dtype=torch.bool)
    lid[:32] = True
    partner = va.Sample(torch.ones(1, 64, 64), boxes=[[0, 0, 64, 32]], instances=[lid])
    assert va.CopyPaste(1).batch([disc("mask"), partner])[0].boxes.tolist() == [
        [20, 32, 44, 44],
        [0, 0, 64, 32],
    ]


def test_crowd_and_difficult_stay_with_their_objects_through_every_step():
    for case in EXAMPLES:
        if (
            case.traits.objects
            and case.declaration.family != "Conversion"
            and case.declaration.name != "RemapIds"
        ):
            sample = case.sample().replace(crowd=[False, True, False], difficult=[True, False, False])
            for output in case.step().batch([sample] * 2, seed=0):
                assert torch.equal(output.crowd, output.box_labels == 50), case
                assert torch.equal(output.difficult, output.box_labels == 7), case


def test_flags_follow_boxes_that_the_user_selects_reorders_adds_to_moves_or_removes():
    boxes = torch.tensor([[0.0, 0, 2, 2], [1, 1, 4, 4], [2, 2, 5, 5]])
    sample = va.Sample(IMAGE, boxes=boxes, crowd=[False, True, False])
    for new, crowd in [
        (boxes[1:], [True, False]),
        (boxes[[1, 0, 2]], [True, False, False]),
        (torch.cat([boxes + 9, boxes])[2:], [False, False, True, False]),
        (boxes + 1, [False, True, False]),
        (boxes[:0], []),
    ]:
        assert sample.replace(boxes=new).crowd.tolist() == crowd
    assert sample.replace(boxes=None).object_count == 0


def test_flags_are_dropped_and_joined_with_their_rows():
    crowds = make_sample().replace(
        crowd=[False, True, True], boxes=[[0, 0, 0, 0], [1, 1, 9, 9], [2, 2, 9, 9]]
    )
    pipe = va.Compose([va.SanitizeBoundingBoxes(), va.MixUp(num_classes=8)])
    output, _ = pipe.batch([crowds, make_sample().replace(image=noise(3, 60, 76, seed=1))], seed=0)
    assert (output.crowd.tolist(), output.difficult) == ([True, True, False, False, False], None)


@pytest.mark.parametrize("options", [{}, {"fill": 0}], ids=str)
def test_a_plugin_s_window_pads_the_mask_with_the_mask_fill(options):
    class Shift(Geometric):
        def moves(self, drawn, size):
            return [Move.window(size, (0, -2), size, **options)]

    _, mask = va.Compose([Shift()], mask_fill=255)(IMAGE, ROAD)
    assert mask[0].tolist() == [255, 255, 0, 0, 0, 0, 0, 0]
