"""One visitor's uploads, and the rules for attaching label files that are uploaded separately.

A label file goes to the image that its name matches: in the open upload, or else in the only other upload
with a match. It changes no other image. A single file that matches nothing goes to the open image, unless its
name suggests another. Any other file is kept until its image is uploaded, or is refused with a reason.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from vizaug.core.errors import InputError
from vizaug.core.text import format_list
from vizaug.io.annotations import read_annotations
from vizaug.io.datasets.mask_pairing import look_like_masks
from vizaug.io.datasets.path_hints import has_mask_name
from vizaug.io.pairing import stem_words
from vizaug.io.raw_samples import read_any_mask
from vizaug.io.spool import SpooledFile
from vizaug.io.uploads.attach import AttachResult, attach_labels
from vizaug.io.uploads.label_files import LabelFile, classify_files
from vizaug.io.uploads.matching import LabelMatcher
from vizaug.io.uploads.upload import Upload, describe_broken_label


@dataclass
class UploadStore:
    """The uploads, and the label files not yet attached to one.

    Attributes:
        uploads: By id. A change replaces the Upload.
        waiting: Label files that have no picture yet, by title.
        open_id: The upload on screen, if any. It moves to the upload that last got a file.
        open_picture: The image on screen.
        notes: What was replaced or guessed.
        problems: Why a file is not used. Each names its file.
    """

    uploads: dict[str, Upload] = field(default_factory=dict)
    waiting: dict[str, LabelFile] = field(default_factory=dict)
    open_id: str | None = None
    open_picture: str = ""
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def add_files(self, files: Sequence[SpooledFile], new_id: str) -> None:
        """Opens files as a new upload, or as labels if they hold no images. Raises if none is readable."""
        upload = Upload.from_files(files)
        if self._holds_only_labels(upload):
            self.add_labels(files)
            return
        self.problems += [str(describe_broken_label(key, problem)) for key, problem in upload.broken.items()]
        self.uploads[new_id], self.open_id, self.open_picture = upload, new_id, ""
        self._offer_waiting(new_id)

    def add_labels(self, files: Sequence[SpooledFile]) -> None:
        labels, problems = classify_files(files)
        self._report(problems)
        dataset_files = [label for label in labels if not label.is_per_image]
        offers, unmatched = self._route([label for label in labels if label.is_per_image])
        errors = {label: _read_error(label) for label in unmatched}
        self.problems += filter(None, errors.values())
        unmatched = [label for label in unmatched if not errors[label]]
        # A class list goes wherever the label files that came with it go.
        if not offers and not unmatched and self.open_id:
            offers[self.open_id] = {}
        to_wait = [*unmatched, *dataset_files] if unmatched or not offers else []
        accepted = list(to_wait)
        for id_ in sorted(offers, key=lambda id_: id_ == self.open_id):
            result = self._attach(id_, offers[id_] | dict.fromkeys(dataset_files, ""))
            accepted += result.used.values()
            # A refused guess may belong to an image that is yet to be uploaded, so keep the file.
            guesses = [label for label in result.refused if label.paired_by == "guess"]
            to_wait += [guess for guess in guesses if stem_words(guess.name) and not _read_error(guess)]
        if replaced := [label for label in accepted if self.waiting.pop(label.title, None)]:
            self.notes.append(f"{_format_titles(replaced)}: Replaced the waiting file of that name.")
        self.waiting |= {label.title: label for label in to_wait}

    def use_for_open_picture(self, title: str) -> None:
        """Attaches an unattached file to the open image, at the user's request."""
        if self.open_id and title in self.waiting:
            label = replace(self.waiting[title], paired_by="user")
            if self._attach(self.open_id, {label: self.open_picture}).used:
                del self.waiting[title]

    def _holds_only_labels(self, upload: Upload) -> bool:
        """Whether the upload has no images, or only masks for images that were uploaded earlier."""
        names = [entry.name for entry in upload.pictures.entries]
        if not names:
            return True
        if not self.uploads or any(picture for _, picture in upload.labels):
            return False
        # A new 1.png may be a mask if an earlier 1.png was the mask of 1.jpg.
        mask_names = {
            label.name.rpartition("/")[2]
            for other in self.uploads.values()
            for (_, picture), label in other.labels.items()
            if label.kind == "mask"
            and label.paired_by == "name"
            and picture.lower().endswith(("jpg", "jpeg"))
        }
        are_named_masks = all(map(has_mask_name, names))
        if not are_named_masks and not (mask_names.issuperset(names) and look_like_masks(upload.tree, names)):
            return False
        masks = [LabelFile(name, upload.tree.file(name), "mask") for name in names]
        return any(LabelMatcher(other).pair(masks) for other in self.uploads.values())

    def _route(self, labels: list[LabelFile]) -> tuple[dict[str, dict[LabelFile, str]], list[LabelFile]]:
        """Returns each upload's new label files with their images, and the files that have no image."""
        matchers = {id_: LabelMatcher(upload) for id_, upload in self.uploads.items()} if labels else {}
        pairs = {id_: matcher.pair(labels) for id_, matcher in matchers.items()}
        counts = Counter(label.role for label in labels)
        offers: dict[str, dict[LabelFile, str]] = defaultdict(dict)
        unmatched, ambiguous = [], []
        for label in labels:
            ids = [id_ for id_ in matchers if label in pairs[id_] or matchers[id_].matches_any_image(label)]
            ids = [self.open_id] if self.open_id in ids else ids
            if len(ids) == 1 and label in pairs[ids[0]]:
                offers[ids[0]][label] = pairs[ids[0]][label]
            elif ids:
                ambiguous.append(label)
            elif (
                self.open_id
                and counts[label.role] == 1
                and matchers[self.open_id].may_belong_to(label, self.open_picture)
            ):
                offers[self.open_id][replace(label, paired_by="guess")] = self.open_picture
            else:
                unmatched.append(label)
        self._note_ambiguous(ambiguous)
        return offers, [*unmatched, *ambiguous]

    def _offer_waiting(self, id_: str) -> None:
        """Offers a new upload the unattached files, and those that were attached elsewhere by a guess."""
        upload = self.uploads[id_]
        guessed = {
            label: (other_id, key)
            for other_id, earlier in self.uploads.items()
            for key, label in earlier.labels.items()
            if label.paired_by == "guess"
        }
        waiting = [label for label in self.waiting.values() if label.is_per_image]
        if not guessed and not self.waiting:
            return
        matcher = LabelMatcher(upload)
        sources = {replace(label, paired_by="name"): label for label in (*waiting, *guessed)}
        offered = matcher.pair(sources)
        if not offered and len(self.uploads) == len(upload.data) == len(waiting) == 1:
            guess = replace(waiting[0], paired_by="guess")
            if matcher.may_belong_to(guess, upload.data.names[0]):
                offered, sources = {guess: upload.data.names[0]}, {guess: waiting[0]}
        dataset_files = [label for label in self.waiting.values() if not label.is_per_image]
        if offered or not waiting:
            offered |= dict.fromkeys(dataset_files, "")
        # Labels uploaded together with the images are newer, so they are kept.
        usable = upload.usable_labels
        offered = {label: target for label, target in offered.items() if (label.role, target) not in usable}
        for label in self._attach(id_, offered).used.values():
            source = sources.get(label, label)
            if source in guessed:
                self._detach(*guessed[source])
            elif label.is_per_image:
                del self.waiting[source.title]
        remaining = [label for label in self.waiting.values() if label.is_per_image]
        self._note_ambiguous([label for label in remaining if matcher.matches_any_image(label)])
        if not remaining:
            self.waiting = {title: label for title, label in self.waiting.items() if label not in offered}

    def _note_ambiguous(self, labels: list[LabelFile]) -> None:
        if labels:
            self.notes.append(
                f"{_format_titles(labels)}: Not used yet. The name fits several pictures, one that cannot "
                "be read, or one for which there is another file."
            )

    def _detach(self, id_: str, key: tuple[str, str]) -> None:
        labels = dict(self.uploads[id_].labels)
        self.notes.append(f"{labels.pop(key).title} has left {key[1]} for the picture that its name fits.")
        self.uploads[id_] = replace(self.uploads[id_], labels=labels)

    def _attach(self, id_: str, offered: Mapping[LabelFile, str]) -> AttachResult:
        before = self.uploads[id_]
        result = attach_labels(before, offered)
        self._report((label.title, _strip_file_name(why, label)) for label, why in result.refused.items())
        if result.used:
            self.notes += _describe_changes(before, result)
            after = result.upload
            newly_broken = [key for key in after.broken if key not in before.broken]
            self.problems += [str(describe_broken_label(key, after.broken[key])) for key in newly_broken]
            pictures = {picture for _, picture in result.used if picture}
            if id_ != self.open_id or (pictures and self.open_picture not in pictures):
                self.open_picture = min(pictures, default="")
            self.uploads[id_], self.open_id = after, id_
        return result

    def _report(self, problems: Iterable[tuple[str, str]]) -> None:
        """Adds one line for all files that share a reason."""
        by_reason = defaultdict(list)
        for name, reason in problems:
            by_reason[reason].append(name)
        self.problems += [f"{format_list(names)}: {reason}" for reason, names in by_reason.items()]


def _read_error(label: LabelFile) -> str:
    """Why a label file cannot be read, or "". Zipped files are not checked, since there may be many."""
    try:
        if not label.is_zipped and not label.listing:
            read_any_mask(label.file) if label.kind == "mask" else read_annotations(label.file)
    except InputError as error:
        return str(error)
    return ""


def _describe_changes(before: Upload, result: AttachResult) -> list[str]:
    """Notes on what may surprise the user: guesses, replaced labels, and files that had no effect."""
    after, used = result.upload, result.used
    notes = [
        f"{label.title} fits no picture's name, so it went to the open one, {picture}."
        for (_, picture), label in used.items()
        if label.paired_by == "guess"
    ]
    removed = {key: old for key, old in before.usable_labels.items() if after.labels.get(key) is not old}
    if pictures := dict.fromkeys(picture for _, picture in removed if picture):
        notes.append(f"Replaced the labels of {format_list(pictures, 3)}.")
    notes += [f"{used[key].title} replaced {label.title}." for key, label in removed.items() if not key[1]]
    if before.corrected and not after.corrected:
        notes.append("The new files take the place of your corrections to the labels.")
    old, new = before.corrected or before.data, after.corrected or after.data
    lists = [label for label in used.values() if label.kind in ("yaml", "list", "map")]
    if lists and new.labels.classes and old.labels == new.labels:
        notes.append(
            f"{_format_titles(lists)}: The classes stay as they were. Your corrections, a labels file, a "
            "COCO file or a data.yaml come before other class lists, and masks need one that says which id "
            "is which."
        )
    if any(label.kind in ("mask", "voc") for label in used.values()) and new.annotation_format is None:
        unused = [label for label in after.usable_labels.values() if label.kind == "voc"]
        why = "Beside masks, objects are used only with a class list that names them. Add a class_names.txt."
        notes += [f"{_format_titles(unused)}: {why}"] if unused else []
    return notes


def _format_titles(labels: Iterable[LabelFile]) -> str:
    return format_list((label.title for label in labels), 3)


def _strip_file_name(reason: str, label: LabelFile) -> str:
    name, colon, rest = reason.partition(": ")
    return rest if colon and name.endswith(label.name.rpartition("/")[2]) else reason
