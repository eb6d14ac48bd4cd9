"""Albumentations code runs with whatever labels the caller has."""

import itertools
import pickle
import sys
import types

import numpy as np
import pytest
import torch
from catalogue import EXAMPLES
from exported import defined

import vizaug as va
from vizaug.interop.importing import import_pipeline

IMAGE = np.random.default_rng(0).integers(256, size=(40, 60, 3), dtype=np.uint8)
LABELS = {
    "mask": (IMAGE[..., 0] > 128).astype(np.uint8),
    "bboxes": [[2, 2, 8, 8], [30, 10, 50, 30]],
    "labels": ["cat", "dog"],
    "keypoints": [[3, 3, 2], [40, 20, 1]],
}
MIXES = [names for count in range(5) for names in itertools.combinations(LABELS, count)]
# The crop keeps x from 15 to 45, and so loses the first box and the first keypoint.
PIPE = va.Compose([va.CenterCrop((40, 30)), va.RandomHorizontalFlip(1)], mask_fill=255)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("names", MIXES, ids="+".join)
def test_any_mix_of_labels_follows_the_picture(names):
    result = defined(PIPE, "albumentations")["transform"](
        image=IMAGE, **{name: LABELS[name] for name in names}
    )
    wanted = {
        "mask": LABELS["mask"][:, 44:14:-1],
        "bboxes": [[0, 10, 15, 30]],
        "keypoints": [[41, 3, 2], [4, 20, 1]],
    }
    assert set(result) == {"image", *names}
    assert np.array_equal(result["image"].permute(1, 2, 0), IMAGE[:, 44:14:-1])
    for name in wanted.keys() & names:
        np.testing.assert_allclose(result[name], wanted[name], atol=1e-4)
    if "labels" in names:  # without boxes they are the picture's own
        assert result["labels"] == (["dog"] if "bboxes" in names else ["cat", "dog"])


def test_labels_may_be_none_or_empty_and_a_wrong_name_is_refused():
    transform = defined(PIPE, "albumentations")["transform"]
    result = transform(image=IMAGE, **dict.fromkeys(LABELS))
    assert [result[name] for name in LABELS] == [None] * 4
    result = transform(image=IMAGE, bboxes=np.zeros((0, 4)), labels=[], keypoints=[])
    assert [len(result[name]) for name in ("bboxes", "labels", "keypoints")] == [0] * 3
    with pytest.raises(ValueError, match="boxes is not in available keys"):
        transform(image=IMAGE, boxes=LABELS["bboxes"])


@pytest.mark.filterwarnings("error::UserWarning")
def test_labels_of_any_type_may_follow_each_other():
    transform, boxes = (
        defined(va.CenterCrop(8), "albumentations")["transform"],
        [[0, 0, 1, 1], [0, 0, 20, 20]],
    )
    image = np.zeros((20, 20, 3), np.uint8)
    assert "labels" not in transform(image=image, bboxes=boxes)
    for labels in (["cat", "dog"], [3, 4], np.array([3, 4])):
        kept = transform(image=image, bboxes=boxes, labels=labels)["labels"]
        assert (type(kept), list(kept)) == (type(labels), [labels[1]])


def test_every_step_runs_without_labels_and_with_all():
    image = np.tile(IMAGE, (6, 4, 1))
    labels = LABELS | {"mask": np.tile(LABELS["mask"], (6, 4))}
    for case in EXAMPLES:
        step = case.step(1) if case.takes_p else case.step()
        transform = defined(step, "albumentations")["transform"]
        assert set(transform(image=image, **labels)) == {"image", *labels}, case
        if not isinstance(step, va.RandomClassCrop):  # which needs a mask in vizaug too
            assert set(transform(image=image)) == {"image"}, case


def test_it_can_be_sent_to_a_worker(monkeypatch):
    module = types.ModuleType("my_transform")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(PIPE.to_code("albumentations"), vars(module))
    assert pickle.loads(pickle.dumps(module.transform))(image=IMAGE)["image"].shape == (3, 40, 30)


def test_a_limit_on_the_aspect_ratio_goes_there_and_back():
    step = va.SanitizeBoundingBoxes(max_aspect_ratio=4)
    boxes = [[0, 0, 50, 10], [0, 0, 38, 10], [0, 0, 5, 30], [0, 0, 10, 38]]
    transform = defined(step, "albumentations")["transform"]
    sample = va.Sample(torch.from_numpy(IMAGE).permute(2, 0, 1), boxes=boxes, box_labels=[0, 1, 2, 3])
    assert transform(image=IMAGE, bboxes=boxes, labels=[0, 1, 2, 3])["labels"] == [1, 3]
    assert import_pipeline(transform).pipeline(sample).box_labels.tolist() == [1, 3]
