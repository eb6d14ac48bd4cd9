"""Dice: stateless, uniform, and independent in everything that names a value."""

import hashlib

import numpy as np
import pytest
import torch
from scipy.stats import kstest
from support import rng

from vizaug import InputError
from vizaug.core.seeds import Dice, resolve_seed

STREAMS = {
    "seed": lambda n: Dice(n, 0, "k").unit("v"),
    "index": lambda n: Dice(0, n, "k").unit("v"),
    "key": lambda n: Dice(0, 0, f"k{n}").unit("v"),
    "name": lambda n: Dice(0, 0, "k").unit(f"v{n}"),
}


def test_the_stream_is_fixed_since_saved_seeds_rely_on_it():
    digest = hashlib.blake2b(b"7\x003\x00Flip-1\x00h", digest_size=8).digest()
    assert Dice(7, 3, "Flip-1").unit("h") == (int.from_bytes(digest, "little") >> 11) / 2**53


def test_values_are_uniform_and_uncorrelated_along_every_counter():
    values = np.array([[stream(n) for n in range(4001)] for stream in STREAMS.values()])
    assert all(kstest(row, "uniform").pvalue > 1e-3 for row in values)
    with_next = np.corrcoef(np.concatenate([values[:, 1:], values[:, :-1]]))
    assert np.abs(with_next - np.eye(8)).max() < 0.06


def test_counters_do_not_run_into_each_other():
    assert Dice(1, 23, "k").bits("v") != Dice(12, 3, "k").bits("v")
    assert Dice(1, 2, "ab").bits("c") != Dice(1, 2, "a").bits("bc")


def test_integers_reach_both_ends_and_chances_hold_at_theirs():
    dice = [Dice(0, index, "k") for index in range(200)]
    assert {each.integer("n", -1, 2) for each in dice} == {-1, 0, 1, 2}
    assert all(each.chance("p", 1) and not each.chance("p", 0) for each in dice)


@pytest.mark.parametrize("seed", [5, np.int64(5), torch.tensor(5)], ids=repr)
def test_any_integer_is_a_seed(seed):
    assert repr(resolve_seed(seed)) == "5"


def test_a_generator_gives_one_seed_a_call():
    generator = rng(1)
    first, second = resolve_seed(generator), resolve_seed(generator)
    assert first == resolve_seed(rng(1)) != second


@pytest.mark.parametrize("seed", [1.5, "7", (1, 2)])
def test_other_seeds_are_refused(seed):
    with pytest.raises(InputError, match=r"`seed` must be an integer or a torch\.Generator"):
        resolve_seed(seed)
