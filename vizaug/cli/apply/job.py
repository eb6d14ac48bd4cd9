"""What `vizaug apply` makes of each sample. Nothing here depends on who asks, or in what order."""

import contextlib
import hashlib
import itertools
from collections import Counter
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from vizaug.cli.apply import encoding
from vizaug.core.errors import InputError, StepError
from vizaug.core.sample import Sample
from vizaug.core.seeds import Dice
from vizaug.io.datasets import Dataset
from vizaug.io.datasets.labels_file import encode_labels
from vizaug.io.source import open_file
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.nesting import walk
from vizaug.pipeline.transform import Mixing
from vizaug.recipes.files import encode_recipe
from vizaug.transforms.flips import Mirror
from vizaug.transforms.labels import OneHot, RemapIds

_PARTNERS = 3  # as many as a mosaic takes
_CROWD = -(2**40)  # no class has this id


class Made(NamedTuple):
    """What one source gave: files by their paths in the output and a record a copy, or a failure."""

    index: int  # type: ignore[assignment]
    files: dict[str, bytes]
    records: list[dict[str, Any]]
    failure: str = ""
    warnings: tuple[str, ...] = ()


class Job:
    """A map-style data set of `Made`, one for each source sample."""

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
        self.augmented = [index for index in range(len(data)) if index not in held_out]
        if not self.augmented:
            raise InputError(f"There is no training split to augment ({data.layout}). Pass --all-splits.")
        self._held_out = held_out
        self._mixes = any(isinstance(step, Mixing) for _, step in walk(pipe))
        self._stems = _distinct_stems(data.names)
        self.annotations = data.annotation_format and ("yolo" if data.annotation_format == "yolo" else "coco")
        # COCO and YOLO keep their own numbers; other formats have none, and get the ids.
        self.numbers = _numbers(data)

    def identity(self) -> dict[str, Any]:
        """What must be equal for two runs to be the same run."""
        names = "\0".join(self.data.names).encode(errors="backslashreplace")
        return {
            "recipe": encode_recipe(self.pipe),
            "seed": self.seed,
            "copies": self.copies,
            "splits": len(self._held_out),
            "data": hashlib.sha256(names).hexdigest(),
            "labels": hashlib.sha256(encode_labels(self.data.labels)).hexdigest(),
        }

    def doubts(self) -> list[str]:
        """What is probably wrong with the recipe for this data set."""
        table = self.data._annotation_table
        pairs = [[at, other] for at, other in enumerate(table.flip_order if table else ()) if at < other]
        doubts = [
            f"{path} mirrors keypoints without trading left for right, as the data set's `flip_idx` does. "
            f"Set its `swap_keypoints` to {[at for pair in pairs for at in pair]}."
            for path, step in walk(self.pipe)
            if pairs and isinstance(step, Mirror) and not step.swap_keypoints
        ]
        fill, classes = self.pipe.mask_fill, self.data.labels.classes
        has_masks = self.data.labels.kind != "none" or (table is not None and table.has_masks)
        if has_masks and fill and classes.get(fill, "background") != "background":
            doubts.append(
                f"The recipe's `mask_fill` is {fill}, so any padding is labelled {classes[fill]!r}. Choose "
                "an id that no class has."
            )
        return doubts

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> Made:
        made = Made(index, {}, [])
        try:
            loaded = self.data.explained(index)
            source = loaded.sample
            if index in self._held_out:
                # It only takes on the recipe's ignore id, so that all splits agree on it.
                output, crowds = (
                    Compose([], self.pipe.mask_fill)(source),
                    self.data._crowd_rows(index, source),
                )
                self._add(made, output, crowds, self._stems[index], {})
            for copy in range(0 if index in self._held_out else self.copies):
                dice = Dice(self.seed, copy, source.name.encode(errors="backslashreplace").decode())
                partners = self._partners(dice)
                output, crowds = self._augment([(index, source), *partners], dice.bits("seed"))
                drawn = {"seed": dice.bits("seed"), "partners": [partner.name for _, partner in partners]}
                self._add(made, output, crowds, f"{self._stems[index]}_aug{copy}", drawn)
        except StepError as error:
            return Made(index, {}, [], f"{self.data.names[index]}: {error}")
        except InputError as error:
            return Made(index, {}, [], str(error))
        return made._replace(warnings=loaded.warnings)

    def _augment(self, batch: list[tuple[int, Sample]], seed: int) -> tuple[Sample, list[int]]:
        """The first sample's output, and which of its objects are crowds.

        Steps drop and join objects, and a sample has no field for crowds. So where there are any, the same
        draw runs again with them as a class of their own.
        """

        def run(samples: list[Sample]) -> Sample:
            return self.pipe.batch([each.to(self.device) for each in samples], seed=seed)[0].to("cpu")

        samples, marked = [sample for _, sample in batch], []
        for index, sample in batch:
            if (rows := self.data._crowd_rows(index, sample)) and sample.box_labels is not None:
                labels = sample.box_labels.clone()
                labels[rows] = _CROWD
                marked.append(sample.replace(box_labels=labels))
            else:
                marked.append(sample)
        output = run(samples)
        if marked == samples or (found := run(marked).box_labels) is None:
            return output, []
        if len(found) != output.object_count:
            raise StepError("The recipe", "It chooses objects by class, so crowds cannot be told apart.")
        return output, (found == _CROWD).nonzero().flatten().tolist()

    def _partners(self, dice: Dice) -> list[tuple[int, Sample]]:
        partners = []
        for number in range(_PARTNERS * self._mixes):
            index = self.augmented[dice.integer(f"partner {number}", 0, len(self.augmented) - 1)]
            with contextlib.suppress(InputError):  # it is reported in its own turn
                partners.append((index, self.data.explained(index).sample))
        return partners

    def _add(
        self, made: Made, sample: Sample, crowds: Collection[int], stem: str, drawn: dict[str, Any]
    ) -> None:
        is_copy = made.index in self._held_out
        split = PurePosixPath(self.split_of.get(made.index, ""))
        record = {
            "source": self.data.names[made.index],
            "split": split.name,
            "ignore": sample.ignore,
            **drawn,
        }
        folder = "images"
        if sample.label is not None:
            weights = sample.label if isinstance(sample.label, Tensor) else None
            record["label"] = sample.label if weights is None else weights.tolist()
            folder = self.class_folder(int(sample.label if weights is None else weights.argmax()))
        suffix, contents = (
            self._original(made.index) if is_copy and len(sample.size) == 2 else encoding.image_file(sample)
        )
        record["image"] = str(split / folder / f"{stem}{suffix}")
        made.files[record["image"]] = contents
        if self.annotations == "yolo":
            table = self.data._annotation_table
            values = table.keypoint_shape[1] if table and table.keypoint_shape else 3
            made.files[str(split / "labels" / f"{stem}.txt")] = encoding.yolo_rows(
                sample, self.numbers, values
            )
        elif sample.mask is not None:
            suffix, contents = encoding.mask_file(sample.mask, sample.affine)
            record["mask"] = str(split / "masks" / f"{stem}{suffix}")
            made.files[record["mask"]] = contents
            record["unlisted"] = sorted(
                {*np.unique(sample.mask.numpy()).tolist()} - {*sample.classes, sample.ignore}
            )
        if self.annotations == "coco" and sample.boxes is not None:
            record["size"] = sample.size
            record["objects"] = encoding.coco_objects(sample, self.numbers, crowds)
        made.records.append(record)

    def class_folder(self, class_id: int) -> str:
        """The name of the folder that the class came from."""
        return next(name for name, id_ in self.data.labels.names.items() if id_ == class_id)

    def _original(self, index: int) -> tuple[str, bytes]:
        files = self.data._files(index)["image"]
        if len(files) > 1:
            return encoding.image_file(self.data.explained(index).sample)
        with open_file(files[0]) as stream:
            return PurePosixPath(self.data.names[index]).suffix, stream.read()


def _numbers(data: Dataset) -> dict[int, int]:
    """Each class id's number in the output. No two share one, though COCO files may disagree."""
    original = data.original_numbers
    if not original:
        return {id_: id_ for id_ in data.labels.classes if id_}
    numbers: dict[int, int] = {}
    taken, spare = set(), itertools.count(max(original.values()) + 1)
    for id_ in [*original, *(id_ for id_ in data.labels.classes if id_ and id_ not in original)]:
        is_free = id_ in original and original[id_] not in taken
        numbers[id_] = original[id_] if is_free else next(spare)
        taken.add(numbers[id_])
    return numbers


def _distinct_stems(names: tuple[str, ...]) -> list[str]:
    """File names without their suffixes, numbered where they would clash, also on a case-blind disk."""
    stems = [PurePosixPath(name.removesuffix(".gz")).stem for name in names]
    counts = Counter(stem.casefold() for stem in stems)
    if max(counts.values()) == 1:
        return stems
    return [f"{stem}_{index}" for index, stem in enumerate(stems)]
