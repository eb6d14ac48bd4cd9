"""The moves of a whole batch as arrays, so that planning takes a fixed number of NumPy calls."""

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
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


def chain_key(moves: Sequence[Move]) -> Hashable:
    """Chains of one rank can be stacked if their keys are equal. They may differ in all plain moves."""
    return tuple([(m.border, m.field is None or m.field.shape) for m in moves if not _is_plain(m)])


def stack_moves(chains: Sequence[Sequence[Move]]) -> MoveArrays:
    """Stacks chains with equal keys and at least one move. Identities fill up where a chain has fewer."""
    columns = [[move] for move in chains[0]] if len(chains) == 1 else list(_align(chains))
    sizes = [[move.source_size for move in columns[0]], *([m.size for m in column] for column in columns)]
    return MoveArrays(
        np.array([[move.matrix for move in column] for column in columns]),
        np.array(sizes, np.float64)[..., ::-1],
        [None if column[0].field is None else np.array([m.field for m in column]) for column in columns],
        [column[0].border for column in columns],
    )


def _is_plain(move: Move) -> bool:
    return move.field is None and move.border == "constant"


def _align(chains: Sequence[Sequence[Move]]) -> Iterator[list[Move]]:
    """Yields one move from each chain at a time, so that their fields and borders line up."""
    queues, sizes = [deque(chain) for chain in chains], [chain[0].source_size for chain in chains]
    while any(queues):
        plain = [bool(queue) and _is_plain(queue[0]) for queue in queues]
        takes_all = not any(plain)
        column = [
            queue.popleft() if is_plain or takes_all else Move.flip(size, [])
            for queue, is_plain, size in zip(queues, plain, sizes, strict=True)
        ]
        sizes = [move.size for move in column]
        yield column
