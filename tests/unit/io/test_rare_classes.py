"""Classes that lie outside the files which opening reads."""

import pickle

import numpy as np
import pytest
import torch
from dataset_files import colours, ids, labelme, mask, nifti, picture, voc, yolo
from picture_files import noise, saved
from PIL import Image
from torch.utils.data import DataLoader

import vizaug as va
from vizaug.io.datasets import label_inference, rare_classes
from vizaug.io.masks.conventions import voc_colour

RED, GREEN, BLUE, PINK = (250, 0, 0), (0, 200, 0), (0, 0, 200), (250, 99, 170)
VOC = [tuple(voc_colour(id_).to_bytes(3)) for id_ in range(256)]


@pytest.fixture(autouse=True)
def small_spread(monkeypatch):
    """Of five entries, opening reads the first and the last."""
    monkeypatch.setattr(label_inference, "_MAX_ENTRIES", 2)
    monkeypatch.setattr(label_inference, "_MAX_ANNOTATION_FILES", 2)


@pytest.fixture
def surveys(monkeypatch, tmp_path):
    """Counts them in a file, so that those in forked workers count too."""
    log, extended = tmp_path / "surveys", rare_classes.extend_scheme
    log.touch()

    def logged(*arguments):
        with log.open("a") as stream:
            stream.write("x")
        return extended(*arguments)

    monkeypatch.setattr(rare_classes, "extend_scheme", logged)
    return lambda: len(log.read_text())


def with_masks(common, *rare):
    masks = [common, *rare, *[common] * (4 - len(rare))]
    return {f"images/{n}.png": picture(n) for n in range(5)} | {f"masks/{n}.png": masks[n] for n in range(5)}


def paletted(palette, *indices):
    image = Image.fromarray(ids(*indices))
    image.putpalette([band for colour in palette for band in colour])
    return saved(image)


def one_hot_each(samples):
    return [va.OneHot()(sample) for sample in samples]


def test_an_unseen_id_needs_no_survey_until_planes_do(folder, surveys):
    data = va.open_dataset(folder(with_masks(mask(1, 3), mask(90), mask(2))))
    geometry = va.Compose([va.RandomRotation(30), va.Pad(2), va.RandomHorizontalFlip()], mask_fill=255)
    samples = [pickle.loads(pickle.dumps(geometry(sample, seed=0))) for sample in data.labeled()]
    assert data[1].mask.tolist() == data.mask(1).tolist() == ids(90).tolist()
    assert (data[1].classes[90], data.notes[0][:8], data.problems, surveys()) == (
        "class 90",
        "Grey ids",
        [],
        0,
    )
    assert {sample.planes for sample in one_hot_each([*samples, *data])} == {(0, 1, 2, 3, 90)}
    assert va.one_hot(data[0].mask, data[0].classes).shape == (5, 16, 20)
    assert max(data[0].classes) == max(data.labels.classes) == 90
    assert surveys() == 1


CASES = {
    "colours": (colours(RED), [colours(GREEN), colours(BLUE), colours(GREEN)], [3, 2, 3], [0, 1, 2, 3]),
    "voc colours": (colours(VOC[1], VOC[2]), [colours(VOC[15]), colours(VOC[255])], [15, 255], [0, 1, 2, 15]),
    "a colour among greys": (colours((255,) * 3), [colours(RED)], [1], [0, 1, 255]),
    "voc palette": (paletted(VOC, 1), [paletted(VOC, 90), paletted(VOC, 255)], [90, 255], [0, 1, 90]),
    "optimised palettes": (
        paletted([(0, 0, 0), RED], 1),
        [
            paletted([(0, 0, 0), RED, GREEN], 2),
            paletted([(0, 0, 0), RED, BLUE], 2),
            paletted([(0, 0, 0), PINK], 1),
        ],
        [2, 3, 4],
        [0, 1, 2, 3, 4],
    ),
    "void": (mask(1), [mask(255), mask(2)], [255, 2], [0, 1, 2]),
    "empty masks": (mask(0), [mask(255)], [255], [0, 255]),
    "wide ids": (mask(1), [saved(ids(300, dtype=np.uint16))], [300], [0, 1, 300]),
    "jpeg": (
        colours(RED),
        [saved(np.array(np.dstack([ids(*[b] * 2) for b in GREEN])), "JPEG", quality=q) for q in (90, 95)],
        [2, 2],
        [0, 1, 2],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_unseen_classes_get_the_same_ids_in_any_order(folder, tmp_path, case):
    common, rare, expected, planes = CASES[case]
    root = folder(with_masks(common, *rare))
    forwards, backwards = list(va.open_dataset(root)), list(va.open_dataset(root)[::-1])[::-1]
    va.open_dataset(root).labels.save(tmp_path / "labels.json")
    declared = list(va.open_dataset(root, tmp_path / "labels.json"))
    for samples in (forwards, backwards, declared):
        assert [int(sample.mask[0, 0]) for sample in samples[1 : 1 + len(rare)]] == expected
        assert samples[0].mask.tolist() == forwards[0].mask.tolist()
        assert [list(sample.planes) for sample in one_hot_each(samples)] == [planes] * 5


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("start", "workers", "epochs"), [("fork", 2, 2), ("spawn", 1, 1)])
@pytest.mark.slow
def test_workers_agree_and_share_one_survey(folder, surveys, start, workers, epochs):
    data = va.open_dataset(folder(with_masks(colours(RED), colours(GREEN), colours(BLUE))))
    loader = DataLoader(data, num_workers=workers, collate_fn=list, multiprocessing_context=start)
    for _ in range(epochs):
        samples = [sample for (sample,) in loader]
        assert [int(sample.mask[0, 0]) for sample in samples] == [1, 3, 2, 1, 1]
        assert {sample.planes for sample in one_hot_each(samples)} == {(0, 1, 2, 3)}
    assert surveys() == (start == "fork")  # a spawned worker's is not counted


def test_a_pickled_sample_does_not_carry_the_list_of_files(folder, monkeypatch):
    monkeypatch.chdir(folder(with_masks(mask(1), mask(7))))
    pickled = pickle.dumps(va.open_dataset(".")[0])
    monkeypatch.chdir("images")
    assert b"masks/1.png" not in pickled
    assert list(pickle.loads(pickled).classes) == [0, 1, 7]


def test_the_app_waits_only_for_planes_even_after_a_correction(folder, surveys):
    data = va.open_dataset(folder(with_masks(mask(1), mask(7), mask(9))))._for_preview(10**6)
    data = data.with_labels(data.labels.renamed({1: "road"}))
    assert (dict(data[1].classes), surveys()) == ({0: "background", 1: "road", 7: "class 7"}, 0)
    assert va.OneHot()(data[0]).planes == (0, 1, 7, 9)
    assert len(va.one_hot(data[0].mask, data[0].classes)) == 4


def test_the_app_s_labels_file_lists_the_classes_that_it_has_not_shown(folder):
    root = folder(with_masks(mask(1), mask(7), mask(9)))
    shown = va.open_dataset(root)._for_preview(10**6)
    labels = shown.with_labels(shown.labels.renamed({1: "road"}))._all_labels()
    assert labels.classes == {0: "background", 1: "road", 7: "class 7", 9: "class 9"}
    assert int(va.open_dataset(root, labels=labels)[2].mask[0, 0]) == 9


def test_a_correction_keeps_an_unseen_id_apart_from_the_class_that_took_its_number(folder):
    data = va.open_dataset(folder(with_masks(mask(1), mask(7))))._for_preview(10**6)
    data = data.with_labels(data.labels.remapped({1: 7}))
    assert [int(sample.mask[0, 0]) for sample in data[:2]] == [7, 8]


def test_an_unseen_id_in_a_volume(folder):
    files = {f"images/{n}.nii.gz": nifti(noise((3, 4, 5))) for n in range(3)}
    files |= {f"labels/{n}.nii.gz": nifti(np.full((3, 4, 5), id_, "u1")) for n, id_ in enumerate([1, 4, 0])}
    assert [sample.planes for sample in one_hot_each(va.open_dataset(folder(files)))] == [(0, 1, 4)] * 3


@pytest.mark.parametrize(
    ("suffix", "labels", "expected"),
    [
        ("json", [labelme(name) for name in "mzamm"], [1, 3, 2, 1, 1]),
        ("xml", [voc(name) for name in "mzamm"], [1, 3, 2, 1, 1]),
        ("txt", [yolo(number) for number in (0, 4, 2, 0, 0)], [1, 5, 3, 1, 1]),
    ],
)
def test_unseen_classes_in_annotation_files(folder, suffix, labels, expected):
    files = {f"{n}.png": picture(n) for n in range(5)} | {f"{n}.{suffix}": labels[n] for n in range(5)}
    samples = list(va.open_dataset(folder(files)))
    assert torch.cat([sample.box_labels for sample in samples]).tolist() == expected
    assert [list(sample.classes) for sample in samples] == [list(range(max(expected) + 1))] * 5


def test_a_declared_list_still_refuses_what_it_lacks(folder):
    data = va.open_dataset(folder(with_masks(mask(1), mask(7)) | {"classes.txt": "background\nroad"}))
    with pytest.raises(va.InputError, match=r"masks/1.png: It holds ids \(7\)"):
        data[1]


@pytest.mark.parametrize("bad", [saved(noise((16, 20, 3))), saved(noise((16, 20))), b"cut short"])
def test_a_file_that_is_no_mask_adds_no_classes(folder, bad):
    data = va.open_dataset(folder(with_masks(mask(1), bad, mask(7))))
    with pytest.raises(va.InputError, match=r"masks/1\.png"):
        data[1]
    assert list(data[0].classes) == [0, 1, 7]
