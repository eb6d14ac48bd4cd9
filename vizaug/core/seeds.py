"""Randomness with no state: every value is a hash of who asks for it."""

import hashlib
import operator
from collections.abc import Sequence

import torch

from vizaug.core.errors import InputError

Seed = int | torch.Generator | None


def resolve_seed(seed: Seed) -> int:
    """The integer behind `seed`. None takes one from torch's global generator."""
    if seed is None or isinstance(seed, torch.Generator):
        device = "cpu" if seed is None else seed.device
        return int(torch.randint(2**63 - 1, (), generator=seed, device=device))
    return require_int(seed, "`seed` must be an integer or a torch.Generator")


def require_int(value: int, rule: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InputError(f"{rule}, not {value!r}.") from None


class Dice:
    """The random values of one step for one sample.

    Each value depends only on the seed, the sample's index, the step's key and the value's own name,
    so asking for one more, or in another order, changes none of the others. Each is one unit value
    scaled into its range, so a range that moves a little moves the value a little.
    """

    __slots__ = ("_owner",)

    def __init__(self, seed: int, index: int, key: str) -> None:
        self._owner = f"{seed}\0{index}\0{key}\0"

    def bits(self, name: str) -> int:
        """53 random bits: a seed for noise that is made elsewhere."""
        digest = hashlib.blake2b((self._owner + name).encode(), digest_size=8).digest()
        return int.from_bytes(digest, "little") >> 11

    def unit(self, name: str) -> float:
        """Uniform on [0, 1)."""
        return self.bits(name) / 2**53

    def uniform(self, name: str, span: float | Sequence[float] | None) -> float:
        """Uniform between the ends of `span`, which is what a `Span` argument holds."""
        assert isinstance(span, tuple), "a Span argument is stored as its two ends"
        low, high = span
        return float(low if low == high else low + (high - low) * self.unit(name))

    def integer(self, name: str, low: int, high: int) -> int:
        """Uniform on low..high, both included."""
        return low + int(self.unit(name) * (high - low + 1))

    def chance(self, name: str, probability: float) -> bool:
        return self.unit(name) < probability
