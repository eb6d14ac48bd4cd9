"""Reads annotation files, such as COCO's and YOLO's, into a sample's mask, objects and label.

`read_annotations` parses a file, `build_class_table` numbers the classes of a whole data set, and
`apply_annotations` decodes one image's objects into its sample.
"""

from vizaug.io.annotations.class_lists import CLASS_LIST_NAMES, ClassList, read_class_list
from vizaug.io.annotations.class_table import ClassTable, build_class_table
from vizaug.io.annotations.model import SHARED_FORMATS, AnnotationFile, AnnotationFormat, ImageAnnotations
from vizaug.io.annotations.reading import detect_annotation_format, read_annotations
from vizaug.io.annotations.to_sample import apply_annotations

__all__ = [
    "CLASS_LIST_NAMES",
    "SHARED_FORMATS",
    "AnnotationFile",
    "AnnotationFormat",
    "ClassList",
    "ClassTable",
    "ImageAnnotations",
    "apply_annotations",
    "build_class_table",
    "detect_annotation_format",
    "read_annotations",
    "read_class_list",
]
