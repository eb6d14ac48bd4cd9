"""The files that make up each sample of a data set."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from vizaug.io.annotations import AnnotationFile, AnnotationFormat, ImageAnnotations
from vizaug.io.datasets.roles import FileGroup, Role


class Problem(NamedTuple):
    """A file that has no partner or cannot be read. `name` is its path inside the data set."""

    name: str
    reason: str

    @classmethod
    def from_warning(cls, name: str, warning: str) -> "Problem":
        """Files a warning under the sample's name, even if it is about the mask or annotation file."""
        return cls(name, warning.removeprefix(f"{name}: ").removeprefix(f"{name.rpartition('/')[2]}: "))

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


class Part(NamedTuple):
    """A further file of a sample.

    `name` is its key in `Sample.extras`, or the class of a "class_mask", which is painted as `number`.
    """

    file: str
    role: Role
    name: str = ""
    number: int = 0


@dataclass(slots=True)
class SampleFiles:
    """One sample's files, by their paths inside the data set.

    Attributes:
        channels: The image or volume, or one file for each of its bands or modalities.
        mask: Its mask file. If `mask_parts` make up the mask, the first of them.
        annotation: Its annotation file, or its entry in a file that many images share.
        folder: Its class, in a layout with one folder per class.
        case: With several `channels`, the path without the channel's name.
        extras: The files of `Sample.extras`. `EXTRA_KINDS` gives each role's kind.
        mask_parts: All files that make up the mask and its objects, unless that is one plain mask.
    """

    channels: tuple[str, ...]
    mask: str | None = None
    annotation: str | ImageAnnotations | None = None
    folder: str | None = None
    split: str = ""
    case: str = ""
    extras: tuple[Part, ...] = ()
    mask_parts: tuple[Part, ...] = ()

    @property
    def name(self) -> str:
        return self.channels[0]

    @property
    def mask_files(self) -> tuple[str, ...]:
        return tuple(part.file for part in self.mask_parts) or ((self.mask,) if self.mask else ())

    @property
    def pixel_files(self) -> tuple[str, ...]:
        """All its files but the annotations."""
        return (*self.channels, *self.mask_files, *(part.file for part in self.extras))

    @property
    def is_labelled(self) -> bool:
        return bool(self.mask or self.annotation or self.folder)

    def without_labels(self) -> "SampleFiles":
        """A copy with no mask or annotation file. `dataclasses.replace` is slow for a large data set."""
        return SampleFiles(self.channels, None, None, self.folder, self.split, self.case, self.extras)


@dataclass
class Layout:
    """A data set's structure, as inferred from its file names.

    Attributes:
        title: The kind of layout, such as "COCO".
        shared_files: The annotation files that each describe many images, such as COCO's.
        first_mask: A file that is named like a mask, whether or not it has a picture.
        unread_labels: The files among the problems that may hold labels.
        groups: The groups of files that form the samples.
        cases: For a sample of several files, its path without the group's name.
        corrections: The roles that the user has set.
        uncorrected: The layout without them.
    """

    entries: list[SampleFiles]
    title: str = ""
    annotation_format: AnnotationFormat | None = None
    shared_files: list[AnnotationFile] = field(default_factory=list)
    class_files: Mapping[str, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    first_mask: str = ""
    unread_labels: list[str] = field(default_factory=list)
    groups: list[FileGroup] = field(default_factory=list)
    cases: Mapping[str, str] = field(default_factory=dict)
    corrections: Mapping[str, Role] = field(default_factory=dict)
    uncorrected: "Layout | None" = None
