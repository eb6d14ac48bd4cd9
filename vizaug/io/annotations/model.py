"""The data classes that every annotation format is parsed into."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import PurePosixPath
from typing import Any, Literal
from unicodedata import normalize

from vizaug.core.errors import InputError
from vizaug.io.notes import ReadWarning
from vizaug.io.pairing import common_prefix_length, stem_of
from vizaug.io.raster import NumpyArray
from vizaug.labels.rasterise import CroppedMask, Polygon, Size

AnnotationFormat = Literal["coco", "cvat", "label_studio", "labelme", "yolo", "dota", "voc", "table"]
# Of several formats in one data set, the first is used.
FORMAT_NAMES: dict[str, str] = {
    "labelme": "LabelMe", "coco": "COCO", "cvat": "CVAT", "label_studio": "Label Studio", "yolo": "YOLO",
    "dota": "DOTA", "voc": "Pascal VOC", "table": "Table",
}  # fmt: skip
# Formats in which many images share one file. The others have a file for each image.
SHARED_FORMATS = ("coco", "cvat", "label_studio", "table")
# Formats whose files list and number all their classes, and so need no class list.
SELF_DESCRIBING_FORMATS = ("coco", "cvat")
# How a file refers to a class: YOLO by number, the others by name.
ClassKey = int | str
Box = tuple[float, float, float, float]
# The class of regions that belong to no class, by LabelMe's name for it.
IGNORE = "__ignore__"


@dataclass(frozen=True)
class Category:
    """A class that a file lists or uses.

    Attributes:
        number: The file's id for it, if it has one.
        details: COCO's other fields, such as `supercategory` and `skeleton`.
    """

    key: ClassKey
    name: str
    number: int | None = None
    is_used: bool = True
    details: Mapping[str, Any] = field(default_factory=dict, compare=False)


@dataclass(frozen=True, eq=False)
class AnnotationShape:
    """An object, or one part of it, in the coordinates of `Sample`.

    Attributes:
        key: Its class.
        box: (x0, y0, x1, y1). If None, it is computed from the outline or keypoints.
        corners: (4, 2), the corners of a turned box. `box` is then computed from them.
        outline: Polygons, whose union is the object, or a binary mask.
        keypoints: (K, 3) as x, y, visible.
        group: Shapes of one class and one group are one object.
        id: The file's id for the object, by which another file can add to it.
        is_stuff: It is painted, but is no object, such as the sky.
        is_box: The outline is a plain rectangle, which is painted only if there are other outlines.
        is_crowd, is_difficult: COCO's `iscrowd`, and Pascal VOC's `difficult`.
    """

    key: ClassKey
    _: KW_ONLY
    box: Box | None = None
    corners: NumpyArray | None = None
    outline: Sequence[Polygon] | CroppedMask | None = None
    keypoints: NumpyArray | None = None
    group: float | str | None = None
    id: float | str | None = None
    is_stuff: bool = False
    is_box: bool = False
    is_crowd: bool = False
    is_difficult: bool = False


@dataclass(frozen=True)
class DecodeContext:
    """What a reader needs to decode one image's shapes. It also collects notes for the user."""

    size: Size
    keypoint_shape: tuple[int, int] | None = None
    keypoint_names: Sequence[str] = ()
    is_zero_based: bool = False
    has_oriented_boxes: bool = False
    has_track_ids: bool = False
    notes: list[str] = field(default_factory=list)

    def warn(self, message: str) -> None:
        self.notes.append(ReadWarning(message))


def no_shapes(_: DecodeContext) -> Iterable[AnnotationShape]:
    return ()


@dataclass(frozen=True, eq=False, slots=True)
class ImageAnnotations:
    """One image's entry in an annotation file.

    Attributes:
        source: The annotation file, for messages.
        name: The image's path as written, with forward slashes, or "". It is untrusted: match it against
            known files, and never open it.
        size: The declared (height, width), if there is one.
        shapes: Decodes the objects. It can be pickled.
        labels: The classes of the image as a whole, or None if the file gives it none.
        split: "train", "val" or "test", if the entry says so.
        upload_name: The file name without the prefix that a labelling tool's server gave it, or "".
        segment_file: In COCO panoptic, the name of its PNG file, as written. It is untrusted too.
    """

    source: str
    name: str
    size: Size | None
    shapes: Callable[[DecodeContext], Iterable[AnnotationShape]] = field(default=no_shapes, repr=False)
    labels: tuple[ClassKey, ...] | None = None
    split: str = ""
    upload_name: str = ""
    segment_file: str = ""

    def was_uploaded_as(self, path: str) -> bool:
        """Whether uploading the file at `path` would have led to this entry's name."""
        return bool(self.upload_name) and upload_stem(self.upload_name) == upload_stem(path)

    def names_other_image(self, path: str) -> bool:
        """Whether it names an image, and `path` matches neither that name nor the annotation file's."""
        target = _split_reversed(path)
        fits = (_match_score(target, _split_reversed(name))[0] for name in (self.name, self.source))
        return bool(self.name and path) and not any(fits) and not self.was_uploaded_as(path)


@dataclass(frozen=True, eq=False)
class AnnotationFile:
    """A parsed annotation file. Only those of `SHARED_FORMATS` describe several images.

    Attributes:
        has_objects: False if it only classifies whole images. Its classes then have no background.
        has_several_labels: An image can have any number of `labels`, and not just one.
        has_oriented_boxes: Some box is turned, so every object gets four corners.
        has_void: Pixels can belong to no class, so the classes need an ignore id.
        has_outlines: Some object has more than a box, so the images have masks.
        has_crowd, has_difficult: Its objects can be marked as crowds, or as difficult.
        is_zero_based: A Pascal VOC box has a coordinate below 1, so its tool counts pixels from 0.
        keypoint_count: The most keypoints that an object has.
        keypoint_names: The names of its keypoints, if it gives them by name and not in order.
        keypoint_lists: The names of the keypoints that it gives in order, for each class that has any.
        row_counts: How many of YOLO's rows are of each kind. See `count_rows`.
        companions: The other files that its entries read: panoptic PNG files, or a keypoints file.
    """

    name: str
    format: AnnotationFormat
    pictures: Sequence[ImageAnnotations] = field(repr=False)
    categories: Sequence[Category] = field(repr=False)
    _: KW_ONLY
    has_objects: bool = True
    has_several_labels: bool = False
    has_oriented_boxes: bool = False
    has_void: bool = False
    has_outlines: bool = False
    has_crowd: bool = False
    has_difficult: bool = False
    is_zero_based: bool = False
    keypoint_count: int = 0
    keypoint_names: tuple[str, ...] = ()
    keypoint_lists: tuple[tuple[str, ...], ...] = ()
    row_counts: Counter[str] = field(default_factory=Counter, repr=False)
    companions: tuple[str, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = ()

    @property
    def is_panoptic(self) -> bool:
        return self.has_void and self.format == "coco"

    def find_image(self, path: str) -> ImageAnnotations:
        """Returns the entry whose name shares the longest suffix with `path`.

        A single entry always matches, since images get renamed, unless it is a table's row.
        """
        if len(self.pictures) == 1 and self.format != "table":
            return self.pictures[0]
        target = _split_reversed(path)
        scores = [_match_score(target, _split_reversed(picture.name)) for picture in self.pictures]
        if not any(depth for depth, _ in scores):
            scores = [(int(picture.was_uploaded_as(path)), False) for picture in self.pictures]
        best = max(scores, default=(0, False))
        if not best[0]:
            example = f", such as {self.pictures[0].name}" if self.pictures else ""
            raise InputError(
                f"{self.name}: {path} is not among its {len(scores)} pictures{example}. "
                "Check that the two files belong together."
            )
        matches = [picture for picture, score in zip(self.pictures, scores, strict=True) if score == best]
        if len(matches) > 1:
            raise InputError(
                f"{self.name}: {path} could be its {matches[0].name} or its {matches[1].name}. "
                "Keep the picture in the folder that the file names."
            )
        return matches[0]


def upload_stem(path: str) -> str:
    """A file's stem as web servers store it: with underscores for spaces, and without other signs."""
    stem = PurePosixPath(_split_reversed(path)[0]).stem
    return re.sub(r"[^-\w.]", "", stem.replace(" ", "_")).casefold()


def _split_reversed(path: str) -> list[str]:
    """A path's components, from the file name up to the root."""
    return normalize("NFC", path).replace("\\", "/").split("/")[::-1]


def _match_score(first: list[str], second: list[str]) -> tuple[int, bool]:
    """How many parts agree, ignoring case and extension, and whether the file names are identical."""
    stems = [PurePosixPath(parts[0]).stem.casefold() for parts in (first, second)]
    if stems[0] != stems[1] and stem_of(first[0]) != stem_of(second[0]):  # an id may have dots of its own
        return 0, False
    folders = [[part.casefold() for part in parts[1:]] for parts in (first, second)]
    return 1 + common_prefix_length(folders), first[0] == second[0]
