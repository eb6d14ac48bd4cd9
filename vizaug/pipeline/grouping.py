"""Lanes that are alike, with their pixels as one batch."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from vizaug.core.transfer import TransferBuffer, TransferBuffers
from vizaug.pipeline.batch import Batch, prepare_row_select

if TYPE_CHECKING:
    from vizaug.pipeline.state import SampleState

T = TypeVar("T")


def prepare_batches(
    states: Sequence["SampleState"],
    batch_key: Callable[["SampleState"], Hashable],
    transfers: TransferBuffers,
) -> list[tuple[Callable[[], Batch], list["SampleState"]]]:
    """The lanes that are alike, each with a function that makes a batch whose rows are in their order."""
    if len(states) == 1:
        batch, row = states[0].batch, states[0].row
        return [(lambda: batch.row(row), list(states))]
    return [_gathering(alike, transfers[alike[0].batch.device]) for alike in _alike(states, batch_key)]


def gather_batches(
    states: Sequence["SampleState"], batch_key: Callable[["SampleState"], Hashable]
) -> Iterable[tuple[Batch, list["SampleState"]]]:
    """The batches themselves, each made when its turn comes. One whose lanes all take part is not copied."""
    if len(states) == 1:
        return [(states[0].batch.row(states[0].row), list(states))]
    transfers = TransferBuffers()
    by_row = (sorted(alike, key=lambda state: state.row) for alike in _alike(states, batch_key))
    groups = [_gathering(alike, transfers[alike[0].batch.device]) for alike in by_row]
    return ((gather(), members) for gather, members in groups)


def gather_in_order(states: Sequence["SampleState"]) -> Batch:
    """The pixels of lanes whose batches are of one kind, in the lanes' own order."""
    transfer = TransferBuffer(states[0].batch.device)
    gather, members = _gathering(states, transfer)
    rows = {state: row for row, state in enumerate(members)}
    reorder = prepare_row_select([rows[state] for state in states], len(states), transfer)
    return reorder(gather())


def group_by(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _alike(
    states: Sequence["SampleState"], batch_key: Callable[["SampleState"], Hashable]
) -> list[list["SampleState"]]:
    kinds = {
        key: batch.batch_key() for key, batch in {id(state.batch): state.batch for state in states}.items()
    }
    return group_by(states, lambda state: (kinds[id(state.batch)], batch_key(state)))


def _gathering(
    alike: Sequence["SampleState"], transfer: TransferBuffer
) -> tuple[Callable[[], Batch], list["SampleState"]]:
    sources = group_by(alike, lambda state: id(state.batch))
    parts = [
        (
            source[0].batch,
            prepare_row_select([state.row for state in source], source[0].batch.count, transfer),
        )
        for source in sources
    ]
    members = [state for source in sources for state in source]
    return lambda: Batch.join([take(batch) for batch, take in parts]), members
