"""Lanes that are alike, with their pixels as one batch."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from vizaug.core.uploads import Parcel, Parcels
from vizaug.pipeline.batch import Batch, taking

if TYPE_CHECKING:
    from vizaug.pipeline.lane import Lane

T = TypeVar("T")


def gatherings(
    lanes: Sequence["Lane"], kind: Callable[["Lane"], Hashable], parcels: Parcels
) -> list[tuple[Callable[[], Batch], list["Lane"]]]:
    """The lanes that are alike, each with a function that makes a batch whose rows are in their order."""
    if len(lanes) == 1:
        batch, row = lanes[0].batch, lanes[0].row
        return [(lambda: batch.row(row), list(lanes))]
    return [_gathering(alike, parcels[alike[0].batch.device]) for alike in _alike(lanes, kind)]


def gathered(
    lanes: Sequence["Lane"], kind: Callable[["Lane"], Hashable]
) -> Iterable[tuple[Batch, list["Lane"]]]:
    """The batches themselves, each made when its turn comes. One whose lanes all take part is not copied."""
    if len(lanes) == 1:
        return [(lanes[0].batch.row(lanes[0].row), list(lanes))]
    parcels = Parcels()
    by_row = (sorted(alike, key=lambda lane: lane.row) for alike in _alike(lanes, kind))
    groups = [_gathering(alike, parcels[alike[0].batch.device]) for alike in by_row]
    return ((gather(), members) for gather, members in groups)


def in_order(lanes: Sequence["Lane"]) -> Batch:
    """The pixels of lanes whose batches are of one kind, in the lanes' own order."""
    parcel = Parcel(lanes[0].batch.device)
    gather, members = _gathering(lanes, parcel)
    rows = {lane: row for row, lane in enumerate(members)}
    reorder = taking([rows[lane] for lane in lanes], len(lanes), parcel)
    return reorder(gather())


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _alike(lanes: Sequence["Lane"], kind: Callable[["Lane"], Hashable]) -> list[list["Lane"]]:
    kinds = {key: batch.kind() for key, batch in {id(lane.batch): lane.batch for lane in lanes}.items()}
    return grouped(lanes, lambda lane: (kinds[id(lane.batch)], kind(lane)))


def _gathering(alike: Sequence["Lane"], parcel: Parcel) -> tuple[Callable[[], Batch], list["Lane"]]:
    sources = grouped(alike, lambda lane: id(lane.batch))
    parts = [
        (source[0].batch, taking([lane.row for lane in source], source[0].batch.count, parcel))
        for source in sources
    ]
    members = [lane for source in sources for lane in source]
    return lambda: Batch.join([take(batch) for batch, take in parts]), members
