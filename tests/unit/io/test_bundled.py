import json
import re

import nibabel
import numpy as np
import pytest
import torch
from matplotlib.path import Path as Polygon
from PIL import Image

import vizaug as va
from vizaug.core.errors import InputError
from vizaug.io import bundled
from vizaug.io.bundled import SAMPLE_DIR, bundled_samples

ENTRIES = bundled_samples()
FILES = {path.name for path in SAMPLE_DIR.iterdir() if not path.name.startswith(".")}
each_entry = pytest.mark.parametrize("entry", ENTRIES.values(), ids=ENTRIES)


@pytest.fixture(
    scope="module", params=[name for name, entry in ENTRIES.items() if entry.objects and name != "toys"]
)
def labelled(request):
    """A sample, and the (row, column) of the pixels inside each object's outline by matplotlib's rule."""
    sample = ENTRIES[request.param].load()
    return sample, [np.concatenate([pixels_inside(part) for part in parts]) for parts in sample.instances]


@pytest.fixture(scope="module")
def earth():
    return ENTRIES["large"].load()


def pixels_inside(polygon):
    corners = polygon.numpy()
    (left, top), (right, bottom) = corners.min(0).astype(int), corners.max(0).astype(int)
    pixels = np.mgrid[top : bottom + 1, left : right + 1].reshape(2, -1).T
    return pixels[Polygon(corners).contains_points(pixels[:, ::-1] + 0.5)]


def test_the_opening_sample_has_every_kind_of_label():
    sample = next(iter(ENTRIES.values())).load()
    assert len(sample.image) == 3
    assert len(sample.mask.unique()) >= 5
    assert set(sample.box_labels.tolist()) == set(sample.classes) - {0}
    assert sample.keypoints[..., 2].sum() >= 3


def stored(path):
    if path.name.endswith(".nii.gz"):
        return np.asarray(nibabel.load(path).dataobj)
    return np.asarray(Image.open(path))


@each_entry
def test_pixels_are_those_of_the_files(entry):
    loaded = entry.load_with_notes()
    sample, mask = loaded.sample, stored(entry.mask_path)
    assert sample.name == entry.image
    assert len(sample.size) == (3 if entry.is_volume else 2)
    assert np.array_equal(sample.image.movedim(0, -1).squeeze(-1), stored(entry.image_path))
    assert sample.mask.dtype == torch.uint8
    assert np.array_equal(sample.mask, mask[..., 2] if loaded.scheme.kind == "hisdb" else mask)
    assert sample.mask.flatten().bincount().nonzero().flatten().tolist() == list(sample.classes)
    assert (loaded.scheme.classes, loaded.scheme.doubt, sample.ignore) == (sample.classes, "", None)


def test_the_manuscript_has_valid_hisdb_ground_truth_that_lies_on_its_ink():
    entry = ENTRIES["manuscript"]
    red, green, blue = stored(entry.mask_path).transpose(2, 0, 1)
    assert (np.unique(red).tolist(), green.any(), (blue[red > 0] == 1).any()) == ([0, 128], False, False)
    assert np.unique(blue).tolist() == [1, 2, 4, 6, 8, 10, 12]
    assert entry.load().classes[10] == "comment + main text"
    brightness, is_text = stored(entry.image_path).mean(2), blue == 8
    assert np.percentile(brightness[is_text & (red == 0)], 95) < np.percentile(
        brightness[is_text & (red > 0)], 5
    )


@pytest.mark.parametrize(
    ("longitude", "latitude", "cover"),
    [(75, -20, "water"), (23, -1, "vegetation"), (12, 24, "dry land"), (-24.5, 80.5, "snow and ice")],
    ids=["Indian Ocean", "Congo", "Sahara", "Greenland"],
)
def test_the_earth_is_labelled_as_an_atlas_has_it(earth, longitude, latitude, cover):
    # 15 pixels a degree, in a crop of the whole globe that starts at row 128 and column 2304.
    row, column = int((90 - latitude) * 15) - 128, int((180 + longitude) * 15) - 2304
    assert earth.size == (2048, 3072)
    assert earth.classes[int(earth.mask[row, column])] == cover


def test_the_sides_of_the_brain_follow_its_affine():
    brain = ENTRIES["brain"].load()
    assert brain.affine.diagonal().tolist() == [1, 1, 2, 1]
    ids = {name: class_id for class_id, name in brain.classes.items()}
    brightness = {}
    for tissue in ("grey matter", "white matter"):
        left, right = (brain.mask == ids[f"{side} {tissue}"] for side in ("left", "right"))
        assert (left.nonzero()[:, 0] + brain.affine[0, 3]).max() < 0  # NIfTI's x grows to the right
        assert torch.equal(left.flip(0), right)
        brightness[tissue] = brain.image[0][left].median()
    assert (
        brain.image[0][brain.mask == ids["fluid"]].median()
        < brightness["grey matter"]
        < brightness["white matter"]
    )


def test_outlines_add_up_to_the_mask_without_overlap(labelled):
    sample, objects = labelled
    painted = np.zeros(sample.size, int)
    for pixels, label in zip(objects, sample.box_labels.tolist(), strict=True):
        assert not painted[tuple(pixels.T)].any()
        painted[tuple(pixels.T)] = label
    assert np.array_equal(painted, sample.mask)


def test_boxes_enclose_their_objects_tightly(labelled):
    sample, objects = labelled
    expected = [[*pixels.min(0)[::-1], *pixels.max(0)[::-1] + 1] for pixels in objects]
    assert sample.boxes.tolist() == expected


@pytest.mark.parametrize("labelled", ["astronaut", "chart"], indirect=True)
def test_keypoints_lie_on_their_objects(labelled):
    sample, objects = labelled
    visible = sample.keypoints[..., 2].nonzero().tolist()
    assert visible
    for row, point in visible:
        x, y, _ = sample.keypoints[row, point].int().tolist()
        assert (objects[row] == (y, x)).all(1).any()


def test_the_nuclei_are_many_small_and_bright():
    sample = ENTRIES["nuclei"].load()
    assert sample.object_count > 200
    assert (sample.boxes[:, 2:] - sample.boxes[:, :2]).max() < 32
    assert sample.image[0][sample.mask == 1].float().mean() > 4 * sample.image[0][sample.mask == 0].median()


def test_no_flip_or_turn_of_the_chart_resembles_it():
    mask = ENTRIES["chart"].load().mask
    views = [start.rot90(turns) for start in (mask, mask.flip(1)) for turns in range(4)]
    assert all((view != mask).float().mean() > 0.3 for view in views[1:])


def test_the_ramp_of_the_chart_holds_every_level():
    chart = ENTRIES["chart"].load()
    ramp = next(class_id for class_id, name in chart.classes.items() if name == "grey ramp")
    assert chart.image[:, chart.mask == ramp].unique().tolist() == list(range(256))


def test_the_flow_of_the_toys_leads_to_the_next_frame():
    toys = ENTRIES["toys"].load()
    flow, second = (toys.extras[name].data.numpy() for name in ("flow", "next frame"))

    def errors(offset):
        partners = np.indices(toys.size) + flow[::-1] + np.reshape(offset, (2, 1, 1))
        rows, columns = partners.round().astype(int).clip(0, toys.size[0] - 1)
        difference = abs(second[:, rows, columns].astype(int) - toys.image.numpy()).sum(0)
        return np.bincount(toys.mask.ravel(), difference.ravel())[[0, 2]]

    # Only the floor and the cars are compared, since shading slides over a round toy as it turns.
    assert all((errors((0, 0)) < errors(offset)).all() for offset in [(0, 1), (0, -1), (1, 0), (-1, 0)])


def test_the_floor_under_the_toys_is_a_plane_and_their_boxes_enclose_them():
    toys = ENTRIES["toys"].load()
    floor = toys.mask == 0
    # The inverse depth of a plane is linear in the pixel's position.
    rows, inverse = floor.nonzero()[:, 0], 1 / toys.extras["depth"].data[0][floor]
    assert np.polyfit(rows, inverse, 1, full=True)[1] / len(rows) < 1e-7
    centres = (~floor).nonzero().flip(1) + 0.5
    assert np.any([Polygon(box).contains_points(centres) for box in toys.oriented_boxes], axis=0).all()
    x, y, _ = toys.keypoints[0].long().T
    assert (toys.mask[y, x] == 1).all()


def test_the_samples_stay_under_8_mb():
    assert sum(path.stat().st_size for path in SAMPLE_DIR.rglob("*")) < 8_000_000


def test_every_file_is_listed_and_credited():
    listed = {name for entry in ENTRIES.values() for name in (entry.image, entry.mask, entry.objects) if name}
    listed |= {file for entry in ENTRIES.values() for _, _, file in entry.extras}
    assert FILES - {"CREDITS.md", "index.json"} == listed
    assert listed <= set(re.findall(r"`(.+?)`", (SAMPLE_DIR / "CREDITS.md").read_text("utf-8")))


@each_entry
def test_a_note_is_one_line_with_the_licence(entry):
    assert re.fullmatch(r".*(public domain|CC0|MIT|MNI licence|no known copyright).*", entry.note)


def test_a_sample_is_added_without_code(tmp_path, monkeypatch):
    Image.new("RGB", (6, 4)).save(tmp_path / "new.png")
    rows = [{"label": 1, "box": [0, 0, 2, 3]}, {"label": 2, "box": [3, 1, 6, 4], "keypoints": [[4, 2, 1]]}]
    (tmp_path / "new.json").write_text(json.dumps(rows))
    entry = {"id": "new", "title": "New", "note": "CC0", "image": "new.png", "objects": "new.json"}
    (tmp_path / "index.json").write_text(json.dumps([entry]))
    monkeypatch.setattr(bundled, "SAMPLE_DIR", tmp_path)
    sample = bundled_samples()["new"].load()
    assert (sample.size, sample.mask, sample.instances) == ((4, 6), None, None)
    assert sample.keypoints.tolist() == [[[0, 0, 0]], [[4, 2, 1]]]


def test_a_missing_index_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(bundled, "SAMPLE_DIR", tmp_path)
    with pytest.raises(InputError, match=r"index\.json.*Reinstall"):
        bundled_samples()


def test_a_mirror_keeps_the_astronaut_s_right_eye_on_the_picture_s_left():
    sample = bundled_samples()["astronaut"].load()
    for each in (sample, va.RandomHorizontalFlip(1)(sample)):
        x = each.keypoints[0, :, 0]
        assert (bool(x[0] < x[1]), bool(x[3] < x[4])) == (True, True)
