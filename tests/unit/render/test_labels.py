import itertools

import cv2
import numpy as np
import pytest
import torch
from matplotlib.colors import to_hex

from vizaug import Compose
from vizaug.core.sample import Sample
from vizaug.render import class_colour, class_id_map, class_shares
from vizaug.render.annotations import annotation_shapes, mask_edges
from vizaug.render.figures import run_figure
from vizaug.render.palette import colourise_mask


def labelled(mask, **fields):
    return Sample(torch.zeros(mask.shape[-2:]), mask, **fields)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.int64, torch.float32])
def test_shares_list_named_and_present_classes(dtype):
    mask = torch.tensor([[0, 0, 7, 255]], dtype=dtype)
    assert class_shares(labelled(mask, classes={0: "sky", 2: "cat", 255: "void"}, ignore=255)) == [
        (0, "sky", 0.5, False),
        (2, "cat", 0, False),
        (7, "class 7", 0.25, False),
        (255, "ignored", 0.25, True),
    ]


def test_shares_agree_with_counting_on_a_large_mask():
    ids = np.random.default_rng(0).integers(-3, 40, (1100, 100)).repeat(10, axis=1)
    present, counts = np.unique(ids, return_counts=True)
    shares = {entry.id: entry.share for entry in class_shares(labelled(ids))}
    assert shares == dict(zip(present, counts / ids.size, strict=True))


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.float32])
@pytest.mark.parametrize(("ignore", "unset"), [(255, 255), (None, -1)])
def test_planes_give_back_their_ids(dtype, ignore, unset):
    planes = torch.tensor([[[1, 0, 0]], [[0, 1, 0]]]).to(dtype)
    ids, ignored = class_id_map(labelled(planes, planes=(9, 4), ignore=ignore))
    assert (ids.tolist(), ignored) == ([[9, 4, unset]], unset)


def test_colours_differ_and_never_change():
    assert len({class_colour(class_id) for class_id in range(512)}) == 512
    assert class_colour(1) == "#e69f00"
    assert class_colour(0) not in {class_colour(class_id) for class_id in range(1, 2000)}


def test_every_class_stands_out_from_the_background():
    luminance = (colourise_mask(np.arange(512)[None])[0] / 255) ** 2.2 @ [0.2126, 0.7152, 0.0722]
    contrast = (luminance + 0.05) / (luminance[0] + 0.05)  # as WCAG defines it
    assert contrast[1:].min() > 1.8
    assert contrast[255] > 4.5


@pytest.mark.parametrize(
    ("classes", "grey"),
    [
        ({0: "background", 255: "foreground"}, 0),
        ({8: "main text", 1: "background", 2: "comment"}, 1),
        ({0: "road", 1: "car", 19: "Unlabeled"}, 19),
        ({0: "Background", 3: "void"}, 0),
        ({0: "water", 1: "land"}, 0),
    ],
)
def test_the_background_is_grey_and_no_colour_depends_on_the_other_classes(classes, grey):
    colours = {id_: class_colour(id_, classes) for id_ in classes}
    assert colours[grey] == "#3a3f4b"
    assert len(set(colours.values())) == len(classes)
    longer = {7: "rare", **dict(reversed(classes.items()))}
    assert {id_: class_colour(id_, longer) for id_ in classes} == colours
    painted = colourise_mask(np.array([list(classes)]), classes=classes)[0]
    assert [f"#{pixel.tobytes().hex()}" for pixel in painted] == list(colours.values())
    boxed = Sample(
        torch.zeros(4, 4), boxes=[[0, 0, 2, 2]] * len(classes), box_labels=[*classes], classes=classes
    )
    assert [shape.colour for shape in annotation_shapes(boxed)] == [*(colours | {grey: "#ffffff"}).values()]


def test_a_figures_overlay_and_legend_show_the_background_in_grey():
    sample = Sample(torch.zeros(8, 8), torch.ones(8, 8).long(), classes={1: "background", 8: "text"})
    figure = run_figure(Compose([]).run(sample))
    assert figure.axes[2].images[0].get_array()[0, 0].tolist() == [
        round(0.55 * v) for v in (0x3A, 0x3F, 0x4B)
    ]
    assert to_hex(figure.legends[0].legend_handles[0].get_facecolor()) == "#3a3f4b"


# Machado, Oliveira and Fernandes (2009): another model than the one that the palette is made with.
@pytest.mark.parametrize(
    "vision",
    [
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ],
    ids=["protanopia", "deuteranopia"],
)
def test_the_first_colours_stay_apart_for_colour_blind_readers(vision):
    linear = (colourise_mask(np.arange(16)[None])[0] / 255) ** 2.2
    seen = (linear @ np.transpose(vision)).clip(0, 1) ** (1 / 2.2) * 255
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(seen, 2)) > 25


def test_no_two_voc_classes_look_alike():
    colours = cv2.cvtColor(colourise_mask(np.arange(21)[None]).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)[0]

    def cie94(a, b):
        chromas = np.hypot(*a[1:]), np.hypot(*b[1:])
        mean, chroma_gap = np.mean(chromas), chromas[0] - chromas[1]
        hue_gap = max(np.square(a[1:] - b[1:]).sum() - chroma_gap**2, 0) ** 0.5
        return np.linalg.norm([a[0] - b[0], chroma_gap / (1 + 0.045 * mean), hue_gap / (1 + 0.015 * mean)])

    assert min(itertools.starmap(cie94, itertools.combinations(colours, 2))) > 15


def test_ignored_pixels_are_striped():
    painted = colourise_mask(np.array([[1] * 8, [255] * 8]), ignore=255)
    assert {tuple(pixel) for pixel in painted[0]} == {(0xE6, 0x9F, 0)}
    assert np.ptp(painted[1]) > 200


@pytest.mark.parametrize("seed", range(5))
def test_edges_enclose_exactly_the_mask(seed):
    inside = np.pad(np.random.default_rng(seed).random((9, 12)) > 0.5, ((2, 0), (3, 1)))
    across, down = np.zeros((2, 12, 17), int)
    for x0, y0, x1, y1 in mask_edges(inside):
        across[y0:y1, x0] += 1
        down[y0, x0:x1] += 1
    assert np.array_equal(across.cumsum(1)[:-1, :-1] % 2, inside)
    assert np.array_equal(down.cumsum(0)[:-1, :-1] % 2, inside)


def test_cut_off_boxes_and_hidden_keypoints_are_not_drawn():
    sample = Sample(
        torch.zeros(8, 8),
        boxes=[[1, 2, 3, 4], [8, 0, 8, 5]],
        box_labels=[1, 1],
        keypoints=[[[2, 3, 1]], [[9, 9, 0]]],
        classes={1: "cat"},
    )
    drawn = [(mark.label, mark.points.tolist()) for mark in annotation_shapes(sample) if len(mark.points)]
    assert drawn == [("cat", [[1, 2], [3, 2], [3, 4], [1, 4]]), ("", [[2, 3]])]
