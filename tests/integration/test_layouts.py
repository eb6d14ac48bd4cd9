"""Every data set in tests/data/layouts opens as its expected.json says. The README there has the rules."""

import dataclasses
import functools
import itertools
import json
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pytest
from upload_files import zipped

import vizaug as va
from vizaug.core.errors import InputError
from vizaug.io.source import MemoryFile
from vizaug.views.dataset_store import DatasetStore

LAYOUTS = Path(__file__).parents[1] / "data" / "layouts"
CASES = sorted(path.parent.name for path in LAYOUTS.glob("*/expected.json"))
# The formats that need not be read, and the label files that must then be named.
RARE = {
    "ade20k_object_info": "objectInfo150.txt",
    "kitti_boxes": "label_2/*.txt",
    "rolabelimg": "*.xml",
    "synthia_labels": "LABELS/*.png",
    "tiny_imagenet": "val_annotations.txt",
    "via_json": "via_region_data.json",
    "visdrone": "annotations/*.txt",
    "wider_face": "*_gt.txt",
}
SPLIT_LIST = re.compile(r"(^|/)(ImageSets/.*|train|val|test)\.txt$")


def file_names(folder, pattern="*"):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob(pattern) if path.is_file())


def open_case(folder, way, tmp_path):
    """Returns the Dataset, and what the app said about the upload."""
    if way == "folder":
        return va.open_dataset(folder), []
    files = [MemoryFile(name, (folder / name).read_bytes()) for name in file_names(folder)]
    if way == "zip":
        (tmp_path / "set.zip").write_bytes(zipped("set.zip", files).data)
        return va.open_dataset(tmp_path / "set.zip"), []
    store = DatasetStore()
    store.add_pictures([zipped("set.zip", files)] if way == "zip_upload" else files)
    for volumes in (False, True):
        store.set_page_default(store.open_id, volumes)
        if store.chosen_id:
            return store.data, [*store.problems, *store.notes]
    raise InputError(" ".join([*store.problems, *store.notes, *store.waiting]))


@pytest.mark.parametrize("way", ["folder", "zip", "zip_upload", "file_upload"])
@pytest.mark.parametrize("case", CASES)
def test_a_layout_opens_as_expected(case, way, tmp_path):
    folder = LAYOUTS / case / "data"
    expected = json.loads((LAYOUTS / case / "expected.json").read_text())

    def admits_doubt(messages):
        texts = [text.replace(str(folder), "").replace(str(tmp_path), "").lower() for text in messages]
        words = [word.lower() for word in expected.get("ambiguous", ())]
        return bool(words) and any(all(word in text for word in words) for text in texts)

    label_files = file_names(folder, RARE[case]) if case in RARE else []
    try:
        data, messages = open_case(folder, way, tmp_path)
        loaded = [data.explained(index) for index in range(len(data))]
    except InputError as error:
        if admits_doubt([str(error)]) or any(Path(name).name in str(error) for name in label_files):
            return
        raise

    named = {problem.name for problem in data.problems}
    known = named | set(texts_in([data._entries, data._reader.layout.class_files]))
    tree = data._reader.tree
    known |= {member.name for name in known & tree.files.keys() for member in tree.members(name)}
    lost = [name for name in file_names(folder) if not is_among(name, known) and not SPLIT_LIST.search(name)]
    assert not lost, "These files are neither used nor in `problems`."

    if label_files and all(is_among(name, named) for name in label_files):
        return
    notes = [note for result in loaded for note in result.notes]
    if admits_doubt([*messages, *data.notes, *map(str, data.problems), *notes]):
        return
    assert len(data) == expected["samples"], data.names
    try:
        check_sample(data, loaded, expected["first"], LAYOUTS / case)
    except AssertionError:
        if "also" not in expected:
            raise
        check_sample(data, loaded, expected["also"], LAYOUTS / case)


def is_among(name, names):
    """Opening drops a top folder that all files share."""
    return name in names or name.partition("/")[2] in names


def texts_in(value):
    """Every string that a value holds, at any depth. The names of a sample's files are among them."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from texts_in([*value, *value.values()])
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from texts_in(item)
    elif isinstance(value, functools.partial) and value.func.__module__.startswith("vizaug.io.annotations"):
        yield from texts_in([value.args, value.keywords])
    elif dataclasses.is_dataclass(value) and type(value).__name__ != "FileTree":
        yield from texts_in([getattr(value, field.name) for field in dataclasses.fields(value)])


def check_sample(data, loaded, expected, folder):
    matches = [result.sample for result in loaded if expected["name"] in result.sample.name]
    assert len(matches) == 1, data.names
    (sample,) = matches
    want = {
        key: np.load(folder / value) if key in ("image", "mask", "instance_map") else value
        for key, value in expected.items()
    }
    align = aligner(sample, want)
    image = align(sample.image.double().numpy())
    assert list(image.shape) == want["image_shape"]
    if "image" in want:
        check_image(image, sample.value_range, want)
    if "channels" in want:
        orders = {channel_order(entry.channels, want["channels"]) for entry in data._entries}
        assert len(orders) == 1
    if "nodata_pixels" in want:
        check_missing_data(sample, want)
    if "mask" in want:
        assert sample.mask is not None, data.problems
        check_mask(align(sample.mask.numpy()), sample, want)
    if "instances" in want:
        assert sample.object_count == want["instances"]
    if "instance_map" in want:
        masks = sorted(np.asarray(mask, bool).tobytes() for mask in sample.instances)
        numbers = np.setdiff1d(want["instance_map"], [0])
        assert masks == sorted((want["instance_map"] == number).tobytes() for number in numbers)
    for name in want.get("extras", {}).values():
        check_extra(sample, np.load(folder / name))
    if want.keys() & {"boxes", "oriented_boxes"}:
        check_objects(sample, want)
    if "labels" in want:
        assert sample.label is not None, data.problems
        ids = [sample.label] if isinstance(sample.label, int) else sample.label.nonzero().flatten().tolist()
        assert sorted(sample.classes[id_] for id_ in ids) == sorted(want["labels"])


def aligner(sample, want):
    """Returns a function that puts an array's spatial axes in the expected order and direction."""
    if "affine" not in want:
        return lambda array: array
    assert sample.affine is not None
    affine, size = sample.affine.double().numpy(), want["image_shape"][1:]
    to_sample = np.linalg.inv(affine) @ np.array(want["affine"])
    np.testing.assert_allclose(to_sample, to_sample.round(), atol=1e-3)
    np.testing.assert_allclose(np.linalg.norm((affine @ to_sample)[:3, :3], axis=0), want["spacing"], 1e-4)
    to_sample = to_sample.round().astype(int)
    voxels = np.tensordot(to_sample[:3, :3], np.indices(size), 1) + to_sample[:3, 3, None, None, None]
    assert voxels.min() == 0
    assert tuple(voxels.max((1, 2, 3)) + 1) == sample.size
    return lambda array: array[..., *voxels]


def channel_order(files, channels):
    return tuple(word for name in files for word in re.split(r"[/_.]", name) if word in channels)


def check_image(image, value_range, want):
    target = want["image"].astype(float).reshape(image.shape)
    has_data = ~np.isnan(target)
    if want.get("any_scale"):
        gain, offset = np.polyfit(image[has_data], target[has_data], 1)
        assert gain * float(value_range[1] - value_range[0]) > 0, "It is shown as a negative."
        image = image * gain + offset
    orders = itertools.permutations(range(len(image))) if "channels" in want else [range(len(image))]
    assert any(np.allclose(image[list(order)][has_data], target[has_data], 0, 1e-3) for order in orders)


def check_missing_data(sample, want):
    low, high = want["valid_range"]
    assert sample.image.isfinite().all()
    assert sample.nodata.sum() == want["nodata_pixels"]
    assert (sample.mask[sample.nodata] == sample.ignore).all()
    np.testing.assert_allclose(sample.image[:, ~sample.nodata].aminmax(), [low, high], atol=1e-3)
    assert min(low - (high - low), 0) <= min(sample.value_range) <= max(sample.value_range) <= 65535
    for size in [(37, 45), (11, 13)]:
        values = va.Resize(size)(sample).image.double().numpy()
        assert ((values >= low - 1e-3) & (values <= high + 1e-3)).mean() > 0.5
        outside = values[(values < low - 1e-3) | (values > high + 1e-3)]
        assert len(np.unique(outside)) <= 1, "The fill value is blended into data."


def check_mask(mask, sample, want):
    target = want["mask"]
    assert mask.shape == target.shape
    pairs = set(zip(target.ravel().tolist(), mask.ravel().tolist(), strict=True))
    ids = dict(pairs)
    assert len(ids) == len(pairs), f"A region has several ids: {sorted(pairs)}"
    if "ignore" in want:
        assert ids.pop(want["ignore"]) == sample.ignore
        if ids.get(0) == sample.ignore:
            del ids[0]
        assert sample.ignore not in ids.values()
    assert len(set(ids.values())) == len(ids), f"Regions share an id: {ids}"
    if want["ids"] == "exact":
        assert list(ids) == list(ids.values())
    for id_, name in want.get("classes", {}).items():
        if int(id_) in ids:
            assert name.lower() in sample.classes.get(ids[int(id_)], "").lower(), dict(sample.classes)


def check_extra(sample, target):
    def holds(sample, array):
        extras = [extra.data.double().numpy().squeeze() for extra in sample.extras.values()]
        return any(data.shape == array.shape and np.allclose(data, array, 0, 1e-3) for data in extras)

    assert holds(sample, target.squeeze()), list(sample.extras)
    assert holds(va.RandomHorizontalFlip(p=1)(sample), target.squeeze()[..., ::-1])


def check_objects(sample, want):
    assert sample.boxes is not None
    columns = {
        "boxes": (lambda: sample.boxes.numpy(), is_close),
        "box_names": (lambda: [sample.classes[id_] for id_ in sample.box_labels.tolist()], holds_name),
        "oriented_boxes": (lambda: sample.oriented_boxes.numpy(), has_corners),
        "keypoints": (lambda: sample.keypoints.numpy(), has_keypoints),
        "flipped_keypoints": (lambda: va.RandomHorizontalFlip(p=1)(sample).keypoints.numpy(), has_keypoints),
    }
    found = {key: read() for key, (read, _) in columns.items() if key in want}
    assert all(len(rows) == len(want[key]) for key, rows in found.items()), found
    assert any(
        all(columns[key][1](found[key][row], want[key][at]) for key in found for at, row in enumerate(order))
        for order in itertools.permutations(range(sample.object_count))
    ), found


def is_close(values, target):
    return np.allclose(values, target, 0, 0.05)


def holds_name(name, target):
    return target.lower() in name.lower()


def has_corners(corners, target):
    target = np.reshape(target, (4, 2))
    return any(is_close(np.roll(corners[::way], start, 0), target) for way in (1, -1) for start in range(4))


def has_keypoints(points, target):
    target = np.array(target)
    shown = target[:, 2] > 0
    return np.array_equal(points[:, 2], target[:, 2]) and is_close(points[shown], target[shown])
