"""The shortcuts of the dense reader, against positions worked out for every pixel."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from vizaug.core.move import Move
from vizaug.core.transfer import TransferBuffer
from vizaug.ops.fill_mask import FillMask
from vizaug.ops.resample import prepare_resampler
from vizaug.ops.resample_plan import plan_resample

CPU = torch.device("cpu")


def centres(size):
    return np.vstack([np.indices(size).reshape(len(size), -1)[::-1] + 0.5, np.ones(np.prod(size))])


def shown_by(outside, count):
    box = [len(centres) for centres in outside.start()[::-1]]
    return (
        outside.fill(torch.ones(count, 1, *box), torch.zeros(1, 1), is_finite=True).flatten(1).bool().numpy()
    )


@pytest.mark.parametrize("size", [(17, 23), (1, 9), (7, 8, 9)])
@pytest.mark.parametrize("count", [1, 3])
def test_the_spans_hold_exactly_the_centres_that_lie_on_every_canvas(size, count):
    rng, rank, boxed = np.random.default_rng(0), len(size), 0
    for _ in range(60):
        maps = np.tile(np.eye(rank + 1), (2, count, 1, 1))
        slopes = rng.normal(0, 0.06, (2, count, rank, rank)) * (rng.random((2, count, rank, rank)) < 0.8)
        middle = (rng.uniform(0, 1, rank) * size)[::-1]
        maps[..., :-1, :-1], maps[..., :-1, -1] = slopes, rng.uniform(-0.1, 1, rank) - slopes @ middle
        unit = (maps @ centres(size))[:, :, :-1]
        outside = FillMask(size, list(maps), TransferBuffer(CPU), torch.float32)
        np.testing.assert_array_equal(shown_by(outside, count), ((unit >= 0) & (unit < 1)).all((0, 2)))
        boxed += outside.box != [slice(0, side) for side in size]
    assert 0 < boxed < 60


@pytest.mark.parametrize(
    ("slope", "offset", "expected"), [(1, -1.5, [0, 1, 1, 1, 0, 0]), (-1, 4.5, [0, 0, 1, 1, 1, 0])]
)
def test_a_centre_on_a_canvas_s_first_edge_shows_and_one_on_its_last_does_not(slope, offset, expected):
    to_canvas = np.array([[[slope / 3, 0, offset / 3], [0, 1, 0], [0, 0, 1]]])
    assert shown_by(FillMask((1, 6), [to_canvas], TransferBuffer(CPU), torch.float32), 1).tolist() == [
        expected
    ]


@pytest.mark.parametrize("size", [(20, 26), (12, 14, 16)])
@pytest.mark.parametrize("swapped", [False, True], ids=["along the field's axes", "across them"])
def test_a_field_is_read_between_its_nodes(size, swapped):
    rank = len(size)
    field = np.random.default_rng(1).uniform(-0.5, 0.5, (rank, *(4, 5, 6)[:rank])).astype(np.float32)
    chain = [Move(size, size, np.eye(rank + 1), field=field, fill=(0,)), Move.flip(size, [-1])]
    chain += [Move.swap(size, -1, -2)] * swapped
    plan = plan_resample(chain)
    assert plan.segments[0].is_aligned_field != swapped
    ramps = torch.from_numpy(np.indices(size)[::-1] + 0.5)
    result = prepare_resampler([plan], TransferBuffer(CPU), ramps.dtype)(ramps.dtype, "bilinear", False)(
        ramps[None], (0,)
    )[0]
    nodes = centres(size)[-2::-1] * ((np.array(field.shape[1:]) - 1) / size)[:, None]
    shifts = np.array([ndimage.map_coordinates(part, nodes, order=1) for part in field]).reshape(ramps.shape)
    inner = (slice(None), *(slice(1, -1),) * rank)
    unturned = (result.mT if swapped else result).flip(-1)
    np.testing.assert_allclose((unturned - ramps)[inner], shifts[inner], atol=1e-5)


def test_a_mask_with_more_pixels_than_float32_counts_is_read_exactly():
    side = 4200
    mask = (torch.arange(side) % 251).byte().expand(side, side)
    shear = np.array([[131.0, 0.2, 0], [0, 131, 0], [0, 0, 1]])
    plan = plan_resample([Move((side, side), (32, 32), shear, fill=(0,))])
    assert np.prod([stop - first for first, stop in plan.footprint]) > 2**24
    rows, columns = np.indices((32, 32)) + 0.5
    result = prepare_resampler([plan], TransferBuffer(CPU), torch.float32)(mask.dtype, "nearest", False)(
        mask[None, None], (255,)
    )
    np.testing.assert_array_equal(result[0, 0], np.floor(131 * columns + 0.2 * rows + 1e-3) % 251)
