"""Run-length objects from a COCO file to the screen and back to a file."""

import json

import numpy as np
import pycocotools.mask
import pytest
import torch
from PIL import Image

import vizaug as va
from vizaug.cli.apply.object_encoding import to_coco_annotations
from vizaug.io.downscale import downscale_sample
from vizaug.io.loading import LoadResult
from vizaug.render.annotations import annotation_shapes, mask_edges
from vizaug.views.cache import count_bytes

SIZE = (150, 200)


def encode(mask):
    runs = pycocotools.mask.encode(np.asfortranarray(mask, np.uint8))
    return {"size": runs["size"], "counts": runs["counts"].decode()}


def load(folder, masks):
    Image.new("RGB", SIZE[::-1]).save(folder / "a.png")
    document = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 1, "name": "cell"}],
        "annotations": [{"image_id": 1, "category_id": 1, "segmentation": encode(mask)} for mask in masks],
    }
    (folder / "coco.json").write_text(json.dumps(document))
    return va.load(folder / "a.png", labels=folder / "coco.json")


@pytest.fixture
def masks():
    rng = np.random.default_rng(0)
    masks = np.zeros((60, *SIZE), bool)
    for mask in masks[3:]:
        top, left = rng.integers(0, SIZE)
        window = mask[top : top + 9, left : left + 12]
        window[:] = rng.random(window.shape) < 0.8
    masks[0, :, 7:10] = masks[1, 0, 0] = masks[2, -2:, -2:] = True  # runs that wrap, start and end the image
    return masks


@pytest.mark.parametrize("step", [va.RandomHorizontalFlip(p=0), va.Pad((330, 380), border="symmetric")])
def test_they_are_written_and_drawn_as_full_size_masks_are(tmp_path, masks, step):
    output = step(load(tmp_path, masks))
    expected = step(torch.from_numpy(masks).byte()).bool().numpy()
    rows = to_coco_annotations(output, {1: 1})
    assert [(row["segmentation"], row["area"]) for row in rows] == [(encode(m), m.sum()) for m in expected]
    drawn = [shape.points.reshape(-1, 4) for shape in annotation_shapes(output) if shape.kind == "segments"]
    assert [sorted(lines.tolist()) for lines in drawn] == [sorted(mask_edges(m).tolist()) for m in expected]


def test_they_shrink_with_the_picture(tmp_path, masks):
    small = downscale_sample(LoadResult(load(tmp_path, masks), None, ()), 50 * 67).sample
    rows, columns = (
        ((np.arange(n) + 0.5) * old / n).astype(int) for old, n in zip(SIZE, small.size, strict=True)
    )
    assert np.array_equal(np.stack(small.instances), masks[:, rows][:, :, columns])


def test_memory_and_its_limit_count_only_their_boxes(tmp_path, masks, monkeypatch):
    monkeypatch.setenv("VIZAUG_MAX_ARRAY_GIB", str(masks.size / 4 / 2**30))
    assert count_bytes(load(tmp_path, masks).instances, {}) < masks[0].size
    with pytest.raises(va.InputError, match="objects' own masks is too large"):
        load(tmp_path, ~masks)
