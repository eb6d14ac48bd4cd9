"""The files that make up each sample of a data set."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from vizaug.io.annotations import AnnotationFile, AnnotationFormat, ImageAnnotations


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


@dataclass(slots=True)
class SampleFiles:
    """One sample's files, by their paths inside the data set.

    Attributes:
        channels: The image or volume; in nnU-Net's layout, one file for each channel.
        annotation: Its annotation file, or its entry in a COCO file.
        folder: Its class, in a layout with one folder per class.
        case: In nnU-Net's layout, the path without the channel's number.
    """

    channels: tuple[str, ...]
    mask: str | None = None
    annotation: str | ImageAnnotations | None = None
    folder: str | None = None
    split: str = ""
    case: str = ""

    @property
    def name(self) -> str:
        return self.channels[0]

    @property
    def is_labelled(self) -> bool:
        return bool(self.mask or self.annotation or self.folder)

    def without_labels(self) -> "SampleFiles":
        """A copy with no mask or annotation file. `dataclasses.replace` is slow for a large data set."""
        return SampleFiles(self.channels, None, None, self.folder, self.split, self.case)


@dataclass
class Layout:
    """A data set's structure, as inferred from its file names.

    Attributes:
        title: The kind of layout, such as "COCO".
        first_mask: A file that is named like a mask, whether or not it has a picture.
    """

    entries: list[SampleFiles]
    title: str = ""
    annotation_format: AnnotationFormat | None = None
    coco_files: list[AnnotationFile] = field(default_factory=list)
    class_files: Mapping[str, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    first_mask: str = ""
