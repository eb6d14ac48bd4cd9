"""Packing is a GPU's way, so these tests turn it on for the CPU."""

import numpy as np
import pytest
import torch
from support import needs_cuda

from vizaug.core.transfer import TransferBuffer, cached_constant

CPU = torch.device("cpu")
DTYPES = [torch.float32, torch.float64, torch.int64]


@pytest.fixture(autouse=True)
def packing(monkeypatch):
    monkeypatch.setattr("vizaug.core.transfer.packs_transfers", lambda device: True)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_tables_of_any_shape_and_dtype_arrive_unchanged_in_one_block(device):
    rng = np.random.default_rng(0)
    for _ in range(30):
        arrays = [rng.integers(-(2**20), 2**20, rng.integers(0, 4, rng.integers(4))).T for _ in range(6)]
        dtypes = [DTYPES[choice] for choice in rng.integers(3, size=6)]
        transfer = TransferBuffer(torch.device(device))
        tables = [transfer.add(array, dtype) for array, dtype in zip(arrays, dtypes, strict=True)]
        for table, array, dtype in zip(tables, arrays, dtypes, strict=True):
            torch.testing.assert_close(table().cpu(), torch.tensor(array, dtype=dtype), rtol=0, atol=0)
        assert len({table().untyped_storage().data_ptr() for table in tables}) == 1


def test_a_table_that_is_added_late_goes_with_the_next_copy():
    transfer = TransferBuffer(CPU)
    early = transfer.add([2**53 + 1], torch.int64)
    assert early().tolist() == [2**53 + 1]
    late = transfer.add([0.5], torch.float32)
    assert (late().tolist(), early().tolist()) == ([0.5], [2**53 + 1])


def test_a_constant_is_kept_by_its_values_shape_and_dtype():
    assert cached_constant([1, 2], CPU) is cached_constant(np.array([1.0, 2.0]), CPU)
    assert cached_constant([1, 3], CPU).tolist() == [1, 3]
    assert cached_constant([[1, 2]], CPU).shape == (1, 2)
    assert cached_constant([1, 2], CPU, torch.uint16).dtype == torch.uint16


def test_a_constant_from_inference_mode_can_be_trained_with():
    with torch.inference_mode():
        cached_constant([7.25], CPU)
    weight = torch.ones(1, requires_grad=True)
    (weight * cached_constant([7.25], CPU)).sum().backward()
    assert weight.grad.item() == 7.25
