"""Data sets that are easily misread."""

import gc

import numpy as np
import pytest
from dataset_files import coco, colours, ids, mask, nifti, picture, yolo
from picture_files import saved

from vizaug import InputError, open_dataset


def test_a_folder_a_case_is_not_a_folder_a_class(folder):
    files = {
        f"case_{n}/{name}.nii.gz": nifti(np.full((4, 5, 6), n, np.uint8))
        for n in (1, 2)
        for name in ("imaging", "segmentation")
    }
    assert [(each.mask.max(), each.label) for each in open_dataset(folder(files))] == [(1, None), (2, None)]


def test_folders_that_pass_for_classes_beside_unpaired_masks_get_a_note(folder):
    files = {f"{name}/1.png": picture(1) for name in ("cat", "dog")}
    data = open_dataset(folder(files | {"label/7.png": mask(1), "label/8.png": mask(1)}))
    assert "label/7.png fit no one picture" in data.notes[-1]


@pytest.mark.parametrize("planes", [[0, 1, 2], [1, 2, 3]])
def test_three_one_hot_planes_keep_their_order(folder, planes):
    truth = ids(1, 2, planes[-1])
    one_hot = (truth[..., None] == planes).astype(np.uint8)
    data = open_dataset(folder({"images/1.png": picture(1), "masks/1.png": saved(one_hot)}))
    assert data[0].mask.tolist() == truth.tolist()


@pytest.mark.parametrize(("listed", "problems"), [("dog\ncat", ["labels/classes.txt"]), ("cat\ndog", [])])
def test_a_class_list_that_contradicts_the_yaml_file_is_reported(folder, listed, problems):
    files = {"images/1.png": picture(1), "labels/1.txt": yolo(0), "data.yaml": "names: [cat, dog]"}
    data = open_dataset(folder(files | {"labels/classes.txt": listed}))
    assert [problem.name for problem in data.problems] == problems


def test_a_picture_that_two_coco_files_list_takes_the_nearer(folder):
    files = {
        "b/1.png": picture(1),
        **{f"{at}/x.json": coco({"1.png": n}) for at, n in zip("abc", (1, 7, 2), strict=True)},
    }
    assert open_dataset(folder(files))[0].box_labels.tolist() == [7]


def test_the_purple_of_matplotlib_is_the_background(folder):
    purple, teal, yellow = (68, 1, 84), (32, 144, 140), (253, 231, 36)
    files = {"images/1.png": picture(1), "masks/1.png": colours(purple, teal, yellow, purple)}
    assert open_dataset(folder(files))[0].mask.tolist() == ids(0, 1, 2).tolist()


def test_a_refusal_leaves_the_garbage_collector_running(folder):
    with pytest.raises(InputError, match="pattern"):
        open_dataset(folder({"1.png": picture(1)}), masks="*.tif")
    assert gc.isenabled()
