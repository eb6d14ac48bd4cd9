"""Files that pair by name form one sample, whatever the words, and others stay apart."""

import io
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from dataset_files import SIZE, ids, mask, nifti
from picture_files import noise, saved

from vizaug import InputError, Labels, open_dataset
from vizaug.io.source import MemoryFile
from vizaug.views.dataset_store import DatasetStore


def pixels(seed):
    return noise((*SIZE, 3), seed=seed)


def photo(seed):
    return saved(pixels(seed))


def depth(seed):
    return np.random.default_rng(seed).integers(500, 4000, SIZE).astype(np.uint16)


def band(row):
    """A binary mask of the four rows from 4 × `row`."""
    return saved(ids(*[0] * row, 255))


def tiff(array, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, array, **options)
    return stream.getvalue()


def two(*rows):
    """Two samples. Each row is a path with {} and a function from the sample's number to its content."""
    return {path.format(n): make(n) for path, make in rows for n in (1, 2)}


def cells(count):
    numbers = np.zeros(SIZE, np.uint16)
    for at in range(count):
        row, column = divmod(at, 7)
        numbers[3 * row : 3 * row + 2, 3 * column : 3 * column + 2] = at + 1
    return numbers


def roles(data):
    return {row.group: row.role for row in data.roles}


def corrected(data, changes):
    return replace(data.labels, roles={**data.labels.roles, **changes})


@pytest.mark.parametrize(
    ("image", "values", "name"),
    [
        ("Colour/{}.png", "Z/{}.png", "Z"),
        ("shot-{}-RGB.png", "shot-{}-Range.png", "Range"),
        ("{}.png", "{}_depth.png", "depth"),
        ("rgb_{}.png", "dist_{}.png", "dist"),
        ("k/rgb_{}.png", "k/sync_depth_{}.png", "sync_depth"),
        ("val/rgb/rgb_{}.png", "val/depth/depth_{}.png", "depth"),
        ("images/{}.png", "gt_depth/{}.png", "gt_depth"),
        ("room{}/photo.png", "room{}/lidar.png", "lidar"),
        ("leftImg8bit/val/ulm/u_{}_leftImg8bit.png", "disparity/val/ulm/u_{}_disparity.png", "disparity"),
    ],
)
def test_depth(folder, image, values, name):
    data = open_dataset(folder(two((image, photo), (values, lambda n: saved(depth(n))))))
    assert (data.names, data.problems) == ((image.format(1), image.format(2)), [])
    extra = data[1].extras[name]
    assert (extra.kind, extra.data[0].tolist()) == ("values", depth(2).tolist())
    assert data[1].label is None


@pytest.mark.parametrize(
    ("first", "second", "label"),
    [
        ("Time1/{}.png", "Time2/{}.png", "GT/{}.png"),
        ("x2019/{}.png", "y2021/{}.png", "label/{}.png"),
        ("A/{}.png", "B/{}.png", "OUT/{}.png"),
        ("t_{}_pre_disaster.png", "t_{}_post_disaster.png", "t_{}_mask.png"),
        ("p{}/before.png", "p{}/after.png", "p{}/mask.png"),
        ("Noisy/{}.png", "Clean/{}.png", None),
        ("low/{}.png", "high/{}.png", None),
        ("hazy/{}.png", "GT/{}.png", None),
        ("{}_NOISY.png", "{}_GT.png", None),
        ("train_A/{}.png", "train_B/{}.png", None),
    ],
)
def test_a_second_picture(folder, first, second, label):
    files = two(
        (first, photo), (second, lambda n: saved(pixels(n) // 2)), *([(label, mask)] if label else [])
    )
    data = pickle.loads(pickle.dumps(open_dataset(folder(files))))
    assert (data.names, data.problems) == ((first.format(1), first.format(2)), [])
    (extra,) = data[1].extras.values()
    assert (extra.kind, extra.data.permute(1, 2, 0).tolist()) == ("image", (pixels(2) // 2).tolist())
    assert data[1].mask is None if label is None else data[1].mask.tolist() == ids(2).tolist()


def test_flow(folder):
    flow = np.random.default_rng(0).normal(size=(*SIZE, 2)).astype(np.float32)
    stored = tiff(flow, photometric="minisblack", planarconfig="contig")
    data = open_dataset(folder(two(("frames/{}.png", photo), ("flow/{}.tif", lambda n: stored))))
    extra = data[0].extras["flow"]
    assert (extra.kind, extra.data.permute(1, 2, 0).tolist()) == ("flow", flow.tolist())


@pytest.mark.parametrize(
    ("path", "names", "label"),
    [
        ("chips/c{{}}/{}.tif", ["B2", "B8", "B11"], "truth/c{}.png"),
        ("tile {{}} {}.tif", ["VH", "VV"], None),
        ("{}/s{{}}.tif", ["actin", "dna", "tubulin"], "masks/s{}.png"),
        ("P/P-{{}}-{}.tif", ["t1c", "t1n", "t2f"], "P/P-{}-seg.png"),
    ],
)
def test_bands(folder, path, names, label):
    rows = [(path.format(name), lambda n, at=at: tiff(depth(n + 9 * at))) for at, name in enumerate(names)]
    data = open_dataset(folder(two(*rows, *([(label, mask)] if label else []))))
    assert (len(data), data.problems) == (2, [])
    assert data[1].image.tolist() == [depth(2 + 9 * at).tolist() for at in range(len(names))]
    assert label is None or data[1].mask.tolist() == ids(2).tolist()


def test_a_case_that_lacks_a_modality_is_left_out(folder):
    scan = nifti(np.random.default_rng(0).integers(0, 999, (5, 6, 7)).astype("i2"))
    files = {f"p{n}/{name}.nii.gz": scan for n in (1, 2, 3) for name in ("ADC", "T2W")}
    del files["p3/ADC.nii.gz"]
    data = open_dataset(folder(files))
    assert [len(sample.image) for sample in data] == [2, 2]
    assert "p3/T2W.nii.gz: Its case lacks the channel ADC" in str(*data.problems)


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("img/{}.png", "GT/{1}/{0}.png"),
        ("img/{}.png", "{1}_masks/{0}.png"),
        ("img/{}.png", "Labels/{0}-{1}.png"),
        ("img/{}.png", "masks/{1}_{0}.png"),
        ("img/{}.png", "masks/0/0000{0}_{1}.png"),
        ("x{}.png", "x{0}_{1}_mask.png"),
        ("img/{}.png", "{1}/{0}.png"),
        ("case{}/scan.png", "case{0}/labels/{1}.png"),
        ("case{}/scan.png", "case{0}/organs/{1}.png"),
        ("photos/{}.png", "parts/{0} {1}.png"),
    ],
)
def test_a_mask_for_each_class(folder, image, label):
    files = two((image, photo)) | {label.format(1, "Bark"): band(0), label.format(1, "Leaf"): band(1)}
    data = open_dataset(folder(files | {label.format(2, "Leaf"): band(2), label.format(2, "Bark"): band(3)}))
    assert (data.labels.classes, data.problems) == ({0: "background", 1: "Bark", 2: "Leaf"}, [])
    assert [sample.mask[::4, 0].tolist() for sample in data] == [[1, 2, 0, 0], [0, 0, 2, 1]]
    assert data.mask(1).tolist() == data[1].mask.tolist()


def test_a_class_inside_another_stays_visible_and_keeps_its_saved_id(folder):
    files = two(("images/{}.png", photo), ("masks/disc/{}.png", lambda n: saved(ids(9, 9, 9))))
    files |= two(("masks/cup/{}.png", lambda n: band(1)))
    data = open_dataset(folder(files))
    assert data[0].mask[::4, 0].tolist() == [2, 1, 2, 0]
    without_cup = two(("masks/vessel/{}.png", lambda n: band(3)), ("images/{}.png", photo))
    without_cup |= {name: content for name, content in files.items() if "disc" in name}
    labels = replace(data.labels.renamed({3: "vessel"}), names={"cup": 1, "disc": 2, "vessel": 3})
    assert open_dataset(folder(without_cup), labels)[0].mask[::4, 0].tolist() == [2, 2, 2, 3]


@pytest.mark.parametrize("label", ["masks/a{0}_{1}.png", "images/a{0}_mask_{1}.png", "masks/a{0}/{1}.png"])
def test_a_mask_for_each_object(folder, label):
    files = two(("images/a{}.png", photo)) | {label.format(1, at + 1): band(at) for at in range(3)}
    data = open_dataset(folder(files | {label.format(2, 1): band(3)}))
    assert data[0].boxes.tolist() == [[0, 0, 20, 4], [0, 4, 20, 8], [0, 8, 20, 12]]
    assert [sample.box_labels.tolist() for sample in data] == [[1, 1, 1], [1]]
    assert data[1].instances[0].tolist() == (ids(0, 0, 0, 1) > 0).tolist()


def test_folders_of_masks_that_never_overlap_may_be_classes(folder):
    data = open_dataset(
        folder(two(("img/{}.png", photo)) | {"gt/rust/1.png": band(0), "gt/moss/2.png": band(0)})
    )
    assert [(row.group, row.is_settled) for row in data.roles[1:]] == [
        ("gt: moss", False),
        ("gt: rust", False),
    ]
    data = data.with_labels(corrected(data, dict.fromkeys(["gt: moss", "gt: rust"], "class_mask")))
    assert [sample.classes[int(sample.mask[0, 0])] for sample in data] == ["rust", "moss"]


def test_annotators_are_not_objects(folder):
    files = two(("images/{}.png", photo), *((f"masks/{{}}_{at}.png", lambda n: band(0)) for at in (1, 2)))
    data = open_dataset(folder(files))
    assert [row.role for row in data.roles] == ["image", "mask", "unused"]
    assert data[0].boxes is None
    assert any("Check the role" in note for note in data.notes)


def test_instance_ids(folder):
    data = open_dataset(folder(two(("{}.png", photo), ("{}_lbl.png", lambda n: saved(cells(10 + 10 * n))))))
    assert [sample.object_count for sample in data] == [20, 30]
    assert data[0].boxes[8].tolist() == [3, 3, 5, 5]
    assert data[0].mask.tolist() == (cells(20) > 0).tolist()
    as_classes = data.with_labels(corrected(data, {"*_lbl": "mask"}))
    assert (as_classes[1].mask.tolist(), as_classes[1].boxes) == (cells(30).tolist(), None)
    assert data.with_labels(replace(as_classes.labels, roles={}))[1].object_count == 30


def test_labels_from_before_there_were_roles_keep_their_meaning(folder, tmp_path):
    files = two(("{}.png", photo), ("{}_lbl.png", lambda n: saved(cells(10 + 10 * n))))
    data = open_dataset(folder(files), Labels("ids", {id_: f"class {id_}" for id_ in range(31)}))
    assert data[1].mask.tolist() == cells(30).tolist()
    today = encoded(open_dataset(folder(files)).labels, tmp_path)
    assert open_dataset(folder(files | {"vizaug-labels.json": today}))[1].object_count == 30

    files = two(("{}.png", photo), ("{}_mask.png", lambda n: band(0))) | {"1_mask_1.png": band(2)}
    data = open_dataset(folder(files), Labels("binary", {0: "background", 255: "lesion"}))
    assert data[0].mask[::4, 0].tolist() == [255, 0, 255, 0]

    files = two(("high/{}.png", photo), ("low/{}.png", photo))
    data = open_dataset(folder(files), Labels("none", {0: "high", 1: "low"}, names={"high": 0, "low": 1}))
    assert [sample.label for sample in data] == [0, 0, 1, 1]


def test_as_many_numbers_in_every_mask_may_be_classes(folder):
    data = open_dataset(folder(two(("{}.png", photo), ("{}_mask.png", lambda n: saved(cells(20))))))
    assert (len(data.labels.classes), data.roles[1].is_settled) == (21, False)
    assert "instance" in data.notes[-1]


@pytest.mark.parametrize(
    "paths",
    [
        ("cat/{}.png", "dog/{}.png"),
        ("video1/{}.png", "video2/{}.png"),
        ("train/{}.png", "val/{}.png"),
        ("cat_{}.png", "dog_{}.png"),
        ("{}_left.png", "{}_right.png"),
        ("wine{}.png", "wine{}_label.png"),
        ("A/{}.png", "B/{}.png", "C/{}.png"),
        ("fast_flow/{}.png", "slow_flow/{}.png"),
        ("raw/{}.png", "fried/{}.png", "boiled/{}.png", "baked/{}.png"),
    ],
)
def test_equal_names_alone_join_nothing(folder, paths):
    data = open_dataset(folder(two(*((path, photo) for path in paths))))
    assert len(data) == 2 * len(paths)
    assert not any(sample.extras or sample.mask is not None for sample in data)


def grey(seed):
    return saved(pixels(seed)[..., 0])


@pytest.mark.parametrize(
    "classes",
    [
        {"invoice": band, "passport": photo, "receipt": photo},
        {"drawings": band, "paintings": photo},
        {"photo": photo, "xray": grey},
        {"painting": photo, "photo": photo, "sketch": band},
        {"cooked": photo, "raw": photo},
        {"left": photo, "right": photo},
        {"trainA": photo, "trainB": photo},
        dict.fromkeys(["T1", "T2", "T3"], grey),
        dict.fromkeys(["c0", "c1", "c2", "c3"], grey),
        dict.fromkeys(["green", "red", "yellow"], grey),
    ],
)
def test_class_folders_of_unrelated_pictures_stay_classes(folder, classes):
    files = {
        f"{name}/{n}.png": make(n if make is band else n + 9 * at)
        for at, (name, make) in enumerate(classes.items())
        for n in range(4)
    }
    data = open_dataset(folder(files))
    assert list(data.labels.classes.values()) == list(classes)
    assert [sample.label for sample in data] == [at for at in range(len(classes)) for _ in range(4)]


def test_band_folders_of_one_scene_are_stacked(folder):
    files = two(*((f"B{at}/{{}}.png", lambda n, at=at: saved(depth(n) // at)) for at in (1, 2, 3)))
    assert open_dataset(folder(files))[0].image.shape == (3, *SIZE)


def test_drives_vessels_come_before_its_field_of_view(folder):
    files = {}
    for split, n in [("training", 21), ("training", 22), ("test", 1), ("test", 2)]:
        files[f"{split}/images/{n}_{split}.png"] = photo(n)
        files[f"{split}/1st_manual/{n}_manual1.png"] = band(0)
        files[f"{split}/mask/{n}_{split}_mask.png"] = band(1)
    assert [int(sample.mask[0, 0]) for sample in open_dataset(folder(files))] == [255] * 4


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (("Image_{}L.png", "Image_{}L_1stHO.png", "Image_{}L_2ndHO.png"), ["mask", "unused"]),
        (("CXR/{}.png", "ManualMask/leftMask/{}.png", "ManualMask/rightMask/{}.png"), ["class_mask"] * 2),
    ],
)
def test_masks_under_unusual_names(folder, paths, expected):
    data = open_dataset(folder(two(*zip(paths, (photo, band, lambda n: band(0)), strict=True))))
    assert [row.role for row in data.roles] == ["image", *expected]


def test_a_grey_png_beside_each_jpeg_may_be_depth(folder):
    data = open_dataset(folder(two(("{}.jpg", lambda n: saved(pixels(n), "JPEG")), ("{}.png", grey))))
    assert [(row.role, row.is_settled) for row in data.roles] == [("image", True), ("values", False)]


def test_pairs_that_are_read_as_classes_get_a_note(folder):
    data = open_dataset(folder(two(("set_HR/{}.png", photo), ("set_LR/X2/{}x2.png", photo))))
    assert "If they hold pairs" in data.notes[-1]


def test_the_user_joins_what_the_files_leave_open(folder, tmp_path):
    root = folder(two(("summer/{}.png", photo), ("winter/{}.png", photo)))
    data = open_dataset(root)
    assert [(row.group, row.is_settled) for row in data.roles] == [("summer", False), ("winter", False)]
    assert json.loads(encoded(data.labels, tmp_path))["version"] == 1
    joined = data.with_labels(corrected(data, {"summer": "extra_image"}))
    assert json.loads(encoded(joined.labels, tmp_path))["version"] == 2
    for each in (joined, joined.surveyed(), open_dataset(root, tmp_path / "labels.json")):
        assert each.names == ("winter/1.png", "winter/2.png")
        assert (list(each[0].extras), each[0].label, each.problems) == (["summer"], None, [])
    assert joined.with_labels(replace(joined.labels, roles={}))[3].label == 1
    with pytest.raises(InputError, match="no sample has a picture"):
        joined.with_labels(corrected(joined, {"winter": "unused"}))
    with pytest.raises(InputError, match="must be one of"):
        corrected(data, {"winter": "cold"})


def encoded(labels, folder):
    labels.save(folder / "labels.json")
    return (folder / "labels.json").read_text()


def test_another_set_becomes_the_mask_or_an_extra(folder):
    files = two(("images/{}.png", photo), ("labels/{}.png", mask), ("masks/{}.png", lambda n: mask(7)))
    data = open_dataset(folder(files))
    assert roles(data) == {"images": "image", "labels": "mask", "masks": "unused"}
    other = data[1:].with_labels(corrected(data, {"masks": "mask"}))
    assert (len(other), other[0].mask.tolist(), roles(other)["labels"]) == (1, ids(7).tolist(), "unused")
    renamed = replace(data.labels.renamed({1: "road"}), roles={"masks": "extra_mask"})
    both = data.with_labels(renamed)
    assert (both[0].extras["masks"].data.tolist(), both.problems) == (ids(7).tolist(), [])
    assert both[0].classes[1] == "road"


def test_stored_roles_need_no_hints_and_no_classes(source):
    files = two(("images/{}.png", photo), ("p/{}.png", mask), ("q/{}.png", lambda n: mask(5)))
    chosen = {"images": "image", "p": "extra_mask", "q": "mask"}
    data = open_dataset(source(files), Labels("none", {}, roles=chosen))
    assert (roles(data), data[0].mask.tolist()) == (chosen, ids(5).tolist())


def test_an_upload_keeps_corrected_roles(zipped):
    store = DatasetStore()
    store.add_pictures([zipped(two(("rgb/{}.png", photo), ("z/{}.png", lambda n: saved(depth(n)))))])
    store.set_page_default(store.open_id, False)
    upload = store.source.upload
    upload = upload.with_corrections(corrected(upload.data, {"z": "extra_image"}))
    assert upload.corrected[0].extras["z"].kind == "image"


def test_a_pair_of_two_sizes_is_named(folder):
    def large(seed):
        return saved(pixels(seed).repeat(2, 0).repeat(2, 1))

    data = open_dataset(folder(two(("LR/{}.png", photo), ("HR/{}.png", large))))
    assert [problem.name for problem in data.problems] == ["HR/1.png", "HR/2.png"]
    assert "32 × 40" in data.problems[0].reason


def test_a_stack_among_photos_is_named(folder):
    stack = tiff(noise((20, *SIZE)), photometric="minisblack")
    data = open_dataset(folder(two(("{}.png", photo)) | {"scan.tif": stack}))
    assert "scan.tif: It is a stack" in str(*data.problems)


def test_masks_alone_are_not_taken_for_photos_without_a_word():
    data = open_dataset([MemoryFile(f"{n}.png", mask(n, 3).data) for n in (1, 2)])
    assert "look like masks" in data.notes[-1]
