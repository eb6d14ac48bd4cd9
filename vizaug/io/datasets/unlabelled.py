"""Reports the images that lack labels, in a data set whose other images have them."""

from vizaug.io.annotations.model import FORMAT_NAMES, SHARED_FORMATS
from vizaug.io.annotations.tables.titles import is_image_name
from vizaug.io.datasets.entries import Layout, Problem, SampleFiles
from vizaug.io.datasets.path_hints import split_in_name
from vizaug.io.pairing import stem_words


def find_unlabelled(layout: Layout) -> list[Problem]:
    """A problem for each unlabelled image, except in a test split that has no labels at all."""
    has_masks = any(entry.mask for entry in layout.entries)
    if has_masks:
        reason = "It has no mask with a matching name."
    elif layout.annotation_format in SHARED_FORMATS:
        reason = f"No {FORMAT_NAMES[layout.annotation_format]} file lists it."
    elif layout.annotation_format == "yolo":
        reason = "It has no label file, which YOLO takes to mean no objects."
    elif layout.annotation_format:
        reason = "It has no annotation file with a matching name."
    else:
        reason = "It lies in no class's folder."
    labelled = [bool(entry.mask) if has_masks else entry.is_labelled for entry in layout.entries]
    splits = {entry.split for entry, has_labels in zip(layout.entries, labelled, strict=True) if has_labels}
    unlabelled = [
        entry
        for entry, has_labels in zip(layout.entries, labelled, strict=True)
        if splits and not has_labels and (entry.split != "test" or "test" in splits)
    ]
    unread = _match_unread_labels(unlabelled, layout.unread_labels)
    return [
        Problem(entry.name, f"Its labels may be in {file}, which is not read." if file else reason)
        for entry, file in zip(unlabelled, unread, strict=True)
    ]


def _match_unread_labels(entries: list[SampleFiles], unread: list[str]) -> list[str]:
    """For each entry, an unread file that is named after its image or its split, or ""."""
    if not entries or not unread:
        return [""] * len(entries)
    stems = {name: name.rpartition(".")[0] for name in unread if not is_image_name(name)}
    by_words = {words: name for name, stem in stems.items() if (words := stem_words(stem))}
    by_split = {split: name for name, stem in stems.items() if (split := split_in_name(stem))}
    return [by_words.get(stem_words(entry.name)) or by_split.get(entry.split, "") for entry in entries]
