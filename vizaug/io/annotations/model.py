"""What every annotation format is read into."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import PurePosixPath
from typing import Any, Literal
from unicodedata import normalize

from vizaug.core.errors import InputError
from vizaug.io.raster import NumpyArray
from vizaug.labels.rasterise import CroppedMask, Polygon, Size

AnnotationFormat = Literal["coco", "yolo", "voc", "labelme"]
FORMAT_NAMES = {"coco": "COCO", "yolo": "YOLO", "voc": "Pascal VOC", "labelme": "LabelMe"}
# How a file refers to a class: YOLO by number, the others by name.
ClassKey = int | str
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Category:
    """A class that a file lists or uses.

    Attributes:
        number: The file's own id for it, if it gives one.
        details: What else COCO says of it, such as `supercategory` and `skeleton`.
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
        box: As the file gives it. Without one, the outline or keypoints are enclosed.
        outline: Polygons, which are united, or pixels. None if the file gives no outline.
        keypoints: (K, 3) as x, y, visible.
        group: Shapes of one class and one group are one object.
        is_box: Its outline is a plain rectangle, which is painted only among other outlines.
        is_crowd: It stands for many objects, as COCO's `iscrowd` says.
        is_difficult: Pascal VOC's `difficult`.
    """

    key: ClassKey
    _: KW_ONLY
    box: Box | None = None
    outline: Sequence[Polygon] | CroppedMask | None = None
    keypoints: NumpyArray | None = None
    group: float | str | None = None
    is_box: bool = False
    is_crowd: bool = False
    is_difficult: bool = False


@dataclass(frozen=True)
class DecodeContext:
    """What a reader must know to place one picture's shapes, and where it leaves notes for the user."""

    size: Size
    keypoint_shape: tuple[int, int] | None = None
    keypoint_names: Sequence[str] = ()
    is_zero_based: bool = False
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False, slots=True)
class ImageAnnotations:
    """One picture of an annotation file.

    Attributes:
        source: The annotation file, for messages.
        name: The picture's name or path as written, with forward slashes; "" if the file has none. It is
            the file's claim, and may point anywhere: match it against known files, and never open it.
        size: The declared (height, width), if there is one.
        shapes: Decodes the objects. It can be pickled.
    """

    source: str
    name: str
    size: Size | None
    shapes: Callable[[DecodeContext], Iterable[AnnotationShape]] = field(repr=False)

    def names_other_image(self, path: str) -> bool:
        """Whether it names a picture, and neither that name nor its file's own fits `path`."""
        fits = (_likeness(_parts(path), _parts(name))[0] for name in (self.name, self.source))
        return bool(self.name and path) and not any(fits)


@dataclass(frozen=True, eq=False)
class AnnotationFile:
    """A parsed file. Only COCO has other than one picture.

    Attributes:
        has_outlines: Some object has more than a box, so the pictures have masks.
        has_difficult: Its objects can be marked as difficult.
        counts_from_zero: A Pascal VOC box has a coordinate below 1, so its tool counts pixels from 0.
        keypoint_count: The most keypoints that an object has.
        keypoint_names: The names of its keypoints, if it gives them by name and not in order.
        keypoint_lists: The names of the keypoints that it gives in order, for each class that has any.
        notes: Choices made in reading that the user should hear of.
    """

    name: str
    format: AnnotationFormat
    pictures: Sequence[ImageAnnotations] = field(repr=False)
    categories: Sequence[Category] = field(repr=False)
    _: KW_ONLY
    has_outlines: bool = False
    has_difficult: bool = False
    is_zero_based: bool = False
    keypoint_count: int = 0
    keypoint_names: tuple[str, ...] = ()
    keypoint_lists: tuple[tuple[str, ...], ...] = ()
    notes: tuple[str, ...] = ()

    def find_image(self, path: str) -> ImageAnnotations:
        """The entry for the picture at `path`: the one whose name shares the longest ending with it.

        A file of one picture is taken to describe `path`, since pictures get renamed.
        """
        if len(self.pictures) == 1:
            return self.pictures[0]
        wanted = _parts(path)
        scores = [_likeness(wanted, _parts(picture.name)) for picture in self.pictures]
        best = max(scores, default=(0, False))
        if not best[0]:
            example = f", such as {self.pictures[0].name}" if self.pictures else ""
            raise InputError(
                f"{self.name}: {path} is not among its {len(scores)} pictures{example}. "
                "Check that the two files belong together."
            )
        found = [picture for picture, score in zip(self.pictures, scores, strict=True) if score == best]
        if len(found) > 1:
            raise InputError(
                f"{self.name}: {path} could be its {found[0].name} or its {found[1].name}. "
                "Keep the picture in the folder that the file names."
            )
        return found[0]


def _parts(path: str) -> list[str]:
    """From the file's name up to the root."""
    return normalize("NFC", path).replace("\\", "/").split("/")[::-1]


def _likeness(first: list[str], second: list[str]) -> tuple[int, bool]:
    """How many parts agree, whatever the case and extension; and whether the names are the very same."""
    if PurePosixPath(first[0]).stem.casefold() != PurePosixPath(second[0]).stem.casefold():
        return 0, False
    shared = 1
    while shared < min(len(first), len(second)) and first[shared].casefold() == second[shared].casefold():
        shared += 1
    return shared, first[0] == second[0]
