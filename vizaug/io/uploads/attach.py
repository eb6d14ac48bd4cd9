"""Attaches new label files to an upload's images, keeping the old ones where the new cannot be used."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from vizaug.core.errors import InputError
from vizaug.io.annotations.model import FORMAT_NAMES
from vizaug.io.uploads.label_files import LabelFile
from vizaug.io.uploads.upload import LabelKey, Upload

# In order of preference.
_KINDS = ("mask", *FORMAT_NAMES)


@dataclass
class AttachResult:
    """Every offered file is in `used`, or in `refused` with the reason."""

    upload: Upload
    used: dict[LabelKey, LabelFile]
    refused: dict[LabelFile, str]


def attach_labels(upload: Upload, offered: Mapping[LabelFile, str]) -> AttachResult:
    """`offered` maps each file to its image, or to "" for a file about the whole data set."""
    refused: dict[LabelFile, str] = {}
    while pending := {label: picture for label, picture in offered.items() if label not in refused}:
        kinds = _choose_kinds(upload, pending)
        if wrong_kind := [label for label in pending if label.is_per_image and label.kind not in kinds]:
            refused |= dict.fromkeys(wrong_kind, _describe_kind_conflict(kinds))
            continue
        new = {(label.role, picture): label for label, picture in pending.items()}
        kept = {key: label for key, label in upload.labels.items() if not key[1] or label.kind in kinds}
        formats = {label.kind for label in upload.usable_labels.values() if label.is_per_image}
        # The user's corrections are dropped for a new labels file, or for another kind of labels.
        drops_corrections = ("labels", "") in new or (formats and formats.isdisjoint(kinds))
        corrections = None if drops_corrections else upload.corrections
        attached = replace(upload, labels=kept | new, corrections=corrections)
        try:
            errors = {
                label: why for key, label in new.items() if (why := _check_label(upload, attached, key))
            }
        except InputError as error:  # such as masks that are stored in two ways
            errors = dict.fromkeys(new.values(), str(error))
        if not errors:
            refused |= dict.fromkeys(set(pending) - set(new.values()), "Another file takes its place.")
            return AttachResult(attached, new, refused)
        refused |= errors
    return AttachResult(upload, {}, refused)


def _choose_kinds(upload: Upload, offered: Mapping[LabelFile, str]) -> set[str]:
    """The kinds of labels after attaching: masks, one annotation format, or masks with Pascal VOC.

    A new kind replaces the old only if no image would lose its labels.
    """
    labelled = {picture for _, picture in upload.usable_labels if picture}
    kinds: set[str] = {label.kind for (_, picture), label in upload.usable_labels.items() if picture}
    is_decided = False
    for kind in sorted(_KINDS, key=lambda kind: kind not in kinds):
        pictures = {picture for label, picture in offered.items() if label.kind == kind}
        if not pictures:
            continue
        if kind in kinds or kinds | {kind} == {"mask", "voc"}:
            kinds, is_decided = kinds | {kind}, True
        elif not is_decided and pictures >= labelled:
            kinds, is_decided = {kind}, True
    return kinds or {label.kind for (_, picture), label in upload.labels.items() if picture}


def _describe_kind_conflict(kinds: set[str]) -> str:
    names = ["masks" if kind == "mask" else f"{FORMAT_NAMES[kind]} annotations" for kind in sorted(kinds)]
    return (
        f"The upload has {' and '.join(names)}, but a data set takes one kind of labels. To change the kind, "
        "upload new labels for all its labelled pictures at once, on their own."
    )


def _check_label(before: Upload, after: Upload, key: LabelKey) -> str:
    """Why a new file cannot be used, or "". One that replaces labels or meets corrections is test-read."""
    if key in after.broken:
        return after.broken[key].reason
    if picture := key[1]:
        had_labels = any((role, picture) in before.usable_labels for role in ("mask", "annotation"))
        return after.load_error(picture) if had_labels or after.corrected else ""
    picture = next((picture for _, picture in before.usable_labels if picture), "")
    return after.load_error(picture) if picture and not before.load_error(picture) else ""
