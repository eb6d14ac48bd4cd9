"""One visitor's uploads, and the rule by which a later file joins them.

A label file goes to the picture that its name fits: in the open upload, or else in the only other upload that
knows the name. It changes that picture and no other. A single file whose name fits nothing goes to the open
picture, unless something suggests that it is for another. Every other file waits for its picture, or is
refused with a reason.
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
    """
    Attributes:
        uploads: By id. A change replaces the Upload.
        waiting: Label files that have no picture yet, by title.
        open_id: The upload that the user is looking at, if any. It follows the files that are used.
        open_picture: The picture that the user is looking at in it.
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
        """Opens them as a new upload, which waiting labels join. Without pictures, they are labels.

        Raises:
            InputError: No picture can be read.
        """
        upload = Upload.from_files(files)
        if self._holds_only_labels(upload):
            self.add_labels(files)
            return
        self.problems += [str(describe_broken_label(key, each)) for key, each in upload.broken.items()]
        self.uploads[new_id], self.open_id, self.open_picture = upload, new_id, ""
        self._offer_waiting(new_id)

    def add_labels(self, files: Sequence[SpooledFile]) -> None:
        labels, problems = classify_files(files)
        self._report(problems)
        set_files = [label for label in labels if not label.is_per_image]
        offers, unplaced = self._route([label for label in labels if label.is_per_image])
        unplaced = [label for label in unplaced if self._is_readable(label)]
        # A class list goes wherever the label files that came with it go.
        if not offers and not unplaced and self.open_id:
            offers[self.open_id] = {}
        to_wait = [*unplaced, *set_files] if unplaced or not offers else []
        accepted = list(to_wait)
        for id_ in sorted(offers, key=lambda id_: id_ == self.open_id):
            joined = self._join(id_, offers[id_] | dict.fromkeys(set_files, ""))
            accepted += joined.used.values()
            # A guess that does not fit was a wrong guess, so the file's own picture may still come.
            guesses = [each for each in joined.refused if each.paired_by == "guess" and stem_words(each.name)]
            to_wait += [each for each in guesses if not _damage(each)]
        if again := [label for label in accepted if self.waiting.pop(label.title, None)]:
            self.notes.append(f"{_titles(again)}: Replaced the waiting file of that name.")
        self.waiting |= {label.title: label for label in to_wait}

    def use_for_open_picture(self, title: str) -> None:
        """The user's word that a waiting file is for the open picture."""
        if self.open_id and title in self.waiting:
            label = replace(self.waiting[title], paired_by="user")
            if self._join(self.open_id, {label: self.open_picture}).used:
                del self.waiting[title]

    def _holds_only_labels(self, upload: Upload) -> bool:
        """Whether its pictures, if it has any, are really masks for pictures that came earlier."""
        names = [entry.name for entry in upload.pictures.entries]
        if not names:
            return True
        if not self.uploads or any(picture for _, picture in upload.labels):
            return False
        # 1.png is named as a mask where it is the mask of 1.jpg.
        known = {
            label.name.rpartition("/")[2]
            for each in self.uploads.values()
            for (_, picture), label in each.labels.items()
            if label.kind == "mask"
            and label.paired_by == "name"
            and picture.lower().endswith(("jpg", "jpeg"))
        }
        if not all(has_mask_name(name) for name in names) and not (
            known.issuperset(names) and look_like_masks(upload.tree, names)
        ):
            return False
        masks = [LabelFile(name, upload.tree.file(name), "mask") for name in names]
        return any(LabelMatcher(each).pair(masks) for each in self.uploads.values())

    def _route(self, labels: list[LabelFile]) -> tuple[dict[str, dict[LabelFile, str]], list[LabelFile]]:
        """Each upload's new label files with their pictures, and the files that have no picture."""
        matchers = {id_: LabelMatcher(upload) for id_, upload in self.uploads.items()} if labels else {}
        pairs = {id_: matcher.pair(labels) for id_, matcher in matchers.items()}
        counts = Counter(label.role for label in labels)
        offers: dict[str, dict[LabelFile, str]] = defaultdict(dict)
        unplaced, unclear = [], []
        for label in labels:
            homes = [
                id_
                for id_, matcher in matchers.items()
                if label in pairs[id_] or matcher.matches_any_image(label)
            ]
            homes = [self.open_id] if self.open_id in homes else homes
            if len(homes) == 1 and label in pairs[homes[0]]:
                offers[homes[0]][label] = pairs[homes[0]][label]
            elif homes:
                unclear.append(label)
            elif (
                self.open_id
                and counts[label.role] == 1
                and matchers[self.open_id].may_belong_to(label, self.open_picture)
            ):
                offers[self.open_id][replace(label, paired_by="guess")] = self.open_picture
            else:
                unplaced.append(label)
        self._note_unclear(unclear)
        return offers, [*unplaced, *unclear]

    def _offer_waiting(self, id_: str) -> None:
        """A new upload takes the files that wait for its pictures, and those that went astray by a guess."""
        upload = self.uploads[id_]
        guessed = {
            label: (other, key)
            for other, each in self.uploads.items()
            for key, label in each.labels.items()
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
        set_files = [label for label in self.waiting.values() if not label.is_per_image]
        if offered or not waiting:
            offered |= dict.fromkeys(set_files, "")
        # What came with the pictures is newer.
        offered = {label: to for label, to in offered.items() if (label.role, to) not in upload.usable_labels}
        for label in self._join(id_, offered).used.values():
            source = sources.get(label, label)
            if source in guessed:
                self._take_back(*guessed[source])
            elif label.is_per_image:
                del self.waiting[source.title]
        left = [label for label in self.waiting.values() if label.is_per_image]
        self._note_unclear([label for label in left if matcher.matches_any_image(label)])
        if not left:
            self.waiting = {title: label for title, label in self.waiting.items() if label not in offered}

    def _note_unclear(self, labels: list[LabelFile]) -> None:
        if labels:
            self.notes.append(
                f"{_titles(labels)}: Not used yet. The name fits several pictures, one that cannot be read, "
                "or one for which there is another file."
            )

    def _take_back(self, id_: str, key: tuple[str, str]) -> None:
        labels = dict(self.uploads[id_].labels)
        self.notes.append(f"{labels.pop(key).title} has left {key[1]} for the picture that its name fits.")
        self.uploads[id_] = self.uploads[id_].with_labels(labels)

    def _join(self, id_: str, offered: Mapping[LabelFile, str]) -> AttachResult:
        before = self.uploads[id_]
        joined = attach_labels(before, offered)
        self._report((label.title, _without_name(why, label)) for label, why in joined.refused.items())
        if joined.used:
            self.notes += _changes(before, joined)
            after = joined.upload
            newly_broken = [key for key in after.broken if key not in before.broken]
            self.problems += [str(describe_broken_label(key, after.broken[key])) for key in newly_broken]
            pictures = {picture for _, picture in joined.used if picture}
            if id_ != self.open_id or (pictures and self.open_picture not in pictures):
                self.open_picture = min(pictures, default="")
            self.uploads[id_], self.open_id = after, id_
        return joined

    def _report(self, problems: Iterable[tuple[str, str]]) -> None:
        """One line for all files that share a reason."""
        by_reason = defaultdict(list)
        for name, reason in problems:
            by_reason[reason].append(name)
        self.problems += [f"{format_list(names)}: {reason}" for reason, names in by_reason.items()]

    def _is_readable(self, label: LabelFile) -> bool:
        if damage := _damage(label):
            self.problems.append(damage)
        return not damage


def _damage(label: LabelFile) -> str:
    """Why a file that is about to wait cannot be read, if so. A zip may hold too many to check."""
    try:
        if not label.is_zipped and not label.coco_image:
            read_any_mask(label.file) if label.kind == "mask" else read_annotations(label.file)
    except InputError as error:
        return str(error)
    return ""


def _changes(before: Upload, joined: AttachResult) -> list[str]:
    """What the user might not expect: guesses, labels that are gone, and files without effect."""
    after, used = joined.upload, joined.used
    notes = [
        f"{label.title} fits no picture's name, so it went to the open one, {picture}."
        for (_, picture), label in used.items()
        if label.paired_by == "guess"
    ]
    gone = {key: label for key, label in before.usable_labels.items() if after.labels.get(key) is not label}
    if pictures := dict.fromkeys(picture for _, picture in gone if picture):
        notes.append(f"Replaced the labels of {format_list(pictures, 3)}.")
    notes += [f"{used[key].title} replaced {label.title}." for key, label in gone.items() if not key[1]]
    if before.corrected and not after.corrected:
        notes.append("The new files take the place of your corrections to the labels.")
    old, new = before.corrected or before.data, after.corrected or after.data
    lists = [label for label in used.values() if label.kind in ("yaml", "list", "table")]
    if lists and new.labels.classes and old.labels == new.labels:
        notes.append(
            f"{_titles(lists)}: The classes stay as they were. Your corrections, a labels file, a COCO file "
            "or a data.yaml come before other class lists, and masks need one that says which id is which."
        )
    if any(label.kind in ("mask", "voc") for label in used.values()) and new.annotation_format is None:
        unused = [label for label in after.usable_labels.values() if label.kind == "voc"]
        why = "Beside masks, objects are used only with a class list that names them. Add a class_names.txt."
        notes += [f"{_titles(unused)}: {why}"] if unused else []
    return notes


def _titles(labels: Iterable[LabelFile]) -> str:
    return format_list((label.title for label in labels), 3)


def _without_name(reason: str, label: LabelFile) -> str:
    name, colon, rest = reason.partition(": ")
    return rest if colon and name.endswith(label.name.rpartition("/")[2]) else reason
