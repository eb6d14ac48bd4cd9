"""What each recipe starts from. Every library gets the same arrays."""

import functools
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image

PHOTO = Path(__file__).parents[1] / "sample_data" / "astronaut.png"


@dataclass(frozen=True)
class Inputs:
    """`image` is (H, W, C), a (C, D, H, W) volume, or a file."""

    image: np.ndarray | str
    mask: np.ndarray | None = None
    boxes: np.ndarray | None = None
    box_labels: np.ndarray | None = None


def for_recipe(name: str) -> Inputs:
    rng = np.random.default_rng(0)
    match name:
        case "segment":
            return Inputs(photo(1024, 2048), rng.integers(0, 19, (1024, 2048), np.uint8))
        case "detect":
            corners = rng.random((20, 2), np.float32) * 350
            return Inputs(photo(480, 640), None, np.hstack([corners, corners + 100]), np.arange(20))
        case "medical":
            return Inputs(_bands(512, [1]), rng.integers(0, 4, (512, 512), np.uint8))
        case "cifar":
            return Inputs(photo(32, 32))
        case "bands":
            return Inputs(_bands(256, [0, 1, 2, 0]))
        case "jpeg":
            path = f"{_scratch().name}/photo.jpg"
            Image.fromarray(photo(375, 500)).save(path, quality=96, subsampling="4:4:4")  # as in ImageNet
            return Inputs(path)
        case "affine_3d" | "elastic_3d":
            size = (160, 192, 160)
            return Inputs(rng.random((1, *size), np.float32), rng.integers(0, 4, size, np.uint8))
        case _:
            return Inputs(photo(375, 500))


def photo(height: int, width: int) -> np.ndarray:
    return np.array(Image.open(PHOTO).convert("RGB").resize((width, height)))


def as_tensor(array: np.ndarray) -> torch.Tensor:
    """A channels-first view."""
    return torch.from_numpy(array).permute(2, 0, 1) if array.ndim == 3 else torch.from_numpy(array)


def _bands(side: int, channels: list[int]) -> np.ndarray:
    return np.ascontiguousarray(photo(side, side)[..., channels] / 255, np.float32)


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """Lasts as long as the process."""
    return tempfile.TemporaryDirectory()
