"""Detects an annotation file's format from its content, and parses it."""

import re
from pathlib import PurePath

from vizaug.core.errors import InputError
from vizaug.io.annotations.coco import read_coco
from vizaug.io.annotations.labelme import read_labelme
from vizaug.io.annotations.model import AnnotationFile, AnnotationFormat
from vizaug.io.annotations.parsing import decode_text, read_bytes, to_utf8
from vizaug.io.annotations.voc import read_voc
from vizaug.io.annotations.yolo import read_yolo
from vizaug.io.source import File, file_path, open_file, prefix_errors

_READERS = {"coco": read_coco, "yolo": read_yolo, "voc": read_voc, "labelme": read_labelme}
# The format of an empty file, by extension. Only YOLO allows one; otherwise the export failed.
_EMPTY_FILE_FORMATS: dict[str, AnnotationFormat] = {".txt": "yolo", ".xml": "voc", ".json": "labelme"}
NOT_ANNOTATIONS = "It is no COCO, YOLO, Pascal VOC or LabelMe file, so it is not used."
_SNIFF_BYTES = 2**14
_YOLO_ROW = re.compile(r"^[ \t]*-?\d[\d.e+]*([ \t,;]+[-+.\d][-+.\deE]*){3}", re.MULTILINE)


def detect_annotation_format(file: File) -> AnnotationFormat | None:
    """Returns the format, even of a damaged file, or None if it is no annotation file."""
    with prefix_errors(file_path(file)):
        with open_file(file) as stream:
            start = stream.read(_SNIFF_BYTES)
        if _is_empty(start):
            return _EMPTY_FILE_FORMATS.get(PurePath(file_path(file)).suffix.lower())
        format_ = _sniff_format(start)
        is_partial = len(start) == _SNIFF_BYTES
        if format_ is None and is_partial and decode_text(start, "ignore").lstrip().startswith("{"):
            return _sniff_format(read_bytes(file))  # the keys that identify the format may come last
        return format_


def read_annotations(file: File) -> AnnotationFile:
    """Parses a COCO, YOLO, Pascal VOC or LabelMe file. An image's outlines are decoded when it is used."""
    name = file_path(file)
    with prefix_errors(name):
        data = read_bytes(file)
        if _is_empty(data):
            if detect_annotation_format(file) != "yolo":
                raise InputError("The file is empty, as only YOLO's .txt files may be. Export it again.")
            return read_yolo(name, data)
        format_ = _sniff_format(data[:_SNIFF_BYTES]) or _sniff_format(data)
        if format_ is None:
            raise InputError(
                "This is not an annotation file that vizaug reads. Export the labels as COCO (with `images`, "
                "`annotations` and `categories`), YOLO, Pascal VOC or LabelMe."
            )
        return _READERS[format_](name, data)


def _is_empty(data: bytes) -> bool:
    return len(data) < _SNIFF_BYTES and not decode_text(data, "replace").strip()


def _sniff_format(data: bytes) -> AnnotationFormat | None:
    start = decode_text(data[:_SNIFF_BYTES], "replace").lstrip()
    # JSON after a comment or Markdown fence is invalid, but is detected so that the error names the line.
    if start.startswith("{") or (start.startswith(("//", "/*", "```")) and "{" in start):
        text = to_utf8(data, "replace")
        if b'"images"' in text and (b'"category_id"' in text or b'"categories"' in text):
            return "coco"
        is_labelme = re.search(rb'"shapes"\s*:\s*\[', text) and re.search(rb'"(image[PDH]|points")', text)
        return "labelme" if is_labelme else None
    if start.startswith("<"):
        root = re.search(r"<(?:\w+:)?(\w+)", re.sub(r"(?s)<!--.*?-->", "", start))
        return "voc" if root and root[1].lower() == "annotation" else None
    if re.search(r"[\0-\x08]", start):
        return None
    rows = [row for row in start.splitlines() if row.strip() and not row.lstrip().startswith("#")]
    return "yolo" if any(_YOLO_ROW.match(row) for row in rows[:2]) else None
