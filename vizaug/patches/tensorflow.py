"""TensorFlow's random crops. The stateless one reproduces TensorFlow's offsets exactly."""

import itertools
import operator
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.seeds import Dice, Seed, resolve_seed
from vizaug.core.signatures import plain_signature
from vizaug.core.tensors import Array, as_tensor
from vizaug.ops.filters import crop_view
from vizaug.patches.validation import as_size

Words = tuple[int, int, int, int]

_LOW_BITS = 2**32 - 1
_SCRAMBLING_KEY = (0x3EC8F720, 0x02461E29)


@plain_signature
def random_crop(value: Array, size: Sequence[int], seed: Seed = None, name: str | None = None) -> Tensor:
    """Crops an array of any rank at random, like `tf.image.random_crop` but at other offsets.

    Args:
        value: A tensor or NumPy array.
        size: The crop's shape, with an entry for every axis, channels included.
        seed: As in TensorFlow, an int is combined with the global generator: successive calls differ, and
            repeat after `torch.manual_seed`. A `torch.Generator` is used alone.
        name: Ignored.

    Returns:
        A copy of the crop.

    Example:
        >>> va.random_crop(torch.rand(3, 8, 8), (3, 4, 4)).shape
        torch.Size([3, 4, 4])
    """
    tensor = as_tensor(value, "value to crop")
    sides = _checked_size(tensor.shape, size)
    local_seed = 0 if seed is None else resolve_seed(seed)
    dice = Dice(local_seed, 0 if isinstance(seed, torch.Generator) else resolve_seed(None), "random_crop")
    margins = (extent - side for extent, side in zip(tensor.shape, sides, strict=True))
    start = [dice.integer(str(axis), 0, margin) for axis, margin in enumerate(margins)]
    return crop_view(tensor, start, sides).clone()


@plain_signature
def stateless_random_crop(
    value: Array, size: Sequence[int], seed: Sequence[int] | Array, name: str | None = None
) -> Tensor:
    """Crops an array exactly where `tf.image.stateless_random_crop` does.

    Args:
        value: A tensor or NumPy array of any rank.
        size: The crop's shape, with an entry for every axis, channels included.
        seed: Two integers. Every axis consumes a random number, even an uncut one, so (H, W, C) and
            (C, H, W) get different windows from one seed.
        name: Ignored.

    Returns:
        A copy of the crop.

    Example:
        >>> va.stateless_random_crop(torch.arange(10), [3], seed=(1, 2))
        tensor([4, 5, 6])
    """
    tensor = as_tensor(value, "value to crop")
    sides = _checked_size(tensor.shape, size)
    return crop_view(tensor, stateless_offsets(tensor.shape, sides, _checked_seed(seed)), sides).clone()


def stateless_offsets(shape: Sequence[int], size: Sequence[int], seed: Sequence[int]) -> list[int]:
    """Where TensorFlow's crop starts. The modulo is slightly biased, as TensorFlow's is."""
    return [
        word % (2**31 - 1) % (extent - side + 1)
        for extent, side, word in zip(shape, size, philox_words(seed), strict=False)
    ]


def philox_words(seed: Sequence[int]) -> Iterator[int]:
    first, second = (part % 2**64 for part in seed)
    mixed = philox((first & _LOW_BITS, first >> 32, second & _LOW_BITS, second >> 32), _SCRAMBLING_KEY)
    for block in itertools.count():
        yield from philox((block, 0, *mixed[2:]), mixed[:2])


def philox(counter: Words, key: tuple[int, int]) -> Words:
    """Philox4x32 with 10 rounds. NumPy has only the 64-bit variant, and torch's takes no counter."""
    (c0, c1, c2, c3), (k0, k1) = counter, key
    for _ in range(10):
        p, q = 0xD2511F53 * c0, 0xCD9E8D57 * c2
        c0, c1, c2, c3 = (q >> 32) ^ c1 ^ k0, q & _LOW_BITS, (p >> 32) ^ c3 ^ k1, p & _LOW_BITS
        k0, k1 = (k0 + 0x9E3779B9) & _LOW_BITS, (k1 + 0xBB67AE85) & _LOW_BITS
    return c0, c1, c2, c3


def _checked_size(shape: Sequence[int], size: Sequence[int]) -> tuple[int, ...]:
    if isinstance(size, int) and len(shape) > 1:
        raise InputError(f"`size` needs an entry for each of the {len(shape)} axes, channels included.")
    sides = as_size(size, len(shape), "size", least=0)
    if any(side > extent for side, extent in zip(sides, shape, strict=True)):
        raise InputError(
            f"The crop is {format_size(sides)}, but the value is only {format_size(tuple(shape))}. "
            "Make the crop smaller, or pad first."
        )
    return sides


def _checked_seed(seed: Sequence[int] | Array) -> tuple[int, int]:
    try:
        first, second = map(operator.index, seed if isinstance(seed, Sequence) else seed.tolist())
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"`seed` must be two integers, such as (1, 2), not {seed!r}.") from None
    return first, second
