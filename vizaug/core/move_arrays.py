"""The moves of a whole batch as arrays, so that planning takes a fixed number of NumPy calls."""

from collections.abc import Hashable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vizaug.core.borders import Border
from vizaug.core.move import Move


class MoveArrays(NamedTuple):
    """M moves, in order, for each of B samples. Coordinates are (x, y) or (x, y, z)."""

    matrices: NDArray[np.float64]  # (M, B, rank + 1, rank + 1)
    extents: NDArray[np.float64]  # (M + 1, B, rank): the size of the source, and after each move
    fields: list[NDArray[np.float32] | None]  # for each move: (B, rank, *nodes), or None
    borders: list[Border]
    may_pad: list[bool]  # for any sample


def chain_key(moves: Sequence[Move], *, borders: bool = True) -> Hashable:
    """Chains of one rank can be stacked if their keys are equal. They may differ in all plain moves.

    A plain move has no field, and a constant border. Without `borders`, only fields count.
    """
    key = []
    for move in moves:
        if move.field is not None or (borders and move.border != "constant"):
            key.append((borders and move.border, move.field is None or move.field.shape))
    return tuple(key)


def stack_moves(chains: Sequence[Sequence[Move]], *, borders: bool = True) -> MoveArrays:
    """Stacks chains with equal keys and at least one move. Identities fill up where a chain has fewer.

    Pass `borders` as to `chain_key`. Without it, the result's `borders` are those of the first chain only.
    """
    is_aligned = len(chains) == 1 or (
        len(set(map(len, chains))) == 1 and not chain_key(chains[0], borders=borders)
    )
    rows = chains if is_aligned else _align(chains, borders)
    # Flat lists, since NumPy reads those several times faster than nested ones or many small arrays.
    entries: list[float] = []
    sides = [side for row in rows for side in row[0].source_size]
    fields, may_pad = [], []
    for column in zip(*rows, strict=True):
        may_pad.append(False)
        for move in column:
            entries += move.entries()
            sides += move.size
            may_pad[-1] |= move.may_pad
        fields.append(None if column[0].field is None else np.array([move.field for move in column]))
    rank = len(rows[0][0].size)
    return MoveArrays(
        np.array(entries, np.float64).reshape(-1, len(rows), rank + 1, rank + 1),
        np.array(sides, np.float64).reshape(-1, len(rows), rank)[..., ::-1],
        fields,
        [move.border for move in rows[0]],
        may_pad,
    )


@lru_cache(maxsize=256)
def identity_move(size: tuple[int, ...]) -> Move:
    """The move that changes nothing. It is shared, so never modify it."""
    return Move.flip(size, [])


def _is_plain(move: Move, borders: bool) -> bool:
    return move.field is None and (not borders or move.border == "constant")


def _align(chains: Sequence[Sequence[Move]], borders: bool) -> list[list[Move]]:
    """Inserts identities until the chains are equally long, and their fields and borders line up."""
    rows, at = [list(chain) for chain in chains], 0
    while at < max(map(len, rows)):
        waiting = [row for row in rows if at == len(row) or not _is_plain(row[at], borders)]
        if len(waiting) < len(rows):
            for row in waiting:
                row.insert(at, identity_move(row[at - 1].size if at else row[0].source_size))
        at += 1
    return rows


@cache
def corner_indices(rank: int) -> NDArray[np.intp]:
    """(rank + 1, 2**rank): where a box's flattened (min, max) pairs hold the coordinates of each corner.

    The last row is for the homogeneous coordinate.
    """
    ends = np.indices((2,) * rank + (1,)).reshape(rank + 1, -1)
    return ends + 2 * np.arange(rank + 1)[:, None]
