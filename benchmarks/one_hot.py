"""One-hot encoding on one CPU thread, against torch's `one_hot` made contiguous and channels first.

Both sides return the same dtype. torch is handed ready int64 positions, and checks no list of classes.
"""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import vizaug as va
from benchmarks.timing import medians, print_table

HISDB_CODES = [1, 2, 4, 6, 8, 10, 12, 14]


def _torch(positions: Tensor, count: int, dtype: torch.dtype) -> Tensor:
    planes = F.one_hot(positions, count).permute(2, 0, 1)
    return planes.to(dtype, copy=True, memory_format=torch.contiguous_format)


def _row(
    name: str, ours: Callable[..., Tensor], positions: Tensor, count: int, dtype: torch.dtype
) -> list[str]:
    contenders = {"vizaug": partial(ours, dtype=dtype), "torch": partial(_torch, positions, count, dtype)}
    assert torch.equal(*(call() for call in contenders.values()))
    times = medians(contenders, rounds=9 if count == len(HISDB_CODES) else 3)
    ratio = times["torch"] / times["vizaug"]
    shape = f"{len(positions)}², {count} classes, {str(dtype).removeprefix('torch.')}"
    return [name, shape, *(f"{ms:.1f}" for ms in times.values()), f"{ratio:.1f} ×"]


def main() -> None:
    torch.set_num_threads(1)
    generator = torch.Generator().manual_seed(0)
    few, many = (
        torch.randint(count, (side, side), generator=generator) for count, side in ((8, 1024), (1000, 256))
    )
    rgb = F.pad(torch.tensor(HISDB_CODES, dtype=torch.uint8)[few][..., None], (2, 0)).numpy()
    cases = {
        "one_hot, uint8 ids": partial(va.one_hot, few.byte(), 8),
        "one_hot, int64 ids": partial(va.one_hot, few, 8),
        "gt_to_one_hot, array": partial(va.gt_to_one_hot, rgb, HISDB_CODES),
        "gt_to_one_hot, float tensor": partial(va.gt_to_one_hot, va.to_tensor(rgb), HISDB_CODES),
        "gt_to_one_hot_hisdb, array": partial(va.gt_to_one_hot_hisdb, rgb, HISDB_CODES),
    }
    rows = [
        _row(name, call, few, 8, dtype)
        for dtype in (torch.int64, torch.float32)
        for name, call in cases.items()
    ]
    rows.append(_row("one_hot, int64 ids", partial(va.one_hot, many, 1000), many, 1000, torch.float32))
    print_table(["Call", "Planes", "vizaug, ms", "torch, ms", "Speed"], rows)


if __name__ == "__main__":
    main()
