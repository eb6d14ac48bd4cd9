"""The HTML report says which steps and arguments were audited, in every library."""

import functools
import html
import re

import albumentations as A
import kornia.augmentation as K
import monai.transforms as M
import pytest
from audit_samples import three_squares
from torchvision import tv_tensors
from torchvision.transforms import v2

import vizaug as va
from vizaug.auditing.arguments import describe_step
from vizaug.auditing.auditor import Audit
from vizaug.auditing.reports import as_html

pytestmark = pytest.mark.filterwarnings("ignore")


def shift(image, mask, by=7):
    return image.roll(by, -1), mask


class Shift:
    def __init__(self, by):
        self.by = by

    def __call__(self, image, mask):
        return shift(image, mask, self.by)


CASES = {
    "vizaug": (
        lambda: va.Compose([va.RandomChoice([va.RandomRotation(17)], p=0.7)], mask_fill=9),
        ["mask_fill=9", "RandomChoice(p=0.7", "RandomChoice-1/RandomRotation-1", "degrees=(-17.0, 17.0)"],
    ),
    "torchvision": (
        lambda: v2.Compose(
            [v2.Pad(3, fill={tv_tensors.Mask: 255}), v2.RandomApply([v2.CenterCrop(31)], 0.3)]
        ),
        ["Pad-1", "padding=3", "fill={Mask: 255}", "transforms=[CenterCrop(size=(31, 31))], p=0.3"],
    ),
    "albumentations": (
        lambda: A.Compose([A.Sequential([A.Rotate(17, fill_mask=9)], p=0.7)], A.BboxParams("coco")),
        ["Sequential(p=0.7)", "Sequential-1/Rotate-1", "limit=(-17.0, 17.0)", "fill_mask=9", "coco"],
    ),
    "kornia": (
        lambda: K.AugmentationSequential(K.RandomRotation(17), data_keys=["input", "mask"]),
        ["DataKey.MASK", "RandomRotation-1", "degrees=17"],
    ),
    "monai": (
        lambda: M.Compose([M.RandRotated(["image", "label"], 0.3, prob=0.7, mode=("bilinear", "nearest"))]),
        ["RandRotated-1", "range_x=(-0.3, 0.3)", "prob=0.7", "mode=('bilinear', 'nearest')"],
    ),
    "function": (lambda: shift, ["def shift(image, mask, by=7):\n    return image.roll(by, -1), mask"]),
    "partial": (lambda: functools.partial(shift, by=5), ["shift", "'by': 5"]),
    "object": (lambda: Shift(5), ["Shift(by=5)"]),
}


@pytest.mark.parametrize("name", CASES)
def test_the_report_lists_steps_and_arguments(name):
    build, wanted = CASES[name]
    listing = re.search("<dl>.*</dl>", as_html(Audit(build(), three_squares()).report()), re.DOTALL)[0]
    text = html.unescape(re.sub("<[^>]*>", "", listing))
    assert [words for words in wanted if words not in text] == []


def test_odd_arguments_neither_raise_nor_fill_the_report():
    class Refusing(Shift):
        by = property(lambda self: 1 / 0, lambda self, value: None)

    endless = Shift(None)
    endless.by = endless
    assert describe_step(Refusing(1)) == "Refusing"
    for step in (endless, Shift(list(range(10**5))), Shift("x" * 10**5)):
        assert len(describe_step(step)) < 300
    assert describe_step(eval("lambda image, mask: (image, mask)")) == "<lambda>"
