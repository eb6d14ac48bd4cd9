"""Finds the image in an upload that a label file belongs to."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from vizaug.core.errors import InputError
from vizaug.io.annotations import read_annotations
from vizaug.io.annotations.model import upload_stem
from vizaug.io.datasets.entries import SampleFiles
from vizaug.io.datasets.path_hints import folder_of, has_mask_name, mask_set_name, mask_set_rank, split_of
from vizaug.io.pairing import Words, location_words, pair_names, stem_of, stem_words
from vizaug.io.uploads.label_files import LabelFile, strip_copy_number
from vizaug.io.uploads.upload import Upload


class LabelMatcher:
    """Compares label files with the names of one upload's images."""

    def __init__(self, upload: Upload) -> None:
        self._upload, self._entries = upload, upload.pictures.entries
        self._folders = {part for entry in self._entries for part in folder_of(entry.name).split("/")}
        self._has_copy_numbers = any(strip_copy_number(image.name) != image.name for image in self._entries)

    def pair(self, labels: Iterable[LabelFile]) -> dict[LabelFile, str]:
        """Maps each label file whose name matches exactly one readable image to that image."""
        groups = defaultdict(list)
        for label in labels:
            if stem_words(name := self._match_name(label)) or location_words(name):
                set_name = mask_set_name(label.name) if label.kind == "mask" else ""
                groups[label.kind, set_name, label.split, label.shared_file].append(label)
        candidates = defaultdict(list)
        for (kind, set_name, split, _), group in groups.items():
            for label, picture in self._pair_group(group, split).items():
                candidates[kind, picture].append(((mask_set_rank(set_name), set_name), label))
        paired = {}
        for (_, picture), ranked in candidates.items():
            # The set likeliest to hold class ids wins. A tie goes to the first, if all are from one zip.
            rank, best = min(ranked, key=lambda pair: pair[0])
            if all(label.origin is best.origin for other, label in ranked if other == rank):
                paired[best] = picture
        return paired

    def matches_any_image(self, label: LabelFile) -> bool:
        """Whether its name matches any image here, even an unreadable one or several."""
        return bool(words := stem_words(self._match_name(label))) and words in self._image_words

    def may_belong_to(self, label: LabelFile, picture: str) -> bool:
        """Whether a file whose name matches no image could be for `picture`, judging by its names."""
        if label.listing:
            return False
        name = label.name if self._has_copy_numbers else strip_copy_number(label.name)
        hints = (stem_words(name), location_words(name), stem_words(_read_image_name(label)))
        if any(words and self._is_next_in_series(words) for words in hints):
            return False
        if not stem_words(name):  # such as seg.nii.gz, unless folders name the cases
            return not (location_words(name) and location_words(picture))
        current = self._upload.usable_labels.get((label.role, picture))
        if current is not None and current.paired_by == "name":
            return False
        return len(self._entries) == 1 or not has_mask_name(name.rpartition("/")[2])

    def _pair_group(self, labels: list[LabelFile], split: str) -> dict[LabelFile, str]:
        """Pairs by the file's name, then by the name of the file it replaces, then by the name inside it."""
        readable, role = set(self._upload.data.names), labels[0].role
        entries = [entry for entry in self._entries if entry.name in readable and _may_be_in(entry, split)]
        names = {label: self._match_name(label) for label in labels}
        if labels[0].listing:
            return _pair_by_name({entry.name: entry.name for entry in entries}, names, exact=True)
        previous = {
            entry.name: self._match_name(old)
            for entry in entries
            if (old := self._upload.labels.get((role, entry.name))) and old.paired_by == "name"
        }
        # Match against all images, so that 1.png is ambiguous between train/1.jpg and val/1.jpg.
        pictures = {entry.name: entry.case or entry.name for entry in entries}
        pairs = _pair_by_name(pictures, names)
        rest = {file: names[file] for file in names if not (file in pairs or self.matches_any_image(file))}
        pairs |= _pair_by_name(_drop_paired(previous, pairs), rest, exact=True)
        inside = {file: name for file in rest if file not in pairs and (name := _read_image_name(file))}
        return pairs | _pair_by_name(_drop_paired(pictures, pairs), inside, exact=True)

    def _match_name(self, label: LabelFile) -> str:
        """The name to match by, without a browser's copy number or a zip's top folder."""
        if label.listing:
            listed = label.listing.name
            if label.listing.upload_name and stem_of(listed) not in self._stems:
                original = self._uploaded_names.get(upload_stem(label.listing.upload_name))
                listed = original or label.listing.upload_name
            name = f"{folder_of(label.name)}/{listed}".lstrip("/")
        else:
            name = label.name if self._has_copy_numbers else strip_copy_number(label.name)
        top, slash, rest = name.partition("/")
        is_wrapper = slash and top not in self._folders and not split_of(top)
        return rest if is_wrapper else name

    @cached_property
    def _stems(self) -> set[str]:
        return {stem_of(entry.name) for entry in self._entries}

    @cached_property
    def _uploaded_names(self) -> dict[str, str]:
        """Each image's file name, by the stem that a labelling tool's server would give it."""
        return {upload_stem(entry.name): entry.name.rpartition("/")[2] for entry in self._entries}

    @cached_property
    def _image_words(self) -> set[Words]:
        return {stem_words(entry.case or entry.name) for entry in self._entries}

    def _is_next_in_series(self, words: Words) -> bool:
        """Whether it differs from an image's name or folder only in its numbers, as img_7 from img_3."""
        known = self._image_words | {location_words(entry.name) for entry in self._entries}
        return words not in known and _blank_numbers(words) in set(map(_blank_numbers, known))


def _pair_by_name(
    pictures: dict[str, str], labels: dict[LabelFile, str], exact: bool = False
) -> dict[LabelFile, str]:
    """Calls `pair_names`. Both arguments map an item to the name that it is matched by."""
    if not pictures or not labels:
        return {}
    names, files = list(pictures), list(labels)
    pairs = pair_names(list(pictures.values()), list(labels.values()), exact)
    return {files[label]: names[picture] for picture, label in pairs.items()}


def _drop_paired(pictures: dict[str, str], pairs: dict[LabelFile, str]) -> dict[str, str]:
    taken = set(pairs.values())
    return {picture: name for picture, name in pictures.items() if picture not in taken}


def _read_image_name(label: LabelFile) -> str:
    """The image name written in a Pascal VOC or LabelMe file."""
    if label.kind in ("voc", "labelme"):
        with contextlib.suppress(InputError):  # reported when the file is used
            return read_annotations(label.file).pictures[0].name.rpartition("/")[2]
    return ""


def _may_be_in(entry: SampleFiles, split: str) -> bool:
    return not split or (split_of(folder_of(entry.name)) or entry.split) in ("", split)


def _blank_numbers(words: Sequence[str]) -> Words:
    return tuple("" if word.isdigit() else word for word in words)
