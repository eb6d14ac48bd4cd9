"""Class lists of data sets whose rare classes are only known once every label file was read."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

Classes = Mapping[int, str]


class PartialClasses(Classes):
    """The classes seen so far. Only `all_classes` reads the other label files, so previews stay fast."""

    def __init__(self, seen: Classes, find_all: Callable[[], Classes]) -> None:
        self._known, self.find_all = seen, find_all

    def __getitem__(self, class_id: int) -> str:
        return self._known[class_id]

    def __iter__(self) -> Iterator[int]:
        return iter(self._known)

    def __len__(self) -> int:
        return len(self._known)

    def __repr__(self) -> str:
        return repr(self._known)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._known,)  # an upload's files cannot be pickled


class LazyClasses(PartialClasses):
    """All classes. The label files are read on the first iteration, `len`, or lookup of an unseen id.

    Until then, `in` and `get` answer from the classes seen so far, which include this sample's. Choosing a
    padding id uses only those two, so that it does not read the whole data set.
    """

    def __getitem__(self, class_id: int) -> str:
        return (self._known if class_id in self._known else self._load_all())[class_id]

    def __iter__(self) -> Iterator[int]:
        return iter(self._load_all())

    def __len__(self) -> int:
        return len(self._load_all())

    def __bool__(self) -> bool:
        return True

    def __contains__(self, class_id: object) -> bool:
        return class_id in self._known

    def get(self, class_id: int, default: Any = None) -> Any:
        return self._known.get(class_id, default)

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyClasses, (self._known, self.find_all)

    def _load_all(self) -> Classes:
        self._known = self.find_all()
        return self._known


def all_classes(classes: Classes) -> Classes:
    """The classes of the whole data set, so that every sample gets the same one-hot planes."""
    return classes.find_all() if isinstance(classes, PartialClasses) else classes
