"""Brings the output folder up to date, without replacing or deleting a file that the user made or edited."""

import json
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

from tqdm import tqdm

from vizaug.cli.apply.job import ApplyJob, SourceResult
from vizaug.cli.apply.locks import FolderLocks, Shard
from vizaug.cli.apply.metadata_files import LABEL_TABLE, build_metadata_files, coco_path
from vizaug.cli.apply.progress import (
    OutputEntry,
    ProgressRecord,
    checksum,
    read_records,
    read_v1_progress,
    record_path,
)
from vizaug.cli.apply.settings import STATE_VERSION, check_settings, check_sources, rebuild_records
from vizaug.core.errors import InputError
from vizaug.io.datasets.unfinished import FINISHED_FILE, SETTINGS_FILE, STATE_FOLDER, VERSION_1_PROGRESS

# Holds an empty marker file named by each metadata file's checksum, so that shards' folders can be merged.
_MARKERS = f"{STATE_FOLDER}/summaries"


class OutputFolder:
    """A checksum is stored before its file is written, so a run may be killed at any moment.

    Attributes:
        shard_indices: The indices of this shard's sources.
        kept: Edited files of which there is no new version.
        conflicts: The user's files that stand where a new version belongs.
    """

    def __init__(self, root: Path, job: ApplyJob, shard: Shard) -> None:
        self._root, self._job, self._locks = root, job, FolderLocks(root, shard)
        self._records: dict[str, ProgressRecord] = {}
        self.shard_indices = range(shard.part, len(job), shard.parts)
        self.kept: list[str] = []
        self.conflicts: list[str] = []

    def __enter__(self) -> Self:
        root, job = self._root, self._job
        # Check before locking, or the lock file would be left in a folder that is refused.
        earlier = {} if check_settings(root, job) else self._earlier_outputs()
        verified = rebuild_records(root, job, earlier)
        (root / _MARKERS).mkdir(parents=True, exist_ok=True)
        with self._locks.folder:
            self._locks.claim_shard()
            try:
                if not check_settings(root, job):
                    self._start(earlier, verified)
                self._records = read_records(root)
                check_sources(root, job, self._records.values())
                for source in self._records.keys() - job.index_of.keys():
                    (root / record_path(source)).unlink(missing_ok=True)
                shutil.rmtree(root / VERSION_1_PROGRESS, ignore_errors=True)
            except BaseException:
                self._locks.release_shard()
                raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._locks.release_shard()

    def pending(self) -> list[int]:
        """The shard's sources whose outputs are missing, outdated or changed. Outdated ones are deleted."""
        pending = []
        for index in tqdm(self.shard_indices, "Checking", unit="sample", leave=False, disable=None):
            record = self._records.get(self._job.data.names[index])
            if record is None or not self._check_inputs(record) or not self._is_intact(record):
                pending.append(index)
        if pending:
            (self._root / FINISHED_FILE).unlink(missing_ok=True)
        return pending

    def add(self, result: SourceResult) -> None:
        """Writes all of a source's files, or none if one of them is in conflict."""
        new, old = result.record, self._records.get(result.record.source)
        written = old.files if old else {}
        on_disk = {name: self._read(name) for name in (*written, *new.files)}
        edited = [
            name
            for name, contents in on_disk.items()
            if contents is not None
            and checksum(contents) != written.get(name)
            and not _is_replaceable(name, contents, result.files.get(name, b""))
        ]
        if conflicts := [name for name in edited if written.get(name) != new.files.get(name)]:
            self.conflicts += conflicts
            return
        self.kept += edited
        for name in written:
            if written[name] != new.files.get(name):
                (self._root / name).unlink(missing_ok=True)
                on_disk[name] = None
        self._write(record_path(new.source), new.encode())
        for name, contents in result.files.items():
            if name not in edited and on_disk[name] != contents:
                self._write(name, contents)

    def finish(self) -> tuple[int, int]:
        """Writes the metadata files for all shards. Returns how many outputs exist and sources remain."""
        job = self._job
        with self._locks.folder:
            self._records = read_records(self._root)
            is_last = not self._locks.other_shards()
            # Other shards may have read DATA before it changed. Only the last one reads all of it again.
            checks_all = is_last and self._records.keys() >= job.index_of.keys()
            outputs: list[OutputEntry] = []
            remaining = 0
            for index, source in enumerate(job.data.names):
                if (record := self._records.get(source)) is None:
                    remaining += 1
                    continue
                is_current = not (checks_all or index in self.shard_indices) or self._check_inputs(record)
                is_whole = all((self._root / name).exists() for name in record.files)
                outputs += record.outputs if is_whole else []
                remaining += not (is_current and is_whole)
            self._write_metadata(dict(build_metadata_files(job, outputs)))
            if checks_all and not remaining and not self.conflicts:
                self._write(FINISHED_FILE, b"")
            else:
                (self._root / FINISHED_FILE).unlink(missing_ok=True)
            self._locks.release_shard()
        return len(outputs), remaining

    def _earlier_outputs(self) -> dict[str, list[OutputEntry]]:
        """The outputs listed in the progress files of a folder whose settings are lost or of version 1."""
        root = self._root
        earlier = {source: record.outputs for source, record in read_records(root).items()}
        earlier |= read_v1_progress(root, self._job.data.names)
        has_files = root.exists() and any(path.name != STATE_FOLDER for path in root.iterdir())
        if has_files and not earlier and not check_settings(root, self._job):
            raise InputError(f"{root}: Its progress files in {STATE_FOLDER} are lost. Name a new folder.")
        return earlier

    def _start(self, earlier: Mapping[str, list[OutputEntry]], verified: Iterable[ProgressRecord]) -> None:
        """Stores the settings, and the checksums of what the folder already holds."""
        listed = {}
        for record in verified:
            self._write(record_path(record.source), record.encode())
            listed[record.source] = earlier[record.source] or record.outputs
        if outputs := [output for source in self._job.data.names for output in listed.get(source, ())]:
            for name, contents in build_metadata_files(self._job, outputs):
                self._marker_path(name, contents).touch()
        settings = {"version": STATE_VERSION, **self._job.settings}
        self._write(SETTINGS_FILE, json.dumps(settings, indent=1).encode())

    def _check_inputs(self, record: ProgressRecord) -> bool:
        """Whether the source is unchanged. If it changed, its outputs are deleted, unless one was edited."""
        if record.inputs == self._job.inputs_checksum(self._job.index_of[record.source]):
            return True
        (self._root / FINISHED_FILE).unlink(missing_ok=True)
        if all(self._checksum(name) in (None, written) for name, written in record.files.items()):
            for name in (*record.files, record_path(record.source)):
                (self._root / name).unlink(missing_ok=True)
            del self._records[record.source]
        return False

    def _is_intact(self, record: ProgressRecord) -> bool:
        return bool(record.files) and all(self._checksum(name) == record.files[name] for name in record.files)

    def _write_metadata(self, files: Mapping[str, bytes]) -> None:
        outdated = set((self._root / _MARKERS).iterdir())
        for name in sorted({*files, LABEL_TABLE, *map(coco_path, ("", "train", "val", "test"))}):
            on_disk, new = self._read(name), files.get(name)
            is_ours = on_disk is None or self._marker_path(name, on_disk).exists()
            if new is None:
                if is_ours and on_disk is not None:
                    (self._root / name).unlink()
                continue
            marker = self._marker_path(name, new)
            outdated.discard(marker)
            if is_ours or _is_replaceable(name, on_disk or b"", new):
                marker.touch()
                if on_disk != new:
                    self._write(name, new)
            else:
                (self.kept if marker.exists() else self.conflicts).append(name)
        for marker in () if self.conflicts else outdated:
            marker.unlink()

    def _marker_path(self, name: str, contents: bytes) -> Path:
        return self._root / _MARKERS / checksum(name.encode() + contents)

    def _checksum(self, name: str) -> str | None:
        contents = self._read(name)
        return None if contents is None else checksum(contents)

    def _read(self, name: str) -> bytes | None:
        try:
            return (self._root / name).read_bytes()
        except FileNotFoundError:
            return None

    def _write(self, name: str, contents: bytes) -> None:
        target, temporary = self._root / name, self._locks.temp_dir / "draft.part"
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary.write_bytes(contents)
        temporary.replace(target)


def _is_replaceable(name: str, on_disk: bytes, new: bytes) -> bool:
    """Whether `new` can replace `on_disk` without loss: they are equal, or a crash truncated the file."""
    # Deleting a text's last lines is an edit, and so is deleting all objects of a YOLO file.
    may_be_edit = name.endswith(".txt") or (name.endswith((".csv", ".yaml")) and on_disk.endswith(b"\n"))
    return on_disk == new or (new.startswith(on_disk) and not may_be_edit)
