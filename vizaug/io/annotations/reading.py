"""Detects an annotation file's format from its content, and parses it."""

import re
from pathlib import PurePath

from vizaug.core.errors import InputError
from vizaug.core.text import format_list
from vizaug.io.annotations.coco import read_coco
from vizaug.io.annotations.cvat import read_cvat
from vizaug.io.annotations.dota import is_dota_line, read_dota
from vizaug.io.annotations.label_studio import read_label_studio
from vizaug.io.annotations.labelme import read_labelme
from vizaug.io.annotations.model import AnnotationFile, AnnotationFormat
from vizaug.io.annotations.other_formats import describe_other_format
from vizaug.io.annotations.parsing import decode_text, read_bytes, to_utf8
from vizaug.io.annotations.tables.reading import is_table_name, read_table
from vizaug.io.annotations.voc import read_voc
from vizaug.io.annotations.yolo import read_yolo
from vizaug.io.source import File, file_path, open_file, prefix_errors

_READERS = {
    "coco": read_coco,
    "yolo": read_yolo,
    "voc": read_voc,
    "labelme": read_labelme,
    "cvat": read_cvat,
    "label_studio": read_label_studio,
    "dota": read_dota,
}
# The format of an empty file, by extension. Only YOLO allows one; otherwise the export failed.
_EMPTY_FILE_FORMATS: dict[str, AnnotationFormat] = {".txt": "yolo", ".xml": "voc", ".json": "labelme"}
_KNOWN = "COCO, YOLO, Pascal VOC, LabelMe, CVAT, Label Studio or DOTA"
NOT_ANNOTATIONS = f"It is no {_KNOWN} file, so it is not used."
_SNIFF_BYTES = 2**14
_CONTROL_CHARACTER = re.compile(r"[\0-\x08]")
_YOLO_ROW = re.compile(r"^[ \t]*-?\d[\d.e+]*([ \t,;]+[-+.\d][-+.\deE]*){3}", re.MULTILINE)


def detect_annotation_format(file: File) -> AnnotationFormat | None:
    """Returns the format, even of a damaged file, or None if it is no annotation file."""
    if is_table_name(file_path(file)):
        return "table"
    with prefix_errors(file_path(file)):
        with open_file(file) as stream:
            start = stream.read(_SNIFF_BYTES)
        if _is_empty(start):
            return _EMPTY_FILE_FORMATS.get(PurePath(file_path(file)).suffix.lower())
        format_ = _sniff_format(start)
        is_partial = len(start) == _SNIFF_BYTES
        if format_ is None and is_partial and decode_text(start, "ignore").lstrip().startswith(("{", "[")):
            return _sniff_format(read_bytes(file))  # the keys that identify the format may come last
        return format_


def read_annotations(file: File) -> AnnotationFile:
    """Parses a file of any format in `FORMAT_NAMES`. An image's outlines are decoded when it is used."""
    name = file_path(file)
    with prefix_errors(name):
        data = read_bytes(file)
        if is_table_name(name):
            return read_table(name, data)
        if _is_empty(data):
            if detect_annotation_format(file) != "yolo":
                raise InputError(
                    "The file is empty, as only YOLO's and DOTA's text files may be. Export it again."
                )
            return read_yolo(name, data)
        format_ = _sniff_format(data[:_SNIFF_BYTES]) or _sniff_format(data)
        if format_ is None:
            raise InputError(
                describe_other_format(decode_text(data[:_SNIFF_BYTES], "replace"))
                or f"This is {_describe_content(data)}, and not an annotation file that vizaug reads. Export "
                f"the labels as {_KNOWN}."
            )
        return _READERS[format_](name, data)


def is_empty_file(file: File) -> bool:
    with open_file(file) as stream:
        return _is_empty(stream.read(_SNIFF_BYTES))


def is_text_file(file: File) -> bool:
    """Whether both its extension and its content are those of text, so that it cannot be a mask."""
    if PurePath(file_path(file)).suffix.lower() not in (
        *_EMPTY_FILE_FORMATS,
        ".csv",
        ".tsv",
        ".jsonl",
        ".yaml",
    ):
        return False
    with prefix_errors(file_path(file)), open_file(file) as stream:
        return not _CONTROL_CHARACTER.search(decode_text(stream.read(_SNIFF_BYTES), "replace"))


def _describe_content(data: bytes) -> str:
    start = decode_text(data[:_SNIFF_BYTES], "replace").lstrip()
    if start.startswith("<") and (root := _xml_root(start)):
        return f"XML that starts with <{root[:40]}>"
    if start.startswith(("{", "[")):
        keys = dict.fromkeys(re.findall(r'"(\w{1,40})"\s*:', start))
        return f"JSON with the keys {format_list(keys)}" if keys else "JSON without keys"
    return "binary data" if _CONTROL_CHARACTER.search(start) else "text in an unknown format"


def _xml_root(text: str) -> str:
    root = re.search(r"<(?:\w+:)?(\w+)", re.sub(r"(?s)<!--.*?-->", "", text))
    return root[1].lower() if root else ""


def _is_label_studio(text: bytes) -> bool:
    """Whether JSON holds its tasks, or their short form, JSON-MIN."""
    has_results = re.search(rb'"(annotations|completions)"\s*:\s*\[', text) and b'"result"' in text
    is_task = has_results and re.search(rb'"(from_name|was_cancelled|completed_by|data)"\s*:', text)
    return bool(is_task) or (b'"annotation_id"' in text and b'"annotator"' in text and b'"lead_time"' in text)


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
        return "labelme" if is_labelme else "label_studio" if _is_label_studio(text) else None
    if start.startswith("[") and _is_label_studio(to_utf8(data, "replace")):
        return "label_studio"
    if start.startswith("<"):
        root = _xml_root(start)
        if root == "annotations" and re.search(r"<(version>|meta>|image\s)", start):
            return "cvat"
        return "voc" if root == "annotation" else None
    if _CONTROL_CHARACTER.search(start):
        return None
    rows = [row for row in start.splitlines() if row.strip() and not row.lstrip().startswith("#")]
    if any(map(is_dota_line, rows[:2])):
        return "dota"
    is_yolo = any(_YOLO_ROW.match(row) for row in rows[:2])
    return "yolo" if is_yolo and not describe_other_format(start) else None
