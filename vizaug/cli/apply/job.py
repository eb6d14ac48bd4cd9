"""Computes the outputs of each source sample. They do not depend on the worker, shard or order."""

import contextlib
import itertools
import re
from pathlib import PurePosixPath
from typing import NamedTuple

from vizaug.cli.apply.checksums import InputChecksums
from vizaug.cli.apply.progress import OutputEntry, ProgressRecord, checksum
from vizaug.cli.apply.sample_writer import SampleWriter
from vizaug.core.errors import InputError, StepError
from vizaug.core.memory import out_of_memory_message
from vizaug.core.sample import Sample
from vizaug.core.seeds import Dice
from vizaug.io.datasets import Dataset
from vizaug.io.datasets.labels import encode_labels
from vizaug.io.source import open_file
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.nesting import walk
from vizaug.pipeline.transform import MixingTransform
from vizaug.recipes.json_format import encode_recipe
from vizaug.transforms.labels.class_ids import OneHot, RemapIds

_PARTNERS = 3  # as many as a mosaic takes
_COPIED_SUFFIX = re.compile(r"\.(png|jpe?g|jfif|tiff?|bmp|gif|webp|hei[cf]|npy)", re.IGNORECASE)


class SourceResult(NamedTuple):
    """One source's progress record and its files by output path, or the reason why it failed."""

    record: ProgressRecord
    files: dict[str, bytes]
    failure: str = ""
    warnings: tuple[str, ...] = ()


class ApplyJob:
    """A map-style data set of `SourceResult`, one for each source sample."""

    def __init__(
        self, data: Dataset, pipe: Compose, copies: int, seed: int, all_splits: bool, device: str
    ) -> None:
        for path, step in walk(pipe):
            if isinstance(step, OneHot | RemapIds):
                raise InputError(
                    f"{path} changes what the masks mean, but a data set keeps its own class ids. Switch it "
                    "off here, and use it in training. To renumber classes, pass --labels."
                )
        self.data, self.pipe, self.copies, self.seed, self.device = data, pipe, copies, seed, device
        self.split_of = {index: split for split, indices in data.splits.items() for index in indices}
        held_out = {index for index, split in self.split_of.items() if split != "train" and not all_splits}
        self._held_out = held_out
        self.augmented = [index for index in range(len(data)) if index not in self._held_out]
        if not self.augmented:
            raise InputError(f"There is no training split to augment ({data.layout}). Pass --all-splits.")
        self._mixes = any(isinstance(step, MixingTransform) for _, step in walk(pipe))
        self._stems = _distinct_stems(data.names)
        # COCO and YOLO keep their original category numbers. Other formats use the class ids.
        self.category_ids = _assign_category_ids(data)
        self.writer = SampleWriter(data, self.category_ids)
        self.index_of = {name: index for index, name in enumerate(data.names)}
        # What must be equal for two runs to be the same run.
        self.settings = {
            "recipe": encode_recipe(pipe),
            "seed": seed,
            "copies": copies,
            "splits": bool(self._held_out),
            "labels": checksum(encode_labels(data.labels)),
        }
        self.checksums = InputChecksums(data, pipe)

    def inputs_checksum(self, index: int) -> str:
        """A checksum that changes whenever the source's outputs could."""
        partners = [partner for dice in self._dice(index) for partner in self._partners(dice)]
        settings = [self.settings, self._stems[index], self.category_ids]
        return self.checksums.samples([index, *partners], settings)

    def check_writable(self) -> None:
        """Raises if the samples hold what cannot be written. It reads one for each combination of files."""
        checked = set()
        for index, entry in enumerate(self.data._entries):
            roles = frozenset(part.role for part in (*entry.extras, *entry.mask_parts))
            combination = roles, bool(entry.mask), bool(entry.annotation), bool(entry.folder)
            if combination not in checked:
                try:
                    sample = self.data.explained(index).sample
                except InputError:  # reported when it is processed
                    continue
                self.writer.check(sample)
                checked.add(combination)

    def recipe_warnings(self) -> list[str]:
        """What is probably wrong with the recipe for this data set."""
        table, fill, classes = self.data._annotation_table, self.pipe.mask_fill, self.data.labels.classes
        has_masks = self.data.labels.kind != "none" or (table is not None and table.has_masks)
        if not (has_masks and fill and classes.get(fill, "background") != "background"):
            return []
        return [
            f"The recipe's `mask_fill` is {fill}, so any padding is labelled {classes[fill]!r}. Choose "
            "an id that no class has."
        ]

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> SourceResult:
        # Checksums come first, so that an edit during the work shows in the next run.
        name = self.data.names[index]
        skipped = ProgressRecord(name, self.checksums.picture(index), self.inputs_checksum(index), {}, [])
        files: dict[str, bytes] = {}
        outputs = []
        try:
            loaded = self.data.explained(index)
            if index in self._held_out:
                # A held-out sample only gets the recipe's ignore id, so that all splits agree on it.
                sample = Compose([], self.pipe.mask_fill)(loaded.sample)
                outputs.append(self._encode(index, sample, self._stems[index], files))
            for copy, dice in enumerate(self._dice(index)):
                batch, seed = [loaded.sample], dice.bits("seed")
                for partner in self._partners(dice):
                    # reported when that sample is processed as a source
                    with contextlib.suppress(InputError):
                        batch.append(self.data.explained(partner).sample)
                sample = self.pipe.batch([member.to(self.device) for member in batch], seed=seed)[0].to("cpu")
                output = self._encode(index, sample, f"{self._stems[index]}_aug{copy}", files)
                output["seed"], output["partners"] = seed, [member.name for member in batch[1:]]
                outputs.append(output)
        except StepError as error:
            return SourceResult(skipped, {}, f"{name}: {error}")
        except InputError as error:
            return SourceResult(skipped, {}, str(error))
        except (MemoryError, RuntimeError) as error:
            if (message := out_of_memory_message(error)) is None:
                raise
            return SourceResult(skipped, {}, f"{name}: {message}")
        checksums = {path: checksum(contents) for path, contents in files.items()}
        record = ProgressRecord(name, skipped.picture, skipped.inputs, checksums, outputs)
        return SourceResult(record, files, warnings=loaded.warnings)

    def _dice(self, index: int) -> list[Dice]:
        """The random source of each augmented copy."""
        name = self.data.names[index].encode(errors="backslashreplace").decode()
        return [Dice(self.seed, copy, name) for copy in range(0 if index in self._held_out else self.copies)]

    def _partners(self, dice: Dice) -> list[int]:
        last = len(self.augmented) - 1
        return [self.augmented[dice.integer(f"partner {n}", 0, last)] for n in range(_PARTNERS * self._mixes)]

    def _encode(self, index: int, sample: Sample, stem: str, files: dict[str, bytes]) -> OutputEntry:
        """Adds the sample's files to `files`."""
        original = self._original_file(index) if index in self._held_out and len(sample.size) == 2 else None
        name, split = self.data.names[index], self.split_of.get(index, "")
        output, encoded = self.writer.encode(sample, name, split, stem, original)
        files |= encoded
        return output

    def _original_file(self, index: int) -> tuple[str, bytes] | None:
        """The picture's own file, unless its channels are in several, or its header may name a patient."""
        files, suffix = self.data._files(index)["image"], PurePosixPath(self.data.names[index]).suffix
        if len(files) > 1 or not _COPIED_SUFFIX.fullmatch(suffix):
            return None
        with open_file(files[0]) as stream:
            contents = stream.read()
        return None if contents[128:132] == b"DICM" else (suffix, contents)


def _assign_category_ids(data: Dataset) -> dict[int, int]:
    """Each class id's number in the output. No two share one, though COCO files may disagree."""
    original = data.original_numbers
    if not original:
        return {id_: id_ for id_ in data.labels.classes if id_}
    category_ids: dict[int, int] = {}
    taken, unused_numbers = set(), itertools.count(max(original.values()) + 1)
    for id_ in [*original, *(id_ for id_ in data.labels.classes if id_ and id_ not in original)]:
        is_free = id_ in original and original[id_] not in taken
        category_ids[id_] = original[id_] if is_free else next(unused_numbers)
        taken.add(category_ids[id_])
    return category_ids


def _distinct_stems(names: tuple[str, ...]) -> list[str]:
    """File names without suffixes, all numbered if any two would clash on a case-insensitive disk."""
    stems = [PurePosixPath(name.removesuffix(".gz")).stem for name in names]
    if len({stem.casefold() for stem in stems}) == len(stems):
        return stems
    return [f"{stem}_{index}" for index, stem in enumerate(stems)]
