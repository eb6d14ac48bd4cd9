"""Drawing cells, and the pyramid that they are drawn on."""

import pytest
import torch
import torch.nn.functional as F
from support import counting, needs_cuda, noise

import vizaug as va

MAP = torch.tensor([[0.0, 1.0, 2.0], [3.0, 0.0, 4.0]])


def flat(cells):
    return cells[..., 0] * 3 + cells[..., 1]


@pytest.mark.parametrize("temperature", [0.5, 1, 4])
def test_with_replacement_cells_come_by_their_share(temperature):
    cells, _ = va.sample_attention(MAP[None], 40_000, True, temperature=temperature, seed=0)
    shares = flat(cells[0]).bincount(minlength=6) / 40_000
    expected = MAP.flatten() ** (1 / temperature)
    torch.testing.assert_close(shares, expected / expected.sum(), rtol=0, atol=0.01)
    assert shares[0] == shares[4] == 0


def test_without_replacement_each_cell_is_drawn_from_those_left():
    cells, _ = va.sample_attention(MAP.expand(6000, -1, -1), 2, seed=1)
    first, second = flat(cells).T
    shares = (first * 6 + second).bincount(minlength=36).view(6, 6) / 6000
    p = MAP.flatten() / MAP.sum()
    torch.testing.assert_close(
        shares, (p[:, None] * p / (1 - p[:, None])).fill_diagonal_(0), rtol=0, atol=0.015
    )
    assert (first != second).all()


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("space", [(30,), (5, 6), (2, 5, 3)])
def test_draws_repeat_extend_and_split(space, replace):
    maps = noise(3, *space).requires_grad_()
    cells, attention = va.sample_attention(maps, 7, replace, seed=5, index=2)
    assert torch.equal(attention, maps[torch.arange(3)[:, None], *cells.unbind(-1)])
    assert torch.autograd.grad(attention.sum(), maps)[0].sum() == 21
    assert torch.equal(va.sample_attention(maps, 4, replace, seed=5, index=2)[0], cells[:, :4])
    assert torch.equal(va.sample_attention(maps[1:], 7, replace, seed=5, index=3)[0], cells[1:])
    assert not torch.equal(va.sample_attention(maps, 7, replace, seed=6, index=2)[0], cells)


@needs_cuda
@pytest.mark.parametrize("replace", [False, True])
def test_a_gpu_draws_the_same_cells(replace):
    maps = noise(4, 20, 20)
    on_gpu, on_cpu = (va.sample_attention(each, 9, replace, seed=0)[0] for each in (maps.cuda(), maps))
    assert torch.equal(on_gpu.cpu(), on_cpu)


def test_a_cold_draw_takes_the_strongest_cells_in_order():
    cells, _ = va.sample_attention(MAP[None] * 1e-30, 4, temperature=1e-4, seed=0)
    assert flat(cells).tolist() == [[5, 3, 2, 1]]


@pytest.mark.parametrize(
    ("maps", "options", "message"),
    [
        (MAP[None], {"k": 5}, "only 4 cells, but 5 different"),
        (MAP[None], {"k": 7}, "sample space has only 6"),
        (torch.stack([MAP, 0 * MAP]), {"replace": True}, "map 1 is zero everywhere"),
        (MAP[None] - 1, {}, "negative or non-finite"),
        (1 / MAP[None], {}, "negative or non-finite"),
        (MAP[0], {}, r"\(B, \*sample_space\)"),
        (MAP[None], {"k": 0}, "at least 1"),
        (MAP[None], {"temperature": 0}, "above 0"),
    ],
)
def test_impossible_draws_are_explained(maps, options, message):
    with pytest.raises(va.InputError, match=message):
        va.sample_attention(maps, **{"k": 1} | options)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.float32], ids=str)
def test_a_pyramid_is_antialiased_and_keeps_its_dtype(dtype):
    x = noise(2, 3, 50, 37, dtype=dtype)
    coarse, middle, fine = va.build_pyramid(x, 3, 3)
    assert fine is x
    for level, source, size in ((middle, fine, (17, 13)), (coarse, middle, (6, 5))):
        assert level.dtype == dtype
        expected = F.interpolate(source.double(), size, mode="bilinear", antialias=True)
        torch.testing.assert_close(
            level.double(), expected, rtol=0, atol=1e-5 if x.is_floating_point() else 1
        )


@pytest.mark.parametrize("shape", [(45,), (45, 27), (18, 45, 27)])
def test_a_pyramid_stays_centred_in_any_rank(shape):
    ids = counting(1, 1, *shape)
    centres = ids[:, :, *(slice(4, None, 9) for _ in shape)]
    assert torch.equal(va.build_pyramid(ids, 3, 3, "nearest")[0], centres)
    ramp = ids.double().requires_grad_()
    middle = va.build_pyramid(ramp, 2, 3)[0]
    inner = (..., *(slice(1, -1) for _ in shape))
    torch.testing.assert_close(middle[inner], ramp[:, :, *(slice(1, None, 3) for _ in shape)][inner])
    torch.testing.assert_close(torch.autograd.grad(middle.sum(), ramp)[0].sum().item(), float(middle.numel()))


def test_a_pyramid_ends_at_one_pixel():
    levels = va.build_pyramid(torch.full((1, 1, 1, 5), 7, dtype=torch.uint8), 4, 4)
    assert [level.flatten().tolist() for level in levels] == [[7], [7], [7, 7], [7] * 5]


@pytest.mark.parametrize("options", [{"levels": 0}, {"factor": 1}, {"interpolation": "area"}], ids=str)
def test_a_bad_pyramid_is_explained(options):
    with pytest.raises(va.InputError, match=f"`{next(iter(options))}` must be"):
        va.build_pyramid(torch.zeros(1, 1, 4), **{"levels": 2} | options)
