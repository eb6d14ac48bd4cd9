import pytest
import torch

from vizaug.io.datasets import open_dataset
from vizaug.io.pairing import pair_names
from vizaug.io.source import MemoryFile
from vizaug.io.writing import encode_png


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}.jpg", "{}.png"),
        ("IMG_{}.JPG", "img_{}.png"),
        ("cat{}.jpg", "cat{}_mask.png"),
        ("cat{}.jpg", "cat{}.jpg.png"),
        ("cat.{}.jpg", "cat.{}-GT.png"),
        ("image_{}.ome.tif", "label_{}.tif"),
        ("{}_sat.jpg", "{}_mask.png"),
        ("ulm_{}_leftImg8bit.png", "ulm_{}_gtFine_labelIds.png"),
        ("caf\u00e9{}.jpg", "cafe\u0301{}.png"),
        ("set{}/images/a.jpg", "set{}/masks/a.png"),
        ("case{}/image.png", "case{}/mask.png"),
    ],
)
def test_naming_habits(image, mask):
    numbers = (1, 11, 2)
    images, masks = ([pattern.format(number) for number in numbers] for pattern in (image, mask))
    assert pair_names(images, masks[::-1]) == {0: 2, 1: 1, 2: 0}


def test_one_picture_and_one_mask_pair_whatever_their_names():
    ids = torch.arange(8, dtype=torch.uint8).expand(8, 8) // 4
    files = [MemoryFile("holiday.png", encode_png(ids.T * 90)), MemoryFile("export.png", encode_png(ids))]
    (sample,) = open_dataset(files, masks="export.png")
    assert sample.name == "holiday.png"
    assert torch.equal(sample.mask, ids)


def test_leftovers_are_not_forced_together():
    assert pair_names(["a.jpg", "b.jpg"], ["a.png", "c.png"]) == {0: 0}


def test_an_ambiguous_name_pairs_with_nothing():
    assert pair_names(["a.jpg"], ["a_mask.png", "a_gt.png"]) == {}


def test_the_exact_stem_wins():
    assert pair_names(["a.jpg"], ["a_mask.png", "a.png"]) == {0: 1}


def test_frames_with_other_numbers_do_not_pair():
    assert pair_names(["cat_1.jpg", "dog_1.jpg"], ["cat_2_mask.png", "dog_2_mask.png"]) == {}


def test_a_leftover_mask_of_another_case_does_not_pair():
    assert pair_names(["case1/image.png", "case2/image.png"], ["case1/mask.png", "case3/mask.png"]) == {0: 0}
