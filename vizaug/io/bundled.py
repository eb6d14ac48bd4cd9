"""The samples that ship with the app.

`sample_data/index.json` lists them, the default first. An entry has an `id`, a `title`, a one-line `note` and
an `image` file. It may have `mask` and `objects` files, `classes` (names in order of id), `extras` (each as
its name, kind and file), `flip_idx`, `skeleton` and `is_volume`. An objects file lists rows with a `label`, a
`box` or four `corners`, and optionally `polygons` and `keypoints`, in the coordinates of `Sample`.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vizaug.core.errors import InputError
from vizaug.core.extra import Extra
from vizaug.core.paths import APP_DIR
from vizaug.core.sample import Sample
from vizaug.io.loading import LoadResult, load_with_notes

SAMPLE_DIR = APP_DIR / "sample_data"


@dataclass(frozen=True)
class BundledSample:
    """One entry of the index. No image is read until `load`."""

    id: str
    title: str
    note: str
    image: str
    mask: str | None = None
    objects: str | None = None
    flip_idx: tuple[int, ...] = ()
    skeleton: tuple[tuple[int, int], ...] = ()
    extras: tuple[tuple[str, Any, str], ...] = ()
    classes: tuple[str, ...] = ()
    is_volume: bool = False

    @property
    def image_path(self) -> Path:
        return SAMPLE_DIR / self.image

    @property
    def mask_path(self) -> Path | None:
        return SAMPLE_DIR / self.mask if self.mask else None

    def load(self) -> Sample:
        """Reads the files on every call, so the caller may modify the result."""
        return self.load_with_notes().sample

    def load_with_notes(self) -> LoadResult:
        """Reads the files like any user's, then adds the class names, objects and extras from the index."""
        loaded = load_with_notes(self.image_path, self.mask_path)
        fields = _read_objects(SAMPLE_DIR / self.objects) if self.objects else {}
        fields |= {"flip_idx": self.flip_idx or None, "skeleton": self.skeleton or None}
        fields["extras"] = {
            name: Extra(load_with_notes(SAMPLE_DIR / file).sample.image, kind)
            for name, kind, file in self.extras
        }
        scheme = loaded.scheme
        if self.classes:
            fields["classes"] = dict(enumerate(self.classes))
            scheme = scheme and replace(scheme, classes=fields["classes"])
        return replace(loaded, sample=loaded.sample.replace(**fields), scheme=scheme)


def bundled_samples() -> dict[str, BundledSample]:
    """Every bundled sample by id, the default first."""
    entries = _read_json(SAMPLE_DIR / "index.json")
    for entry in entries:
        entry |= {name: tuple(entry.get(name, ())) for name in ("flip_idx", "classes")}
        entry |= {name: tuple(map(tuple, entry.get(name, ()))) for name in ("skeleton", "extras")}
    return {entry["id"]: BundledSample(**entry) for entry in entries}


def _read_objects(path: Path) -> dict[str, Any]:
    """Reads an objects file as keyword arguments for `Sample`."""
    rows = _read_json(path)
    field, key = ("oriented_boxes", "corners") if "corners" in rows[0] else ("boxes", "box")
    fields = {field: [row[key] for row in rows], "box_labels": [row["label"] for row in rows]}
    if any("polygons" in row for row in rows):
        fields["instances"] = [row.get("polygons") for row in rows]
    if count := max((len(row.get("keypoints", ())) for row in rows), default=0):
        # Every object needs the same number of keypoints, so those that it lacks are invisible.
        invisible = [[0, 0, 0]] * count
        fields["keypoints"] = [(row.get("keypoints", []) + invisible)[:count] for row in rows]
    return fields


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path.name}: this bundled file is missing or damaged ({error}). Reinstall vizaug."
        ) from None
