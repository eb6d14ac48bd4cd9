"""Stateless randomness: each value is a hash of the seed, sample index, step key and the value's name."""

import hashlib
import operator
import struct
from collections.abc import Sequence

import torch

from vizaug.core.errors import InputError

Seed = int | torch.Generator | None

_CPU = torch.device("cpu")
_EMPTY_HASH = hashlib.blake2b(digest_size=8)  # copying it is faster than making a new one
_UINT64 = struct.Struct("<Q")


def resolve_seed(seed: Seed) -> int:
    """The integer behind `seed`. None takes one from torch's global generator."""
    if type(seed) is int:
        return seed
    if seed is None or isinstance(seed, torch.Generator):
        device = _CPU if seed is None else seed.device
        return int(torch.randint(2**63 - 1, (), generator=seed, device=device).item())
    return require_int(seed, "`seed` must be an integer or a torch.Generator")


def require_int(value: int, rule: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InputError(f"{rule}, not {value!r}.") from None


class Dice:
    """The source of random values that a step's `draw` gets, for one sample.

    Every value has a `name`, and depends only on that and the three arguments. So asking for one more, or in
    another order, changes no other value. A range that is changed a little changes its value a little.

    Args:
        seed: The call's seed.
        index: The sample's number.
        key: The step's key.

    Example:
        >>> from vizaug.plugins import Dice
        >>> dice = Dice(7, 0, "Blur-1")
        >>> dice.integer("radius", 1, 9) == dice.integer("radius", 1, 9)
        True
    """

    __slots__ = ("_prefix",)

    def __init__(self, seed: int, index: int, key: str) -> None:
        self._prefix = f"{seed}\0{index}\0{key}\0"

    def bits(self, name: str) -> int:
        """A random 53-bit integer, such as a seed for per-pixel noise."""
        hasher = _EMPTY_HASH.copy()
        hasher.update((self._prefix + name).encode())
        word: int = _UINT64.unpack(hasher.digest())[0]
        return word >> 11

    def unit(self, name: str) -> float:
        """Uniform on [0, 1)."""
        return self.bits(name) * 2.0**-53

    def uniform(self, name: str, span: float | Sequence[float] | None) -> float:
        """Uniform within `span`, a (low, high) tuple such as a `Span` argument holds."""
        assert isinstance(span, tuple), "a Span argument is stored as its two ends"
        low, high = span
        return float(low if low == high else low + (high - low) * self.unit(name))

    def integer(self, name: str, low: int, high: int) -> int:
        """Uniform on low..high, both included."""
        return low if low == high else low + int(self.unit(name) * (high - low + 1))

    def chance(self, name: str, probability: float) -> bool:
        """True with this probability."""
        return self.unit(name) < probability if 0 < probability < 1 else probability >= 1
