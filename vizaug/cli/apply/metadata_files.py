"""The files that describe all outputs: the manifest, the labels file, data.yaml and COCO annotations."""

import csv
import io
import json
from collections.abc import Iterator
from typing import Any

import yaml

from vizaug.cli.apply.job import ApplyJob
from vizaug.cli.apply.object_encoding import dota_class_name
from vizaug.cli.apply.progress import OutputEntry
from vizaug.io.annotations.coco import category_keys
from vizaug.io.csv_export import encode_csv, escape_formula
from vizaug.io.datasets.labels import Labels, encode_labels
from vizaug.io.datasets.labels_file import LABELS_FILE_NAME
from vizaug.io.datasets.roles import EXTRA_KINDS, Role

LABEL_TABLE = "labels.csv"


def build_metadata_files(job: ApplyJob, outputs: list[OutputEntry]) -> Iterator[tuple[str, bytes]]:
    """Each file's path and contents."""
    yield "manifest.csv", _encode_manifest(outputs)
    if (
        job.data.labels.classes
        or _keeps_float_range(outputs)
        or any("extras" in output for output in outputs)
    ):
        yield LABELS_FILE_NAME, encode_labels(_output_labels(job, outputs))
    if not job.writer.has_class_folders and (labelled := [output for output in outputs if "label" in output]):
        yield LABEL_TABLE, _encode_label_table(job, labelled)
    splits = dict.fromkeys(output["split"] for output in outputs)
    if job.writer.object_format == "yolo":
        yield "data.yaml", _encode_data_yaml(job, outputs, list(splits))
    for split in splits:
        if in_split := [output for output in outputs if output["split"] == split and "objects" in output]:
            yield coco_path(split), _encode_coco(job, in_split)


def coco_path(split: str) -> str:
    return f"{split}/annotations.json".lstrip("/")


def _encode_manifest(outputs: list[OutputEntry]) -> bytes:
    columns = [
        name
        for name in ("image", "mask", "source", "split", "seed", "partners", "label")
        if any(output.get(name) not in (None, "", []) for output in outputs)
    ]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    for output in outputs:
        cells = (output.get(name, "") for name in columns)
        texts = (json.dumps(cell) if isinstance(cell, list) else str(cell) for cell in cells)
        writer.writerow(map(escape_formula, texts))
    return text.getvalue().encode(errors="backslashreplace")


def _encode_label_table(job: ApplyJob, outputs: list[OutputEntry]) -> bytes:
    """Each picture's class by name, or a column of 0 and 1 for each class. The manifest has mixed weights."""
    classes, table = job.data.labels.classes, job.data._annotation_table
    has_several = table is not None and table.has_several_labels
    rows: list[list[object]] = [["image", *(classes.values() if has_several else ["label"])]]
    for output in outputs:
        if isinstance(label := output["label"], int):
            rows.append([output["image"], classes[label]])
        elif has_several:
            rows.append([output["image"], *(int(label[id_] >= 0.5) for id_ in classes)])
        else:
            rows.append([output["image"], classes[label.index(max(label))]])
    return encode_csv(rows)


def _output_labels(job: ApplyJob, outputs: list[OutputEntry]) -> Labels:
    original = job.data.labels
    # The range of floats that a recipe rescaled is found anew when the copy is opened.
    keeps_floats = _keeps_float_range(outputs)
    ranges = {dtype: ends for dtype, ends in original.value_ranges.items() if "int" in dtype or keeps_floats}
    names = original.names
    if job.writer.object_format == "dota":
        names = {dota_class_name(name): id_ for id_, name in original.classes.items() if id_}
    elif any("objects" in output for output in outputs):
        keys = category_keys({category["id"]: category["name"] for category in _categories(job)})
        names = {keys[number]: id_ for id_, number in job.category_ids.items() if number in keys}
    elif not job.writer.has_class_folders and any("label" in output for output in outputs):
        names = {name: id_ for id_, name in original.classes.items()}
    if not any("mask" in output for output in outputs):
        return Labels(
            "none",
            original.classes,
            ignore=original.ignore,
            remap=original.remap,
            names=names,
            value_ranges=ranges,
            roles=_folder_roles(outputs),
        )
    ignore = next((output["ignore"] for output in outputs if output["ignore"] is not None), None)
    # Padding is 0 even where the classes count from 1.
    unlisted = {id_ for output in outputs for id_ in output.get("unlisted", ())} - {*original.classes, ignore}
    classes = {**original.classes, **dict.fromkeys(sorted(unlisted), "padding")}
    return Labels(
        "ids", classes, ignore=ignore, names=names, value_ranges=ranges, roles=_folder_roles(outputs)
    )


def _keeps_float_range(outputs: list[OutputEntry]) -> bool:
    return {output["rescaled"] for output in outputs if "rescaled" in output} == {False}


def _folder_roles(outputs: list[OutputEntry]) -> dict[str, Role]:
    """Without extras, the folders' names say what they hold."""
    role_of = {kind: role for role, kind in EXTRA_KINDS.items()}
    roles = {folder: role_of[kind] for output in outputs for folder, kind in output.get("extras", {}).items()}
    if roles:
        roles["images"] = "image"
        if any("mask" in output for output in outputs):
            roles["masks"] = "mask"
    return roles


def _encode_data_yaml(job: ApplyJob, outputs: list[OutputEntry], splits: list[str]) -> bytes:
    classes, table = job.data.labels.classes, job.data._annotation_table
    named = {number: classes[id_] for id_, number in job.category_ids.items() if id_ in classes}
    settings: dict[str, Any] = {split or "train": f"{split}/images".lstrip("/") for split in splits}
    count = max(named, default=-1) + 1
    settings["names"] = {number: named.get(number, f"class {number}") for number in range(count)}
    if table is not None and table.keypoint_count:
        settings["kpt_shape"] = list(table.keypoint_shape or (table.keypoint_count, 3))
    if table is not None and table.flip_order:
        settings["flip_idx"] = list(table.flip_order)
    if tasks := {output["task"] for output in outputs if "task" in output}:
        settings["task"] = min(tasks)  # four corners may be an oriented box or a polygon
    # Ultralytics assumes three channels, and reads grey pictures as three too.
    channels = {output.get("channels", 3) for output in outputs}
    if len(channels) == 1 and channels.isdisjoint((1, 3)):
        settings["channels"] = channels.pop()
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).encode()


def _encode_coco(job: ApplyJob, outputs: list[OutputEntry]) -> bytes:
    images = []
    annotations: list[dict[str, Any]] = []
    for image_id, output in enumerate(outputs, start=1):
        height, width = output["size"]
        name = output["image"].rsplit("/", 1)[-1]
        images.append({"id": image_id, "file_name": name, "width": width, "height": height})
        for row in output["objects"]:
            annotations.append({"id": len(annotations) + 1, "image_id": image_id, **row})
    return json.dumps({"images": images, "annotations": annotations, "categories": _categories(job)}).encode()


def _categories(job: ApplyJob) -> list[dict[str, Any]]:
    labels, table = job.data.labels, job.data._annotation_table
    joints: dict[str, Any] = (
        {"keypoints": list(table.keypoint_names)} if table is not None and table.keypoint_names else {}
    )
    if table is not None and table.skeleton:
        joints["skeleton"] = [[start + 1, end + 1] for start, end in table.skeleton]  # COCO counts from 1
    details, unused = {}, {}
    for category in reversed(job.data._categories):
        if category.key in labels.names:
            details[labels.names[str(category.key)]] = category.details
        elif category.number == 0:  # not a class here, but training code counts it
            unused[0] = {"id": 0, "name": category.name, **category.details}
    classes = {
        number: {"id": number, "name": labels.classes[id_], **joints, **details.get(id_, {})}
        for id_, number in job.category_ids.items()
        if id_ in labels.classes
    }
    if table is not None and table.keypoint_count:
        _name_all_keypoints(list(classes.values()))
    return list((unused | classes).values())


def _name_all_keypoints(categories: list[dict[str, Any]]) -> None:
    """Every object is written with all keypoints, so each category must name as many as the longest list."""
    lists = [names if isinstance(names := category.get("keypoints"), list) else [] for category in categories]
    if longest := max(lists, key=len, default=[]):
        for category, names in zip(categories, lists, strict=True):
            category["keypoints"] = [*names, *longest[len(names) :]]
