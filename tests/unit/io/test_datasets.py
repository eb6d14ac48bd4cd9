"""A Dataset as a sequence, and what it does with bad files."""

import contextlib
import pickle
import zipfile

import numpy as np
import pytest
import torch
from dataset_files import coco, ids, labelme, mask, nifti, pairs, picture, voc, yolo
from picture_files import exif, gradient, noise, saved
from torch.utils.data import DataLoader

from vizaug import InputError, open_dataset
from vizaug.io.datasets import Labels, label_inference
from vizaug.io.source import MemoryFile

FILES = pairs("images/{}.png", "masks/{}.png")


@pytest.fixture
def small_spread(monkeypatch):
    """Of three entries, opening reads the first and the last."""
    monkeypatch.setattr(label_inference, "_MAX_ENTRIES", 2)
    monkeypatch.setattr(label_inference, "_MAX_ANNOTATION_FILES", 2)


def test_it_is_a_sequence(source):
    data = pickle.loads(pickle.dumps(open_dataset(source(FILES))))
    assert (
        data.names
        == tuple(sample.name for sample in data)
        == ("images/1.png", "images/2.png", "images/3.png")
    )
    assert data[::-2].names == (data[-1].name, data[np.int64(0)].name)
    assert data.mask(1).tolist() == data._raw_mask(1).values.tolist() == ids(2).tolist()
    with pytest.raises(IndexError):
        data[3]
    with pytest.raises(InputError, match="no splits"):
        data.split("train")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.slow
def test_workers_share_a_zip(folder, zipped, start):
    files = {f"{n:02}.png": saved(noise((64, 64, 3), seed=n)) for n in range(40)}
    files["all.json"] = coco({})
    data = open_dataset(folder({"a.zip": zipped(files)}) / "a.zip")
    workers = 2 if start == "fork" else 1
    loader = DataLoader(data, 4, num_workers=workers, collate_fn=list, multiprocessing_context=start)
    images = [sample.image.permute(1, 2, 0) for batch in loader for sample in batch]
    assert np.array_equal(torch.stack(images), [noise((64, 64, 3), seed=n) for n in range(40)])


def test_a_relative_path_outlives_the_working_folder(folder, monkeypatch):
    monkeypatch.chdir(folder(FILES))
    data = open_dataset(["images/1.png", "masks/1.png"])
    monkeypatch.chdir("images")
    assert data[0].mask[0, 0] == 1


def test_bad_files_are_listed_and_the_rest_open(source):
    files = pairs("images/{}.png", "masks/{}.png", range(1, 6))
    files |= {"images/2.png": picture(2).data[:50], "masks/3.png": b"", "masks/4.png": saved(ids(1).T)}
    data = open_dataset(source(files | {"scan.dcm": b"x"}))
    assert [sample.name for sample in data] == ["images/1.png", "images/5.png"]
    reasons = dict(data.problems)
    assert list(reasons) == ["images/2.png", "masks/3.png", "masks/4.png", "scan.dcm"]
    assert "20 × 16" in reasons["masks/4.png"]
    assert "16 × 20" in reasons["masks/4.png"]


def test_a_photograph_among_the_masks_spoils_nothing(folder):
    data = open_dataset(folder(FILES | {"masks/2.png": saved(noise((16, 20, 3)))}))
    assert list(data.labels.classes) == [0, 1, 3]
    assert [problem.name for problem in data.problems] == ["masks/2.png"]


def test_a_broken_label_file_never_passes_for_no_objects(folder):
    data = open_dataset(
        folder({"a.png": picture(1), "a.txt": yolo(0), "b.png": picture(2), "b.txt": "0 .5 x"})
    )
    assert data.names == ("a.png",)
    assert [problem.name for problem in data.problems] == ["b.txt"]


@pytest.mark.parametrize("text", [coco({"a.png": 1})[:40], coco({"a.png": 1})[:-9]])
def test_a_broken_coco_file_is_reported(folder, text):
    data = open_dataset(folder({"a.png": picture(1), "b.png": picture(1), "all.json": text}))
    assert [problem.name for problem in data.problems] == ["all.json"]


@pytest.mark.parametrize(
    ("files", "message"),
    [({"a.md": "x"}, "no picture or volume"), ({"a.png": b""}, "a.png: The file is empty")],
)
def test_nothing_to_open(source, files, message):
    with pytest.raises(InputError, match=message):
        open_dataset(source(files))


@pytest.mark.parametrize("wrong", ["", "no/such/folder", [], None, 3, b"x", [None, 1], "a\0b"])
def test_wrong_arguments(wrong):
    with pytest.raises(InputError):
        open_dataset(wrong)


@pytest.mark.usefixtures("small_spread")
def test_an_id_that_given_labels_lack_is_reported(folder):
    data = open_dataset(folder(FILES))
    strict = data.with_labels(Labels("ids", {0: "sky", 1: "cat", 3: "dog"}))
    with pytest.raises(InputError, match=r"masks/2.png: It holds ids \(2\)"):
        strict[1]
    assert [problem.name for problem in strict.problems] == ["masks/2.png"]
    steps = []
    full = data.surveyed(lambda done, total: steps.append(done / total))
    assert (list(full.labels.classes), full.problems, len(full)) == ([0, 1, 2, 3], [], 3)
    assert steps == sorted(steps)
    assert steps[-1] == 1
    assert strict.surveyed().names == ("images/1.png", "images/3.png")


@pytest.mark.usefixtures("small_spread")
def test_a_name_that_the_class_list_lacks_is_reported(folder):
    files = {f"{n}.png": picture(n) for n in range(3)} | {"classes.txt": "a"}
    data = open_dataset(folder(files | {f"{n}.json": labelme(name) for n, name in enumerate("aba")}))
    with pytest.raises(InputError, match=r"1\.json: It uses the class 'b'"):
        data[1]


@pytest.mark.usefixtures("small_spread")
def test_the_value_range_is_inferred_once(folder):
    files = {f"{n}.png": saved(ids(top, dtype=np.uint16)) for n, top in enumerate([200, 60000, 3000])}
    data = open_dataset(folder(files))
    assert data[0].value_range == data[2].value_range == (0, 4095)
    with pytest.warns(UserWarning, match="1.png: Its values run from 0 to 60000"):
        assert data[1].image.numpy().max() == 60000
    assert data.surveyed()[0].value_range == (0, 65535)


def test_a_shifted_mask_is_among_the_problems(folder):
    volume = np.ones((3, 4, 5), "u1")
    data = open_dataset(
        folder({"a.nii.gz": nifti(volume), "a_seg.nii.gz": nifti(volume, np.diag([-1, 1, 1, 1]))})
    )
    assert "a_seg.nii.gz: Its affine differs" in str(*data.problems)
    assert "a_seg.nii.gz: Its affine differs" in str(*data.explained(0).warnings)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG"])
def test_thumbnails_are_small_and_upright(file_format):
    data = open_dataset(saved(gradient(240, 320), file_format, "a.jpg", exif=exif(6)))
    small = data._thumbnail(0, 32)
    assert small.size == (32, 24)
    assert (small.image.int() - data[0].image[:, 5::10, 5::10]).abs().max() < 10


def test_links(folder):
    elsewhere, root = folder(FILES), folder({})
    for name, target in {"images": elsewhere / "images", "masks": elsewhere / "masks", "up": ".."}.items():
        (root / name).symlink_to(target)
    (elsewhere / "images/back").symlink_to(root)
    (root / "gone.png").symlink_to("nothing.png")
    (root / "self.png").symlink_to("self.png")
    data = open_dataset(root)
    assert [int(sample.mask[0, 0]) for sample in data] == [1, 2, 3]
    assert [problem.name for problem in data.problems] == ["gone.png", "images/back", "self.png", "up"]


def test_no_path_leads_out_of_an_upload(folder, zipped, monkeypatch):
    outside = folder({"private/a.png": picture(9), "private/list.txt": "b.png"})
    monkeypatch.chdir(outside)
    files = {"b.png": picture(1), "../c.png": picture(2)}
    files["all.json"] = coco({f"{outside}/private/a.png": 1, "private/a.png": 1, "b.png": 2})
    files["data.yaml"] = f"path: {outside}\ntrain: private\nval: {outside}/private/list.txt\nnames: [x]"
    data = open_dataset(zipped(files))
    assert (data.names, data.splits) == (("b.png",), {})
    assert len(data.problems) == 3
    assert sorted(path.name for path in outside.rglob("*")) == ["a.png", "list.txt", "private"]


def test_a_zip_of_pictures_and_a_zip_of_masks(zipped):
    images = zipped({f"{n}.png": picture(n) for n in (1, 2)}, "images.zip")
    masks = zipped({f"{n}.png": mask(n) for n in (1, 2)}, "masks.zip", prefix="masks/")
    data = open_dataset([masks, images, MemoryFile("cut.zip", images.data[:99])])
    assert [int(sample.mask[0, 0]) for sample in data] == [1, 2]
    assert "cut.zip: The zip file is damaged" in str(*data.problems)


def test_two_uploads_of_one_name_are_reported():
    data = open_dataset([MemoryFile("a.png", picture(1).data), MemoryFile("a.png", mask(1).data)])
    assert "Two files have this name" in str(*data.problems)


def test_names_from_windows_and_macos(zipped):
    upload = zipped({"images\\cafXX.png": picture(1), "masks\\cafXX.png": mask(1)})
    data = open_dataset(MemoryFile("a.zip", upload.data.replace(b"cafXX", "café".encode())))
    assert (data.names, int(data[0].mask[0, 0])) == (("images/café.png",), 1)


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("VIZAUG_MAX_ZIP_ENTRIES", "5"),
        ("VIZAUG_MAX_UPLOAD_MB", "0.0001"),
        ("VIZAUG_MAX_ARRAY_GIB", "0.00000001"),
    ],
)
def test_zip_limits(zipped, monkeypatch, variable, value):
    upload = zipped(FILES)
    monkeypatch.setenv(variable, value)
    monkeypatch.setattr(zipfile.ZipFile, "open", None)  # the refusal comes before anything is unpacked
    with pytest.raises(InputError, match=variable):
        open_dataset(upload)


EVERY_KIND = {
    "masks": FILES | {"class_dict.csv": "name,r,g,b\na,1,1,1\nb,2,2,2\n", "train.txt": "1\n"},
    "cvat": FILES | {"labelmap.txt": "# label\na:0,0,0::\nb:1,2,3::\n"},
    "nnunet": pairs("imagesTr/{}_0000.png", "labelsTr/{}.png")
    | {"dataset.json": '{"labels":{"a":0,"b":[1]}}'},
    "coco": {"a.png": picture(1), "b.png": picture(1), "x.json": coco({"a.png": 1, "b.png": 7})},
    "yolo": {"a/a.png": picture(1), "a/a.txt": yolo(1), "data.yaml": "train: ../a\nnames: [x, y]"},
    "voc": FILES | {"Annotations/1.xml": voc("b"), "classes.txt": "a\nb\nc\nd"},
}


def read_all(source):
    """Counts the samples that can be read. The others must raise InputError."""
    count = 0
    with contextlib.suppress(InputError):
        data = open_dataset(source)
        for index in range(len(data)):
            with contextlib.suppress(InputError):
                sample = data[index]
                assert sample.mask is None or set(sample.mask.unique().tolist()) <= {
                    *sample.classes,
                    sample.ignore,
                }
                count += 1
    return count


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", EVERY_KIND)
@pytest.mark.slow
def test_fuzz(zipped, kind):
    files = EVERY_KIND[kind]
    texts = [name for name, content in files.items() if isinstance(content, str)]
    read = 0
    for seed in range(60):
        generator = np.random.default_rng(seed)
        name = texts[seed % len(texts)]
        text = list(files[name])
        for at in generator.integers(len(text), size=2):
            text[at] = generator.choice(["", "-", "0", "999", ",", ":", '"', "\n", "[", "/", "\0", "²"])
        read += read_all(zipped(files | {name: "".join(text)}))
        data = np.frombuffer(zipped(files).data, np.uint8).copy()
        data[generator.integers(len(data), size=2)] = generator.integers(256)
        read += read_all(MemoryFile("a.zip", data.tobytes()))
    assert read


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_fuzz_of_names(zipped):
    folders = [
        "",
        "images/",
        "masks/",
        "train/",
        "labels/",
        "imagesTr/",
        "labelsTr/",
        "cat/",
        "gtFine/",
        "é /",
    ]
    stems = ["1", "2", "1_mask", "a_0000", "a_0001", "a", "mask", "", "classes", "1_gtFine_labelIds", "train"]
    contents = {".png": mask(1), ".jpg": picture(1), ".txt": yolo(0), ".json": labelme("a"), ".xml": voc("a")}
    read = 0
    for seed in range(150):
        pick = np.random.default_rng(seed).choice
        endings = pick([*contents, ".png", ".png"], 6)
        read += read_all(
            zipped({f"{pick(folders)}{pick(folders)}{pick(stems)}{end}": contents[end] for end in endings})
        )
    assert read
