"""The base of every transform: how it is called, and the two kinds that it can be."""

import dataclasses
import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar, Self, overload

from torch import Tensor

from vizaug.core.collate import SampleBatch
from vizaug.core.devices import check_working_dtype
from vizaug.core.errors import InputError, StepError
from vizaug.core.move import Move
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.sample import Sample
from vizaug.core.seeds import Dice, Seed
from vizaug.core.tensors import Array, as_tensor
from vizaug.pipeline.batch import Batch, SpentBatch
from vizaug.pipeline.calls import (
    lane_of_tensor,
    lanes_of_labelled_stack,
    lanes_of_samples,
    lanes_of_stack,
    stacked,
    stacked_labels,
)
from vizaug.pipeline.controls import Key
from vizaug.pipeline.lane import Lane, Scene, add_moves, apply, resample, samples_of
from vizaug.pipeline.mirroring import is_mirror, swap_keypoints
from vizaug.pipeline.trace import Drawn, Run, Tracer
from vizaug.pipeline.weights import weigh_all_labels


@dataclass(frozen=True, repr=False)
class Transform:
    """A frozen declaration that can be called on an image, a pair, a `Sample` or a batch.

    Every call takes `seed` (an int, a `torch.Generator`, or None for torch's global generator) and `index`,
    the sample's number under that seed. Inputs are never modified.
    """

    _has_effects: ClassVar[bool] = False  # it writes somewhere, so no recipe may hold it

    _: KW_ONLY
    key: Annotated[str | None, Key("Names the step's random draws, and the step in messages.")] = None

    @overload
    def __call__(self, x: Sample, y: None = None, *, seed: Seed = None, index: int = 0) -> Sample: ...
    @overload
    def __call__(self, x: Array, y: None = None, *, seed: Seed = None, index: int = 0) -> Tensor: ...
    @overload
    def __call__(self, x: Array, y: Array, *, seed: Seed = None, index: int = 0) -> tuple[Tensor, Tensor]: ...
    @locked_on_mps
    def __call__(
        self, x: Sample | Array, y: Array | None = None, *, seed: Seed = None, index: int = 0
    ) -> Sample | Tensor | tuple[Tensor, Tensor]:
        """Transforms a Sample, or an (H, W), (C, H, W) or (C, D1, D2, D3) image and its mask `y`."""
        if isinstance(x, Sample):
            return self._samples([x], y, seed, index)[0]
        if isinstance(x, SampleBatch):
            raise InputError("This is a batch of Samples. Pass it to .batch().")
        image, mask = as_tensor(x, "image"), None if y is None else as_tensor(y, "mask")
        lane = lane_of_tensor(image, mask, seed, index)
        given = lane.batch
        self._finish([lane])
        if lane.batch is not given:
            images, masks = lane.batch.as_given()
            image, mask = images[0], None if masks is None else masks[0]
        return image if mask is None else (image, mask)

    @overload
    def batch(
        self, xs: SampleBatch, ys: None = None, *, seed: Seed = None, index: int = 0
    ) -> SampleBatch: ...
    @overload
    def batch(
        self, xs: Sequence[Sample], ys: None = None, *, seed: Seed = None, index: int = 0
    ) -> list[Sample]: ...
    @overload
    def batch(self, xs: Array, ys: None = None, *, seed: Seed = None, index: int = 0) -> Tensor: ...
    @overload
    def batch(self, xs: Array, ys: Array, *, seed: Seed = None, index: int = 0) -> tuple[Tensor, Tensor]: ...
    @locked_on_mps
    def batch(
        self,
        xs: SampleBatch | Sequence[Sample] | Array,
        ys: Array | None = None,
        *,
        seed: Seed = None,
        index: int = 0,
    ) -> SampleBatch | list[Sample] | Tensor | tuple[Tensor, Tensor]:
        """Transforms stacked tensors, or Samples of any sizes, each with its own draws.

        Result i is what a single call gives with `index + i`. `ys` are masks, or else the pictures' classes
        as (B,) ids or (B, classes) weights. `MixUp` and `CutMix` return those as weights.
        """
        if isinstance(xs, SampleBatch):
            return SampleBatch(self._samples(list(xs), ys, seed, index))
        if isinstance(xs, Sequence):
            return self._samples(xs, ys, seed, index)
        images = as_tensor(xs, "batch of images")
        masks = None if ys is None else as_tensor(ys, "masks or labels")
        if masks is not None and masks.ndim < 3:  # too few axes for masks
            lanes = self._finish(lanes_of_labelled_stack(images, masks, seed, index))
            return stacked(lanes).as_given()[0], stacked_labels(lanes)
        lanes = lanes_of_stack(images, masks, seed, index)
        images, masks = stacked(self._finish(lanes)).as_given()
        return images if masks is None else (images, masks)

    @locked_on_mps
    def run(
        self,
        sample: Sample,
        *,
        seed: Seed = None,
        index: int = 0,
        keep_steps: bool = False,
        partners: Sequence[Sample] = (),
    ) -> Run:
        """Transforms a Sample and tells what each step did; with `keep_steps`, also what it gave.

        `partners` follow it in its batch, for the steps that mix samples.
        """
        lane, *_ = lanes = lanes_of_samples([sample, *partners], seed, index)
        lane.tracer = tracer = Tracer(lane.size, keep_steps)
        self._finish(lanes)
        return Run(sample, lane.sample(), tuple(tracer.steps), tracer.warp(), lane.seed, lane.index)

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed. It keeps its key, and so its draws."""
        return dataclasses.replace(self, **changes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a recipe file for `load_recipe` and the app. An earlier file stays whole if this fails."""
        from vizaug.io.writing import write_atomically
        from vizaug.recipes.files import encode_recipe

        write_atomically(path, encode_recipe(self).encode())

    def to_code(self, target: str = "vizaug") -> str:
        """Python source that defines `transform` in "vizaug", "torchvision", "albumentations" or "monai".

        Comments mark each step as exact, approximate or unsupported.
        """
        from vizaug.interop.code import export

        return export(self, target).source

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        """This step's random parameters for one sample."""
        return {}

    def _samples(
        self, samples: Sequence[Sample], masks: Array | None, seed: Seed, index: int
    ) -> list[Sample]:
        if masks is not None:
            raise InputError("A Sample carries its own mask. Pass Sample(image, mask), or two tensors.")
        return samples_of(self._finish(lanes_of_samples(samples, seed, index)))

    def _finish(self, lanes: list[Lane]) -> list[Lane]:
        self._start(lanes)
        resample(lanes)
        if len(lanes) > 1:
            weigh_all_labels(lanes)
        return lanes

    def _start(self, lanes: list[Lane]) -> None:
        """Runs as the outermost step, with the key that it would have alone in a Compose."""
        self._run(lanes, self.key or f"{type(self).__name__}-1")

    def _gate(self) -> float:
        return getattr(self, "p", 1.0)

    def _run(self, lanes: Sequence[Lane], key: str) -> None:
        gate = self._gate()
        try:
            drawn = {}
            for lane in lanes:
                dice = Dice(lane.seed, lane.index, key)
                if gate == 1 or dice.chance("p", gate):
                    check_working_dtype(lane.batch.device, lane.batch.dtype)
                    drawn[lane] = self.draw(dice, lane)
            self._act_among(lanes, drawn, key)
            for lane in lanes:
                if lane.tracer is not None:
                    self._record(lane, lane.tracer, key, drawn.get(lane))
        except StepError:
            raise
        except InputError as error:
            raise StepError(key or type(self).__name__, str(error)) from None

    def _act_among(self, lanes: Sequence[Lane], drawn: dict[Lane, Drawn], key: str) -> None:
        """For the few steps that also need the lanes whose gate stayed shut."""
        if drawn:
            self._act(drawn, key)

    def _act(self, drawn: dict[Lane, Drawn], key: str) -> None:
        """Does the step's work in the lanes that passed its gate."""
        raise NotImplementedError

    def _record(self, lane: Lane, tracer: Tracer, key: str, drawn: Drawn | None) -> None:
        tracer.record(key, self, drawn, lane)


class Geometric(Transform):
    """A step that only describes coordinates. Its neighbours of this kind share one resample with it."""

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        """The geometry for one sample of this spatial size."""
        raise NotImplementedError

    def _act(self, drawn: dict[Lane, Drawn], key: str) -> None:
        moves = {lane: self.moves(own, lane.size) for lane, own in drawn.items()}
        add_moves(moves)
        self._swap_sides(moves)

    def _swap_sides(self, moves: Mapping[Lane, Sequence[Move]]) -> None:
        """In a mirror image, a left eye is a right eye."""
        swap_keypoints({lane: lane.flip_idx for lane in moves if lane.flip_idx and is_mirror(moves[lane])})


class Pixelwise(Transform):
    """A step that works on the pixels of a whole batch at once."""

    _reads_once: ClassVar[bool] = False  # so `apply` may work in its batch's memory: see `Batch._room`

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        """The changed batch. `drawn` has each sample's parameters."""
        raise NotImplementedError

    def _batch_kind(self, drawn: Drawn) -> Hashable:
        """Samples share a call of `apply` only if this is equal for them."""
        return None

    def _act(self, drawn: dict[Lane, Drawn], key: str) -> None:
        def change(batch: Batch, lanes: list[Lane]) -> Batch:
            own = [drawn[lane] for lane in lanes]
            return Batch(*self.apply(SpentBatch(*batch), own)) if self._reads_once else self.apply(batch, own)

        apply(list(drawn), change, lambda lane: self._batch_kind(drawn[lane]))


class Mixing(Transform):
    """A step whose result for one sample depends on the others in its batch."""

    def _mix(self, lanes: Sequence[Lane], drawn: dict[Lane, Drawn]) -> None:
        """Changes the lanes that passed the gate. All of `lanes` may serve as partners."""
        raise NotImplementedError

    def _act_among(self, lanes: Sequence[Lane], drawn: dict[Lane, Drawn], key: str) -> None:
        if self._gate() > 0:
            self._mix(lanes, drawn)
