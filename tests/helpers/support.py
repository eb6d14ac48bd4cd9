"""Builders and comparisons that the tests share."""

from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import vizaug as va

ROOT = Path(__file__).resolve().parents[2]
PICTURE = (60, 76)
VOLUME = (5, *PICTURE)
# With gaps, so that a blend of two ids is never an id.
CLASSES = {0: "background", 7: "cat", 50: "dog", 200: "bird"}

needs_cuda = pytest.mark.cuda


def require_recent_torchvision() -> None:
    """Skips the calling test under the old torchvision that goes with the oldest supported torch."""
    pytest.importorskip("torchvision", minversion="0.26")


def use_torch_backend(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("vizaug.backends.select._cpu_backend", lambda: None)


def work_as_a_gpu(monkeypatch: pytest.MonkeyPatch) -> None:
    """Makes the CPU resample a batch together, from tables that are packed into one block."""
    use_torch_backend(monkeypatch)
    monkeypatch.setattr("vizaug.pipeline.state.batches_resampling", lambda device: True)
    monkeypatch.setattr("vizaug.core.transfer.packs_transfers", lambda device: True)


def rng(seed: int) -> torch.Generator:
    return torch.Generator().manual_seed(seed)


def noise(*shape: int, dtype: torch.dtype = torch.float32, seed: int = 0) -> Tensor:
    """Uniform noise over the dtype's default range."""
    return in_dtype(torch.rand(shape, generator=rng(seed), dtype=torch.float64), dtype)


def in_dtype(unit: Tensor, dtype: torch.dtype) -> Tensor:
    """Values from 0 to 1, stretched over the dtype's default range."""
    if dtype.is_floating_point:
        return unit.to(dtype)
    limits = torch.iinfo(dtype)
    return (unit.double() * (limits.max - limits.min) + limits.min).round().to(dtype)


def full_range(dtype: torch.dtype) -> tuple[int, int] | None:
    """The `value_range` of what `noise` and `in_dtype` give, where it must be said."""
    return (
        None
        if dtype.is_floating_point or dtype == torch.uint8
        else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    )


def in_full_range(step: va.Transform, image: Tensor) -> Tensor:
    """The step's result for an image that uses all of its dtype's range."""
    return step(va.Sample(image, value_range=full_range(image.dtype)), seed=0).image


def counting(*shape: int, dtype: torch.dtype = torch.int64) -> Tensor:
    """1, 2, 3 ... so that every pixel tells where it was, and none looks like padding."""
    return torch.arange(1, torch.Size(shape).numel() + 1).view(shape).to(dtype)


def centres(size: tuple[int, ...]) -> Tensor:
    """(*size, rank) pixel centres, as (x, y) or (x, y, z)."""
    grids = torch.meshgrid(*(torch.arange(side) + 0.5 for side in size), indexing="ij")
    return torch.stack(grids[::-1], dim=-1)


def ramps(size: tuple[int, ...] = PICTURE) -> Tensor:
    """Three float channels that rise along x, along y and along both, within 0.1 to 0.9."""
    x, y = (centres(size)[..., axis] / size[-1 - axis] for axis in range(2))
    return 0.1 + 0.8 * torch.stack([x, y, (x + y) / 2])


def blocks(size: tuple[int, ...] = PICTURE, seed: int = 0) -> Tensor:
    """A uint8 mask of large blocks of the ids in CLASSES."""
    picks = torch.randint(len(CLASSES), (1, 1, *(min(side, 4) for side in size)), generator=rng(seed))
    ids = torch.tensor(list(CLASSES))[picks].float()
    return F.interpolate(ids, size)[0, 0].to(torch.uint8)


def make_sample(
    size: tuple[int, ...] = PICTURE,
    *,
    channels: int = 3,
    dtype: torch.dtype = torch.float32,
    objects: bool = True,
    seed: int = 0,
) -> va.Sample:
    """A noisy picture or volume with every kind of label."""
    rank, fields = len(size), {}
    if objects:
        extent = torch.tensor(size[::-1])
        low = (0.15 + 0.35 * noise(3, rank, seed=seed + 1)) * extent
        boxes = torch.cat([low, low + 0.3 * extent], dim=1)
        points = noise(3, 4, rank, seed=seed + 2) * extent
        triangle = boxes[1, [0, 1, 2, 1, 0, 3]].view(3, 2)
        fields = {
            "boxes": boxes,
            "box_labels": torch.tensor([7, 50, 200]),
            "keypoints": F.pad(points, (0, 1), value=1.0),
            "instances": [blocks(size, seed) == 7, [triangle] if rank == 2 else None, None],
        }
    return va.Sample(
        noise(channels, *size, dtype=dtype, seed=seed),
        blocks(size, seed),
        classes=CLASSES,
        value_range=full_range(dtype),
        label=7,
        name=f"sample-{seed}.png",
        affine=torch.diag(torch.tensor([3.0, 0.5, 0.7, 1.0])) if rank == 3 else None,
        **fields,
    )


def tensors_of(sample: va.Sample) -> list[Tensor]:
    fields = [tuple(each) if isinstance(each, tuple) else each for each in vars(sample).values()]
    return [leaf for leaf in tree_leaves(fields) if isinstance(leaf, Tensor)]


def assert_same(first: va.Sample, second: va.Sample) -> None:
    """Every field is equal, to the bit."""
    assert_alike(first, second, levels=0, mask_share=0, pixels=0)


def assert_alike(
    first: va.Sample,
    second: va.Sample,
    *,
    levels: float,
    mask_share: float,
    pixels: float = 1e-3,
    jumps: float = 0,
) -> None:
    """Images agree within `levels` of 255, masks but for `mask_share`, and coordinates within `pixels`.

    The share `jumps` of the images' values may differ by more.
    """
    for field in ("classes", "ignore", "name", "planes", "object_count"):
        assert getattr(first, field) == getattr(second, field), field
    assert (first.image.dtype, first.image.shape) == (second.image.dtype, second.image.shape)
    black, white = (torch.as_tensor(level).double() for level in first.value_range)
    tolerance = levels * float((white - black).abs().max()) / 255
    if levels and not first.image.is_floating_point():
        tolerance = max(tolerance, 1)
    images = first.image.double(), second.image.double()
    if not (~((images[0] - images[1]).abs() <= tolerance)).double().mean() <= jumps:
        torch.testing.assert_close(*images, rtol=0, atol=tolerance)
    _assert_within(first.value_range, second.value_range, tolerance)
    for field in ("boxes", "oriented_boxes", "box_labels", "keypoints", "affine", "label"):
        _assert_within(getattr(first, field), getattr(second, field), pixels)
    outlines = zip(first.instances or (), second.instances or (), strict=True)
    for mine, theirs in [(first.mask, second.mask), *outlines]:
        if isinstance(mine, Tensor):
            assert (mine.dtype, mine.shape) == (theirs.dtype, theirs.shape)
            assert (mine.double() != theirs.double()).double().mean() <= mask_share
        else:
            _assert_within(mine, theirs, pixels)


def _assert_within(first: object, second: object, tolerance: float) -> None:
    """`assert_close`, which takes longer than most steps do, only for what is not plainly the same."""
    if isinstance(first, Tensor) and isinstance(second, Tensor):
        if (first.dtype, first.device) == (second.dtype, second.device) and torch.equal(first, second):
            return
    elif isinstance(first, tuple) and isinstance(second, tuple):
        for pair in zip(first, second, strict=True):
            _assert_within(*pair, tolerance)
        return
    elif type(first) is type(second) and first == second:
        return
    torch.testing.assert_close(first, second, rtol=0, atol=tolerance)


def near_an_edge(mask: Tensor) -> Tensor:
    """The pixels of an (H, W) mask that have another id among their eight neighbours."""
    ids = mask.double()[None]
    return (F.max_pool2d(ids, 3, 1, 1) != -F.max_pool2d(-ids, 3, 1, 1))[0]


def shrunk(region: Tensor, margin: int) -> Tensor:
    """An (H, W) bool region without its outer `margin` pixels; the canvas's edge counts as outside."""
    outside = F.pad((~region).float(), (margin,) * 4, value=1.0)
    return outside.unfold(0, 2 * margin + 1, 1).amax(-1).unfold(1, 2 * margin + 1, 1).amax(-1) == 0


class OneDevice(TorchDispatchMode):
    """Fails an operation whose operands lie on two devices. `meta` alone lets some of those through."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        operands = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        # A host scalar is passed by value on any device.
        devices = {tensor.device for tensor in operands if tensor.ndim or tensor.device.type != "cpu"}
        assert len(devices) <= 1, f"{func} mixes {devices}"
        return func(*args, **(kwargs or {}))
