"""Before any work on pixels: groups the samples that are alike, and gathers each group into one `Batch`."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
from typing import Protocol, TypeVar

from vizaug.core.transfer import TransferBuffer, TransferBuffers
from vizaug.pipeline.batch import Batch, prepare_row_select


class _BatchRow(Protocol):
    """The part of a `SampleState` that says where its pixels are."""

    batch: Batch
    row: int


T = TypeVar("T")
State = TypeVar("State", bound=_BatchRow)

_BATCH, _ROW = attrgetter("batch"), attrgetter("row")


def prepare_batches(
    states: Sequence[State], batch_key: Callable[[State], Hashable], transfers: TransferBuffers
) -> list[tuple[Callable[[], Batch], list[State]]]:
    """For each group: a function that gathers its batch, and its states in the order of the rows."""
    if len(states) == 1:
        batch, row = states[0].batch, states[0].row
        return [(lambda: batch.row(row), list(states))]
    return [
        _prepare_gather(group, transfers[group[0].batch.device]) for group in _group_alike(states, batch_key)
    ]


def gather_batches(
    states: Sequence[State], batch_key: Callable[[State], Hashable]
) -> Iterable[tuple[Batch, list[State]]]:
    """Each group's batch and states, gathered lazily. A batch that is used whole is not copied."""
    if len(states) == 1:
        return [(states[0].batch.row(states[0].row), list(states))]
    transfers = TransferBuffers()
    by_row = (sorted(group, key=_ROW) for group in _group_alike(states, batch_key))
    groups = [_prepare_gather(group, transfers[group[0].batch.device]) for group in by_row]
    return ((gather(), members) for gather, members in groups)


def gather_in_order(states: Sequence[State]) -> Batch:
    """One batch with a row for each state, in order. Their batches must have equal keys."""
    transfer = TransferBuffer(states[0].batch.device)
    gather, members = _prepare_gather(states, transfer)
    rows = {state: row for row, state in enumerate(members)}
    reorder = prepare_row_select([rows[state] for state in states], len(states), transfer)
    return reorder(gather())


def group_by(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _group_alike(states: Sequence[State], batch_key: Callable[[State], Hashable]) -> list[list[State]]:
    if _share_a_batch(states):
        return group_by(states, batch_key)
    batches = {id(state.batch): state.batch for state in states}
    keys = {identity: batch.batch_key() for identity, batch in batches.items()}
    return group_by(states, lambda state: (keys[id(state.batch)], batch_key(state)))


def _share_a_batch(states: Sequence[State]) -> bool:
    return len(set(map(id, map(_BATCH, states)))) == 1


def _prepare_gather(
    group: Sequence[State], transfer: TransferBuffer
) -> tuple[Callable[[], Batch], list[State]]:
    parts, members = [], []
    for same_batch in [group] if _share_a_batch(group) else group_by(group, lambda state: id(state.batch)):
        batch = same_batch[0].batch
        parts.append((batch, prepare_row_select(list(map(_ROW, same_batch)), batch.count, transfer)))
        members += same_batch
    return lambda: Batch.join([select(batch) for batch, select in parts]), members
