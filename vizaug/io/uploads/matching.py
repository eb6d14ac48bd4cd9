"""Which picture of an upload a label file is for."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from vizaug.core.errors import InputError
from vizaug.io.annotations import read_annotations
from vizaug.io.datasets.entries import SampleFiles
from vizaug.io.datasets.path_hints import folder_of, has_mask_name, mask_set_name, mask_set_rank, split_of
from vizaug.io.pairing import Words, location_words, pair_names, stem_words
from vizaug.io.uploads.label_files import LabelFile, strip_copy_number
from vizaug.io.uploads.upload import Upload


class LabelMatcher:
    """Compares label files with the names of one upload's pictures."""

    def __init__(self, upload: Upload) -> None:
        self._upload, self._entries = upload, upload.pictures.entries
        self._folders = {part for entry in self._entries for part in folder_of(entry.name).split("/")}
        self._has_copy_numbers = any(strip_copy_number(each.name) != each.name for each in self._entries)

    def pair(self, labels: Iterable[LabelFile]) -> dict[LabelFile, str]:
        """The label files whose names fit exactly one readable picture, each with that picture."""
        groups = defaultdict(list)
        for label in labels:
            if stem_words(name := self._name(label)) or location_words(name):
                family = mask_set_name(label.name) if label.kind == "mask" else ""
                groups[label.kind, family, label.split, label.coco].append(label)
        candidates = defaultdict(list)
        for (kind, family, split, _), group in groups.items():
            for label, picture in self._pair_group(group, split).items():
                candidates[kind, picture].append(((mask_set_rank(family), family), label))
        paired = {}
        for (_, picture), found in candidates.items():
            # Of several sets of masks, the one that most likely holds class ids wins. In one zip, the first.
            rank, best = min(found, key=lambda pair: pair[0])
            if all(label.origin is best.origin for other, label in found if other == rank):
                paired[best] = picture
        return paired

    def matches_any_image(self, label: LabelFile) -> bool:
        """Whether its name fits any picture here: also one that cannot be read, or several."""
        return bool(scene := stem_words(self._name(label))) and scene in self._scenes

    def may_belong_to(self, label: LabelFile, picture: str) -> bool:
        """For a file whose name fits no picture: whether nothing suggests that it is for another one."""
        if label.coco_image:
            return False
        name = label.name if self._has_copy_numbers else strip_copy_number(label.name)
        said = [
            words
            for words in (stem_words(name), location_words(name), stem_words(_named_inside(label)))
            if words
        ]
        if any(map(self._is_next_in_series, said)):
            return False
        if not stem_words(name):  # such as seg.nii.gz, unless folders name the cases
            return not (location_words(name) and location_words(picture))
        current = self._upload.usable_labels.get((label.role, picture))
        if current is not None and current.paired_by == "name":
            return False
        return len(self._entries) == 1 or not has_mask_name(name.rpartition("/")[2])

    def _pair_group(self, labels: list[LabelFile], split: str) -> dict[LabelFile, str]:
        """By the name of the file that it replaces, then by its own, then by the name written inside it."""
        readable, role = set(self._upload.data.names), labels[0].role
        entries = [
            entry
            for entry in self._entries
            if entry.name in readable and (not split or _split_of(entry) in ("", split))
        ]
        own = {label: self._name(label) for label in labels}
        if labels[0].coco_image:
            return _paired({entry.name: entry.name for entry in entries}, own, exact=True)
        earlier = {
            entry.name: self._name(old)
            for entry in entries
            if (old := self._upload.labels.get((role, entry.name))) and old.paired_by == "name"
        }
        # Every picture takes part, so that 1.png does not go to train/1.jpg because val/1.jpg has no mask.
        pictures = {entry.name: entry.case or entry.name for entry in entries}
        found = _paired(pictures, own)
        left = {
            label: name
            for label, name in own.items()
            if label not in found and not self.matches_any_image(label)
        }
        found |= _paired(_without(earlier, found), left, exact=True)
        inside = {label: name for label in left if label not in found and (name := _named_inside(label))}
        return found | _paired(_without(pictures, found), inside, exact=True)

    def _name(self, label: LabelFile) -> str:
        """Without what the journey has added: a copy number, and the folder that a zip wraps around it."""
        if label.coco_image:
            name = f"{folder_of(label.name)}/{label.coco_image.name}".lstrip("/")
        else:
            name = label.name if self._has_copy_numbers else strip_copy_number(label.name)
        top, slash, rest = name.partition("/")
        is_wrapper = slash and top not in self._folders and not split_of(top)
        return rest if is_wrapper else name

    @cached_property
    def _scenes(self) -> set[Words]:
        return {stem_words(entry.case or entry.name) for entry in self._entries}

    def _is_next_in_series(self, words: Words) -> bool:
        """Whether it differs from a picture's name or folder only in its numbers, as img_7 from img_3."""
        known = self._scenes | {location_words(entry.name) for entry in self._entries}
        return words not in known and _without_numbers(words) in set(map(_without_numbers, known))


def _paired(
    pictures: dict[str, str], labels: dict[LabelFile, str], exact: bool = False
) -> dict[LabelFile, str]:
    """`pair_names` for pictures and label files that go by the names given."""
    if not pictures or not labels:
        return {}
    names, files = list(pictures), list(labels)
    pairs = pair_names(list(pictures.values()), list(labels.values()), exact)
    return {files[label]: names[picture] for picture, label in pairs.items()}


def _without(pictures: dict[str, str], found: dict[LabelFile, str]) -> dict[str, str]:
    taken = set(found.values())
    return {picture: name for picture, name in pictures.items() if picture not in taken}


def _named_inside(label: LabelFile) -> str:
    """The picture that a Pascal VOC or LabelMe file says it describes."""
    if label.kind in ("voc", "labelme"):
        with contextlib.suppress(InputError):  # reported when the file is used
            return read_annotations(label.file).pictures[0].name.rpartition("/")[2]
    return ""


def _split_of(entry: SampleFiles) -> str:
    return split_of(folder_of(entry.name)) or entry.split


def _without_numbers(words: Sequence[str]) -> Words:
    return tuple("" if word.isdigit() else word for word in words)
