"""Version 1 recipes keep opening, and keep drawing what they drew."""

import pytest
from torch.utils._pytree import tree_flatten

from tools.pin_draws import draws, pinned, recordable


def test_every_transform_has_a_pinned_recipe():
    assert set(recordable()) <= set(pinned()), "Run: python -m tools.pin_draws"


@pytest.mark.parametrize("entry", pinned().values(), ids=lambda entry: entry["name"])
def test_a_pinned_recipe_draws_what_it_drew(entry):
    (found, shape), (expected, pinned_shape) = map(
        tree_flatten, (draws(entry["recipe"], entry["size"]), entry["draws"])
    )
    assert shape == pinned_shape
    assert found == [pytest.approx(each, rel=1e-9) if isinstance(each, float) else each for each in expected]
