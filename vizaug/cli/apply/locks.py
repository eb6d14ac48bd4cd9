"""Keeps two commands from writing the same outputs at once. A lock ends with its process."""

import math
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from vizaug.core.errors import InputError
from vizaug.io.datasets.unfinished import STATE_FOLDER


class Shard(NamedTuple):
    """Every `parts`-th sample, starting at index `part`."""

    part: int
    parts: int

    def overlaps(self, other: "Shard") -> bool:
        return (self.part - other.part) % math.gcd(self.parts, other.parts) == 0


class FolderLocks:
    """The locks of one shard's run.

    Attributes:
        folder: Held while a command starts or ends, which is when it writes files that all shards share.
        temp_dir: Where this shard's files are written before they are renamed.
    """

    def __init__(self, root: Path, shard: Shard) -> None:
        self._root, self._shard = root, shard
        self.temp_dir = root / STATE_FOLDER / f"drafts-{shard.part}-of-{shard.parts}"
        self.folder = FileLock(root / STATE_FOLDER / "lock")
        self._shard_lock = FileLock(self.temp_dir / "lock")

    def claim_shard(self) -> None:
        """Call it with `folder` held."""
        if any(self._shard.overlaps(other) for other in self.other_shards()):
            raise InputError(
                f"{self._root}: Another `vizaug apply` is already running on these samples. Wait for it to "
                "end, or stop it."
            )
        self.temp_dir.mkdir()
        self._shard_lock.acquire()

    def release_shard(self) -> None:
        with self.folder:
            if self._shard_lock.is_locked:
                self._shard_lock.release()
                shutil.rmtree(self.temp_dir, ignore_errors=True)

    def other_shards(self) -> list[Shard]:
        """The other running shards. Cleans up after killed ones. Call it with `folder` held."""
        running = []
        for temp_dir in self.temp_dir.parent.iterdir():
            numbers = re.fullmatch(r"drafts-(\d+)-of-(\d+)", temp_dir.name)
            if numbers is None or (temp_dir == self.temp_dir and self._shard_lock.is_locked):
                continue
            try:
                FileLock(temp_dir / "lock").acquire(blocking=False).lock.release()
            except Timeout:
                running.append(Shard(int(numbers[1]), int(numbers[2])))
            else:
                shutil.rmtree(temp_dir, ignore_errors=True)
        return running
