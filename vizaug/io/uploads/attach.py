"""Gives an upload's pictures new label files, and keeps the old ones where the new cannot be used."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from vizaug.core.errors import InputError
from vizaug.io.annotations.model import FORMAT_NAMES
from vizaug.io.uploads.label_files import LabelFile
from vizaug.io.uploads.upload import LabelKey, Upload

# In the order in which a data set prefers them.
_KINDS = ("mask", "coco", "labelme", "yolo", "voc")


@dataclass
class AttachResult:
    """`used` and `refused` together hold every file that was offered. `refused` gives the reason."""

    upload: Upload
    used: dict[LabelKey, LabelFile] = field(default_factory=dict)
    refused: dict[LabelFile, str] = field(default_factory=dict)


def attach_labels(upload: Upload, offered: Mapping[LabelFile, str]) -> AttachResult:
    """`offered` gives each file's picture, or "" for a file about the whole data set."""
    refused: dict[LabelFile, str] = {}
    while left := {label: picture for label, picture in offered.items() if label not in refused}:
        kinds = _kinds_after(upload, left)
        if misfits := [label for label in left if label.is_per_image and label.kind not in kinds]:
            refused |= dict.fromkeys(misfits, _one_format(kinds))
            continue
        new = {(label.role, picture): label for label, picture in left.items()}
        kept = {key: label for key, label in upload.labels.items() if not key[1] or label.kind in kinds}
        formats = {label.kind for label in upload.usable_labels.values() if label.is_per_image}
        # Corrections give way to a labels file, and do not carry over to another kind of labels.
        is_new_start = ("labels", "") in new or (formats and formats.isdisjoint(kinds))
        joined = (upload.with_corrections(None) if is_new_start else upload).with_labels(kept | new)
        try:
            faults = {label: why for key, label in new.items() if (why := _fault(upload, joined, key))}
        except InputError as error:  # such as masks that are stored in two ways
            faults = dict.fromkeys(new.values(), str(error))
        if not faults:
            shadowed = set(left) - set(new.values())
            return AttachResult(
                joined, new, refused | dict.fromkeys(shadowed, "Another file takes its place.")
            )
        refused |= faults
    return AttachResult(upload, {}, refused)


def _kinds_after(upload: Upload, offered: Mapping[LabelFile, str]) -> set[str]:
    """A data set has masks, or annotations in one format, or both where these are Pascal VOC's.

    Another kind takes over only if no picture loses its labels by that.
    """
    current = {picture: label for (_, picture), label in upload.usable_labels.items() if picture}
    kinds: set[str] = {label.kind for (_, picture), label in upload.usable_labels.items() if picture}
    is_settled = False
    for kind in sorted(_KINDS, key=lambda kind: kind not in kinds):
        pictures = {picture for label, picture in offered.items() if label.kind == kind}
        if not pictures:
            continue
        if kind in kinds or kinds | {kind} == {"mask", "voc"}:
            kinds, is_settled = kinds | {kind}, True
        elif not is_settled and pictures >= current.keys():
            kinds, is_settled = {kind}, True
    return kinds or {label.kind for (_, picture), label in upload.labels.items() if picture}


def _one_format(kinds: set[str]) -> str:
    names = ["masks" if kind == "mask" else f"{FORMAT_NAMES[kind]} annotations" for kind in sorted(kinds)]
    return (
        f"The upload has {' and '.join(names)}, but a data set takes one kind of labels. To change the kind, "
        "upload new labels for all its labelled pictures at once, on their own."
    )


def _fault(before: Upload, after: Upload, key: LabelKey) -> str:
    """Opening reads only a spread of the files, so a file that would cost the user something is read here."""
    if key in after.broken:
        return after.broken[key].reason
    if picture := key[1]:
        had_labels = ("mask", picture) in before.usable_labels or (
            "annotation",
            picture,
        ) in before.usable_labels
        return after.load_error(picture) if had_labels or after.corrected else ""
    picture = next((picture for _, picture in before.usable_labels if picture), "")
    return after.load_error(picture) if picture and not before.load_error(picture) else ""
