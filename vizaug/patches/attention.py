"""Samples cells from an attention map."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.limits import check_allocation
from vizaug.core.memory import explains_out_of_memory
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.seeds import Dice, Seed, require_int, resolve_seed
from vizaug.core.signatures import plain_signature
from vizaug.core.tensors import Array, as_tensor, upload, view_as_dtype, view_as_signed
from vizaug.core.text import pluralise


@plain_signature
@explains_out_of_memory
@locked_on_mps
def sample_attention(
    attention: Array,
    k: int,
    replace: bool = False,
    *,
    temperature: float = 1.0,
    seed: Seed = None,
    index: int = 0,
    check: bool = True,
) -> tuple[Tensor, Tensor]:
    """Samples `k` cells from each map, with probabilities proportional to `attention ** (1 / temperature)`.

    Args:
        attention: (B, *sample_space) with 1, 2 or 3 axes of cells. Not negative; it need not sum to 1.
        k: The number of cells for each map. A larger `k` keeps the first ones.
        replace: Sample with replacement. Otherwise by the Gumbel top-k trick, largest first.
        temperature: Above 0. Higher is more uniform.
        seed: An int or a `torch.Generator`. By default one is taken from torch's global generator.
        index: The first map's number. Map i gets what it would get alone with `index + i`, on any device.
        check: Raise for negative or non-finite values, or too few cells with attention. This blocks once on
            a GPU; without it, such maps give meaningless cells.

    Returns:
        The (B, k, n) int64 cells, rows before columns, and the (B, k) attention there, with its gradient.

    Example:
        >>> va.sample_attention(torch.tensor([[[0.0, 0.0], [1.0, 0.0]]]), 1, seed=7)
        (tensor([[[1, 0]]]), tensor([[1.]]))
    """
    maps = as_tensor(attention, "attention")
    k = require_int(k, "`k` must be an integer")
    _check_arguments(maps, k, replace, temperature)
    flat = maps.flatten(1)
    weights = flat.detach().to(torch.float32 if flat.device.type == "mps" else torch.float64)
    if check:
        _check_values(weights, 1 if replace else k)
    seed_value, first = resolve_seed(seed), require_int(index, "`index` must be an integer")
    units = np.empty((len(flat), k if replace else flat.shape[1]))
    for row, row_units in enumerate(units):
        np.random.default_rng(Dice(seed_value, first + row, "attention").bits("cells")).random(out=row_units)

    logits = weights.log()
    logits = (logits - logits.amax(1, keepdim=True)) / temperature
    if replace:
        totals = logits.exp().cumsum(1)
        # Above 0 and at most the total, so a cell without attention is never the first to reach it.
        thresholds = upload(1 - units, flat.device, totals.dtype) * totals[:, -1:]
        chosen = torch.searchsorted(totals, thresholds).clamp(max=flat.shape[1] - 1)
    else:
        gumbel = -np.log(-np.log(units.clip(min=2**-53)))
        chosen = (logits + upload(gumbel, flat.device, logits.dtype)).topk(k).indices
    return _unravel(chosen, maps.shape[1:]), view_as_dtype(view_as_signed(flat).gather(1, chosen), flat.dtype)


def _unravel(cells: Tensor, space: Sequence[int]) -> Tensor:
    return torch.stack([cells // math.prod(space[axis + 1 :]) % side for axis, side in enumerate(space)], -1)


def _check_arguments(maps: Tensor, k: int, replace: bool, temperature: float) -> None:
    if not 2 <= maps.ndim <= 4 or 0 in maps.shape[1:] or maps.is_complex():
        raise InputError(
            "The attention must be real and (B, *sample_space), with 1, 2 or 3 axes of cells and no channel "
            f"axis, but is {tuple(maps.shape)}."
        )
    if k < 1:
        raise InputError(f"`k` must be at least 1, but is {k}.")
    if not isinstance(temperature, int | float) or not 0 < temperature < math.inf:
        raise InputError(f"`temperature` must be a number above 0, not {temperature!r}.")
    if not replace and k > (cells := maps.shape[1:].numel()):
        raise InputError(
            f"{k:,} different cells were asked for, but the sample space has only {cells:,}. "
            "Draw fewer, or draw with replacement."
        )
    check_allocation(8 * len(maps) * k * (maps.ndim - 1), f"The memory for {len(maps) * k:,} cells")


def _check_values(weights: Tensor, needed: int) -> None:
    valid = (weights.isfinite() & (weights >= 0)).all(1)
    for row, count in enumerate(torch.where(valid, (weights > 0).sum(1), -1).tolist()):
        which = f"Attention map {row}" if len(weights) > 1 else "The attention map"
        if count < 0:
            raise InputError(f"{which} has negative or non-finite values. Pass logits through a softmax.")
        if count == 0:
            raise InputError(f"{which} is zero everywhere, so there is no cell to draw. Give it some weight.")
        if count < needed:
            raise InputError(
                f"{which} has attention in only {pluralise(count, 'cell')}, but {needed:,} different "
                "ones were asked for. Draw fewer, or draw with replacement."
            )
