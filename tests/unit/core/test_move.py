"""Moves, and their stacking, against plain linear algebra."""

import math
from functools import reduce

import numpy as np
import pytest
import torch

import vizaug as va
from vizaug.core.move_arrays import chain_key, stack_moves
from vizaug.core.random_fields import MAX_SLOPE, limit_slope
from vizaug.plugins import Geometric, Move

SIZE = (6, 8)
BAD_MOVES = {
    "matrix": lambda bad: Move(SIZE, SIZE, np.array([[1, 0.5, bad], [0, 1, 0], [0, 0, 1]])),
    "perspective": lambda bad: Move(SIZE, SIZE, np.array([[1, 0, 0], [0, 1, 0], [bad, 0, 1]])),
    "scale": lambda bad: Move(SIZE, SIZE, [(0, bad, 0.0), (1, 1.0, 0.0)]),
    "offset": lambda bad: Move.window(SIZE, (0, bad), SIZE),
    "field": lambda bad: Move(SIZE, SIZE, np.eye(3), field=np.float32([[[0, 0], [0, bad]]] * 2)),
}


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("kind", BAD_MOVES)
def test_a_move_that_is_not_finite_is_refused_under_its_step_s_key(kind, bad):
    class Broken(Geometric):
        def moves(self, drawn, size):
            return [BAD_MOVES[kind](bad)]

    with pytest.raises(va.StepError, match=r"Broken-1: .* NaN or infinity"):
        Broken()(torch.zeros(SIZE))


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1e9, 1e200])
@pytest.mark.parametrize("shape", [(1, 6, 8), (1, 4, 6, 8)], ids=str)
def test_an_extreme_zoom_is_refused(scale, shape):
    with pytest.raises(va.StepError, match="zooms in or out"):
        va.RandomAffine(20, scale=(scale, scale))(torch.zeros(shape), seed=0)


@pytest.mark.parametrize("rank", [2, 3])
def test_the_area_scale_is_that_of_numpy_s_determinant(rank):
    for matrix in np.random.default_rng(rank).normal(size=(20, rank + 1, rank + 1)):
        expected = 1 / abs(np.linalg.det(matrix[:-1, :-1] / matrix[-1, -1]))
        assert Move((5,) * rank, (5,) * rank, matrix).area_scale() == pytest.approx(expected)


@pytest.mark.parametrize("borders", [True, False])
def test_stacking_lines_up_fields_and_keeps_each_chain_s_map(borders):
    rng = np.random.default_rng(0)

    def chain():
        size, moves = SIZE, []
        for special in ({"field": rng.random((2, 3, 3), np.float32)}, {"border": "edge"}, None):
            for _ in range(rng.integers(3)):
                moves.append(Move.resize(size, rng.integers(1, 9, 2).tolist()))
                size = moves[-1].size
            if special:
                moves.append(Move(size, size, np.triu(rng.random((3, 3))) + np.eye(3), **special))
        return moves

    chains = [chain() for _ in range(12)]
    assert len({chain_key(each, borders=borders) for each in chains}) == 1
    stacked = stack_moves(chains, borders=borders)
    (fields,) = (each for each in stacked.fields if each is not None)
    for row, moves in enumerate(chains):
        expected = reduce(np.matmul, [move.matrix for move in moves])
        np.testing.assert_allclose(reduce(np.matmul, stacked.matrices[:, row]), expected)
        assert stacked.extents[[0, -1], row, ::-1].tolist() == [list(SIZE), list(moves[-1].size)]
        assert (fields[row] == next(move.field for move in moves if move.field is not None)).all()


@pytest.mark.parametrize("nodes", [(2, 2), (5, 9), (4, 3, 6)], ids=str)
def test_a_field_is_scaled_by_its_gain_up_to_the_steepest_slope(nodes):
    rank = len(nodes)
    slopes = np.random.default_rng(0).normal(size=(rank, rank))
    ramp = np.tensordot(slopes, np.indices(nodes) * 3, 1).astype(np.float32)  # the nodes are 3 px apart
    for gain, expected in ((0.01, 0.01), (1e100, MAX_SLOPE / np.linalg.norm(slopes))):
        field = ramp.copy()
        limit_slope(field, [3 * (count - 1) for count in nodes], gain)
        np.testing.assert_allclose(field, ramp * expected, rtol=1e-5)
