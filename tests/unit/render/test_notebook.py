"""What Jupyter gets when a run is a cell's value."""

import base64
import io

import numpy as np
import pytest
import torch
from PIL import Image
from support import make_sample, noise

import vizaug as va


def shown(run):
    bundle = run._repr_mimebundle_(include=None, exclude=None)  # as IPython calls it
    return np.array(Image.open(io.BytesIO(base64.b64decode(bundle["image/png"])))), bundle["text/plain"]


def test_a_run_shows_its_source_left_and_its_output_right():
    red = torch.tensor([255, 0, 0], dtype=torch.uint8).view(3, 1, 1).expand(3, 20, 20)
    pixels, text = shown(va.RandomInvert(p=1).run(va.Sample(red), seed=4))
    height, width = pixels.shape[:2]
    assert pixels[height // 2, [width // 4, 3 * width // 4], :3].tolist() == [[255, 0, 0], [0, 255, 255]]
    assert text.startswith("Run of RandomInvert-1 (seed 4, index 0)")


@pytest.mark.parametrize("sample", [make_sample(), va.Sample(noise(1, 8, 9, 10))], ids=["labels", "volume"])
def test_labels_and_volumes_show_too(sample):
    pixels, text = shown(va.RandomFlip().run(sample, seed=0))
    assert pixels[..., :3].std() > 20
    assert len(text) < 200
