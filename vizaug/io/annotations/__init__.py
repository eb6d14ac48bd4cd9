"""From COCO, YOLO, Pascal VOC and LabelMe files to a sample's mask and objects.

`read_annotations` parses a file once, `settle_classes` numbers the classes of a whole data set, and
`annotate` decodes one picture's objects onto its sample.
"""

from vizaug.io.annotations.class_lists import CLASS_LIST_NAMES, ClassList, read_class_list
from vizaug.io.annotations.model import AnnotatedPicture, AnnotationFile, Format
from vizaug.io.annotations.painting import annotate
from vizaug.io.annotations.reading import annotation_format, read_annotations
from vizaug.io.annotations.table import ClassTable, settle_classes

__all__ = [
    "CLASS_LIST_NAMES",
    "AnnotatedPicture",
    "AnnotationFile",
    "ClassList",
    "ClassTable",
    "Format",
    "annotate",
    "annotation_format",
    "read_annotations",
    "read_class_list",
    "settle_classes",
]
