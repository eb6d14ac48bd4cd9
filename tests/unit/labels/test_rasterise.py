"""Polygons and run lengths against plain arithmetic and pycocotools."""

import tracemalloc

import numpy as np
import pytest
import torch
from pycocotools import mask as coco

import vizaug as va
from vizaug.labels import rasterise
from vizaug.labels.coco_segmentation import read_segmentation
from vizaug.labels.rasterise import circle_polygon, fill_polygon, paint

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # pycocotools' own

SIZE = (37, 53)


def painted(outline, size=SIZE):
    canvas = np.zeros(size, bool)
    paint(canvas, outline, 1)
    return canvas


def by_ray_casting(polygon):
    y, x = np.mgrid[: SIZE[0], : SIZE[1]] + 0.5
    inside = np.zeros(SIZE, bool)
    for (x0, y0), (x1, y1) in zip(polygon, np.roll(polygon, 1, axis=0), strict=True):
        inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) / (y1 - y0) * (x1 - x0))
    return inside


def argmax(*segmentations, shape=(6, 4), **options):
    annotations = [{"category_id": 9 + n, "segmentation": each} for n, each in enumerate(segmentations)]
    return va.annotation_to_argmax(shape, annotations, {"a": 300, "b": 2}, {9: "a", 10: "b"}, **options)


@pytest.mark.parametrize("at_once", [7, 2**18])
def test_any_polygon_fills_the_centres_inside_it(at_once, monkeypatch):
    monkeypatch.setattr(rasterise, "_CROSSINGS_AT_ONCE", at_once)
    for seed in range(100):
        generator = np.random.default_rng(seed)
        polygon = generator.uniform(-20, 70, (generator.integers(3, 14), 2))
        assert np.array_equal(painted([polygon]), by_ray_casting(polygon))


def test_polygons_that_share_sides_through_centres_tile_the_picture():
    corners = np.array([[-0.5, -0.5], [60.5, -0.5], [60.5, 40.5], [-0.5, 40.5]])
    for hub in np.random.default_rng(0).integers(1, 36, (30, 2)) + 0.5:
        wedges = [np.array([hub, corners[n], corners[n - 1]]) for n in range(4)]
        assert (sum(painted([wedge]).astype(int) for wedge in wedges) == 1).all()


def test_polygons_agree_with_pycocotools_but_for_their_edges():
    differing = area = 0
    for seed in range(50):
        polygon = np.random.default_rng(seed).uniform(0, 200, (5, 2))
        theirs = coco.decode(coco.frPyObjects([polygon.ravel().tolist()], 200, 200))[..., 0]
        differing += (painted([polygon], (200, 200)) != theirs).sum()
        area += theirs.sum()
    assert differing / area < 0.018


def test_both_run_length_forms_agree_with_pycocotools():
    for seed in range(100):
        generator = np.random.default_rng(seed)
        mask = generator.random(SIZE) < generator.choice([0, 0.01, 0.5, 0.99, 1])
        if seed % 2:
            mask &= painted([generator.uniform(0, 50, (4, 2))])
        runs = coco.encode(np.asfortranarray(mask, np.uint8))
        switches = np.flatnonzero(np.diff(mask.T.ravel(), prepend=False))
        plain = np.diff(switches, prepend=0, append=mask.size).tolist()
        for counts in (runs["counts"], runs["counts"].decode(), plain):
            region = read_segmentation({"size": list(SIZE), "counts": counts}, SIZE)
            assert np.array_equal(painted(region), mask)
        x0, y0, x1, y1 = region.box() or (0, 0, 0, 0)
        assert [x0, y0, x1 - x0, y1 - y0] == coco.toBbox(runs).tolist()


def test_memory_follows_the_box():
    side = 15_000
    counts = [side * 9000 + 70, 5, side - 5, 5]
    tracemalloc.start()
    disc = fill_polygon(circle_polygon(np.array([9000.0, 9000.0]), 50), (side, side))
    runs = read_segmentation({"size": [side] * 2, "counts": [*counts, side**2 - sum(counts)]}, (side, side))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6
    assert disc.pixels.sum() == pytest.approx(np.pi * 50**2, rel=0.002)
    assert runs.box() == (9000, 70, 9002, 75)


def test_argmax_has_rows_of_y_and_later_paint_wins():
    result = argmax([[1, 0, 4, 0, 4, 2, 1, 2]], {"size": [4, 6], "counts": [13, 2, 9]})
    assert result.dtype == torch.int64
    assert result.tolist() == [[0, 300, 300, 300, 0, 0], [0, 300, 300, 2, 0, 0], [0, 0, 0, 2, 0, 0], [0] * 6]


def test_argmax_unites_parts_and_clips_them():
    result = argmax([[-9, -9, 3, -9, 3, 99, -9, 99], [2, 0, 4, 0, 4, 4, 2, 4], [5, 0, 6, 4]])
    assert result.tolist() == [[300] * 4 + [0] * 2] * 4


def test_argmax_goes_to_the_device():
    assert argmax(device="meta").device.type == "meta"


@pytest.mark.parametrize(
    ("segmentation", "words"),
    [
        ([[]], "empty"),
        ([[0, 0, 1, 1, 2]], "5 numbers"),
        ([[0, 0, 1, 1, 2, float("nan")]], "finite"),
        (None, "list of polygons"),
        ({"size": [6, 4], "counts": [24]}, "6 × 4.*4 × 6"),
        ({"size": [4, 6], "counts": [3, 4]}, "add up to 7"),
        ({"size": [4, 6], "counts": [30, -6]}, "not negative"),
        ({"size": [4, 6], "counts": "~~"}, "compressed"),
    ],
)
def test_argmax_refuses_a_bad_segmentation(segmentation, words):
    with pytest.raises(va.InputError, match=rf"annotations\[1\].*{words}"):
        argmax([], segmentation)


def test_argmax_refuses_unknown_categories_and_shapes():
    with pytest.raises(va.InputError, match="category 11"):
        argmax([], [], [])
    with pytest.raises(va.InputError, match="width, height"):
        argmax(shape=(3, 4, 5))
