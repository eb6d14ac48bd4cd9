"""Checks that an existing output folder belongs to the same run. Nothing here writes."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tqdm import tqdm

from vizaug.cli.apply.job import ApplyJob
from vizaug.cli.apply.progress import OutputEntry, ProgressRecord, read_json
from vizaug.core.errors import InputError
from vizaug.core.text import format_list
from vizaug.io.datasets.unfinished import SETTINGS_FILE, STATE_FOLDER

STATE_VERSION = 2


def check_settings(root: Path, job: ApplyJob) -> bool:
    """Refuses the folder of another run. False if its settings are missing, damaged or of version 1."""
    # Listed first: a command that starts meanwhile writes its settings before any other file.
    has_files = root.exists() and any(path.name != STATE_FOLDER for path in root.iterdir())
    if has_files and not (root / SETTINGS_FILE).exists():
        raise InputError(f"{root}: It holds other files, which are never overwritten. Name a new folder.")
    stored = read_json(root / SETTINGS_FILE, dict[str, Any])
    if not stored:
        return False
    version = stored.get("version", 1)
    if version not in (1, STATE_VERSION):
        raise InputError(f"{root}: A newer vizaug wrote it. Upgrade vizaug, or name a new folder.")
    stored["splits"] = bool(stored.get("splits"))  # version 1 counted the copied samples
    if differing := [name for name, value in job.settings.items() if stored.get(name) != value]:
        raise InputError(
            f"{root}: It holds another run, which differs in: {', '.join(differing)}. Name a new folder."
        )
    return bool(version == STATE_VERSION)


def check_sources(root: Path, job: ApplyJob, records: Iterable[ProgressRecord]) -> None:
    """Refuses to replace the outputs of pictures that DATA no longer has: they cannot be made again."""
    written = [record for record in records if any((root / name).exists() for name in record.files)]
    for record in written:
        if record.source not in job.index_of:
            raise _missing_source_error(root, record.source, record.files)
    if written and all(
        record.picture != job.checksums.picture(job.index_of[record.source]) for record in written
    ):
        raise InputError(
            f"{root}: It holds another run, which differs in: data. The pictures have the same names, but "
            "other contents. Name a new folder."
        )


def rebuild_records(
    root: Path, job: ApplyJob, earlier: Mapping[str, list[OutputEntry]]
) -> list[ProgressRecord]:
    """Rebuilds lost or outdated progress records, by computing the outputs again and comparing them."""
    records = []
    for source, outputs in tqdm(earlier.items(), "Comparing", unit="sample", leave=False, disable=None):
        images = [output["image"] for output in outputs if (root / output["image"]).exists()]
        if source not in job.index_of:
            if images:
                raise _missing_source_error(root, source, images)
            continue
        result = job[job.index_of[source]]
        for name in [*images, *result.files]:
            if (root / name).exists() and (root / name).read_bytes() != result.files.get(name):
                raise InputError(
                    f"{root}: It holds another run, or an edited one: {name} is not what this run writes. "
                    "Name a new folder."
                )
        records.append(result.record)
    return records


def _missing_source_error(root: Path, source: str, files: Iterable[str]) -> InputError:
    return InputError(
        f"{root}: It holds another run, which differs in: data. {source} is missing from DATA, or cannot be "
        f"read. Restore it, delete its outputs ({format_list(files, 4)}), or name a new folder."
    )
