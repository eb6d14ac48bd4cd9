"""The output folder: who may write to it, what is done already, and the files that sum it all up."""

import csv
import io
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from vizaug.cli.apply.job import Job, Made
from vizaug.core.errors import InputError
from vizaug.io.annotations.coco import category_keys
from vizaug.io.datasets.labels import Labels
from vizaug.io.datasets.labels_file import encode_labels

_STATE = ".vizaug"
_FORMULA_STARTS = tuple("=+-@\t\r'")


class OutputFolder:
    """Files appear whole or not at all, and a source counts as done only once all of its files are there."""

    def __init__(self, root: Path, job: Job, shard: str) -> None:
        self._root, self._job = root, job
        self._done = root / _STATE / "done"
        self._drafts = root / _STATE / f"drafts-{shard}"

    def __enter__(self) -> "OutputFolder":
        settings, wanted = self._root / _STATE / "run.json", self._job.identity()
        strangers = self._root.exists() and any(each.name != _STATE for each in self._root.iterdir())
        if strangers and not settings.exists():
            raise InputError(
                f"{self._root}: It holds other files, which are never overwritten. Name a new folder."
            )
        if not settings.exists():
            self._drafts.mkdir(parents=True, exist_ok=True)
            self._write(f"{_STATE}/run.json", json.dumps(wanted, indent=1).encode())
        found = json.loads(settings.read_bytes())
        if differing := [name for name in wanted if found.get(name) != wanted[name]]:
            raise InputError(
                f"{self._root}: It holds another run, which differs in: {', '.join(differing)}. "
                "Name a new folder."
            )
        self._drafts.mkdir(exist_ok=True)
        self._done.mkdir(exist_ok=True)
        return self

    def __exit__(self, *exception: object) -> None:
        shutil.rmtree(self._drafts, ignore_errors=True)

    def done(self) -> set[int]:
        return {int(path.stem) for path in self._done.glob("*.json")}

    def add(self, made: Made) -> None:
        for name, contents in made.files.items():
            self._write(name, contents)
        self._write(f"{_STATE}/done/{made.index}.json", json.dumps(made.records).encode())

    def sum_up(self) -> int:
        """Writes the manifest and annotation files for all that any shard has done, and counts that."""
        summed, records = None, []
        # Another shard may finish meanwhile, and whoever writes last must have seen everything.
        while (done := self.done()) != summed:
            records = [
                each
                for index in sorted(done)
                for each in json.loads((self._done / f"{index}.json").read_bytes())
            ]
            for name, contents in _summaries(self._job, records):
                self._write(name, contents)
            summed = done
        return len(records)

    def _write(self, name: str, contents: bytes) -> None:
        target, draft = self._root / name, self._drafts / f"{os.getpid()}.part"
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(contents)
        draft.replace(target)


def _summaries(job: Job, records: list[dict[str, Any]]) -> Iterator[tuple[str, bytes]]:
    yield "manifest.csv", _manifest(records)
    if job.data.labels.classes:
        yield "vizaug-labels.json", encode_labels(_labels(job, records))
    splits = dict.fromkeys(record["split"] for record in records)
    if job.annotations == "yolo":
        yield "data.yaml", _yolo_settings(job, list(splits))
    if job.annotations == "coco":
        for split in splits:
            own = [record for record in records if record["split"] == split and "objects" in record]
            yield f"{split}/annotations.json".lstrip("/"), _coco(job, own)


def _manifest(records: list[dict[str, Any]]) -> bytes:
    columns = [
        name
        for name in ("image", "mask", "source", "split", "seed", "partners", "label")
        if any(record.get(name) not in (None, "", []) for record in records)
    ]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    for record in records:
        cells = (record.get(name, "") for name in columns)
        texts = (json.dumps(cell) if isinstance(cell, list) else str(cell) for cell in cells)
        # A spreadsheet would run a name such as "=1+1.png".
        writer.writerow("'" + cell if cell.startswith(_FORMULA_STARTS) else cell for cell in texts)
    return text.getvalue().encode(errors="backslashreplace")


def _labels(job: Job, records: list[dict[str, Any]]) -> Labels:
    given = job.data.labels
    # A recipe may have rescaled floats, so their range is found anew when the copy is opened.
    ranges = {dtype: ends for dtype, ends in given.value_ranges.items() if "int" in dtype}
    names = given.names
    if job.annotations == "coco":
        keys = category_keys({category["id"]: category["name"] for category in _categories(job)})
        names = {keys[number]: id_ for id_, number in job.numbers.items() if number in keys}
    if not any("mask" in record for record in records):
        return Labels(
            "none", given.classes, ignore=given.ignore, remap=given.remap, names=names, value_ranges=ranges
        )
    ignore = next((record["ignore"] for record in records if record["ignore"] is not None), None)
    # Padding is 0 even where the classes count from 1.
    unlisted = sorted(
        {id_ for record in records for id_ in record.get("unlisted", ())} - {*given.classes, ignore}
    )
    classes = {**given.classes, **dict.fromkeys(unlisted, "padding")}
    return Labels("ids", classes, ignore=ignore, names=names, value_ranges=ranges)


def _yolo_settings(job: Job, splits: list[str]) -> bytes:
    classes, table = job.data.labels.classes, job.data._annotation_table
    named = {number: classes[id_] for id_, number in job.numbers.items() if id_ in classes}
    settings: dict[str, Any] = {split or "train": f"{split}/images".lstrip("/") for split in splits}
    settings["names"] = {
        number: named.get(number, f"class {number}") for number in range(max(named, default=-1) + 1)
    }
    if table is not None and table.keypoint_count:
        settings["kpt_shape"] = list(table.keypoint_shape or (table.keypoint_count, 3))
    if table is not None and table.flip_order:
        settings["flip_idx"] = list(table.flip_order)
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).encode()


def _coco(job: Job, records: list[dict[str, Any]]) -> bytes:
    images = []
    annotations: list[dict[str, Any]] = []
    for image_id, record in enumerate(records, start=1):
        height, width = record["size"]
        images.append(
            {
                "id": image_id,
                "file_name": record["image"].rsplit("/", 1)[-1],
                "width": width,
                "height": height,
            }
        )
        for row in record["objects"]:
            annotations.append({"id": len(annotations) + 1, "image_id": image_id, **row})
    return json.dumps({"images": images, "annotations": annotations, "categories": _categories(job)}).encode()


def _categories(job: Job) -> list[dict[str, Any]]:
    labels, table = job.data.labels, job.data._annotation_table
    joints = {"keypoints": list(table.keypoint_names)} if table is not None and table.keypoint_names else {}
    details, unused = {}, {}
    for category in reversed(job.data._categories):
        if category.key in labels.names:
            details[labels.names[str(category.key)]] = category.details
        elif category.number == 0:  # it is no class, but training code counts it
            unused[0] = {"id": 0, "name": category.name, **category.details}
    classes = {
        number: {"id": number, "name": labels.classes[id_], **joints, **details.get(id_, {})}
        for id_, number in job.numbers.items()
        if id_ in labels.classes
    }
    return list((unused | classes).values())
