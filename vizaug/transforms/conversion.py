"""Steps that convert a sample to tensors, move it to a GPU, or save it."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY
from pathlib import Path
from typing import Annotated

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.io.writing import encode_jpeg, encode_npy, encode_png
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.controls import Chance, Choice, Control, Number
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import SampleState
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Pixelwise, Transform


@transform("Conversion", offered=False)
class ToTensor(Transform):
    """Turns NumPy arrays into tensors that share their memory, with no scaling and no change of axes.

    Arrays that torch cannot share, such as those with negative strides, are copied. Every transform does
    this to its input.

    Example:
        >>> import numpy as np
        >>> va.ToTensor()(np.array([[0, 255]], dtype=np.uint8))
        tensor([[  0, 255]], dtype=torch.uint8)
    """

    _: KW_ONLY
    p: Chance = 1.0

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        return None


@transform("Conversion", offered=False)
class ToCuda(Pixelwise):
    """Moves the image and its labels to a GPU.

    Args:
        device: The GPU's index.

    Example:
        >>> steps = [va.ToCuda(0)] if torch.cuda.is_available() else []
        >>> va.Compose([*steps, va.Resize(16)])(torch.rand(3, 32, 32)).shape
        torch.Size([3, 16, 16])
    """

    device: Annotated[int, Number(low=0, whole=True)] = 0
    _: KW_ONLY
    p: Chance = 1.0

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        if self.device >= (count := torch.cuda.device_count()):
            raise InputError(
                f"There is no CUDA GPU number {self.device}: torch finds {count}. "
                "Remove this step, or pick another."
            )
        target = torch.device("cuda", self.device)
        tensors = {
            name: value.to(target) for name, value in batch._asdict().items() if isinstance(value, Tensor)
        }
        return batch._replace(**tensors)  # type: ignore[arg-type]


@transform("Conversion", example={"root": "augmented"}, offered=False)
class ToFile(Transform):
    """Saves each image as `x_img-N` and each mask as `y_img-N`, and passes them on unchanged.

    N starts at 0 and skips numbers that are taken, so loader workers and later runs overwrite nothing. PNG
    keeps 8 and 16-bit images exactly; otherwise PNG and JPEG hold the value range in 8 bits. Masks are
    lossless: PNG beside a PNG or JPEG if they fit, and `.npy` otherwise. Objects and extras are not saved.

    Args:
        root: The folder to write to. It is created if needed.
        save_format: The images' format: "npy", "png" or "jpg".

    Example:
        >>> _ = va.ToFile("augmented", "png")(torch.rand(3, 8, 8))
        >>> va.read_image("augmented/x_img-0.png").shape
        torch.Size([3, 8, 8])
    """

    _has_side_effects = True

    root: Annotated[str | os.PathLike[str], Control()]
    save_format: Annotated[str, Choice(options=("npy", "png", "jpg"), aliases={"jpeg": "jpg"})] = "npy"
    _: KW_ONLY
    p: Chance = 1.0

    def __post_init__(self) -> None:
        # Where the search for a free file number starts. A list, so that Compose's copies share it.
        vars(self)["_next_number"] = [0]

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        for state in drawn:
            sample = state.sample()
            image = sample.image if state.batch.image_has_channels else sample.image[0]
            x = encode_npy(image) if self.save_format == "npy" else self._encode_image(sample, state.batch)
            try:
                self._write(x, None if sample.mask is None else self._encode_mask(sample.mask.cpu()))
            except OSError as error:
                raise InputError(f"Cannot write to {self.root}: {error.strerror}.") from None

    def _encode_image(self, sample: Sample, batch: Batch) -> bytes:
        image = sample.image.detach()
        if len(sample.size) != 2:
            raise InputError(f'A {self.save_format} file cannot hold a volume. Use save_format="npy".')
        if image.dtype not in ((torch.uint8, torch.uint16) if self.save_format == "png" else (torch.uint8,)):
            batch.levels()  # refuses to scale by a range that is not known
            black, white = (
                torch.as_tensor(level).to(image.device).view(-1, 1, 1) for level in sample.value_range
            )
            image = (
                ((image.float() - black) / (white - black) * 255).nan_to_num().clamp(0, 255).round().byte()
            )
        return encode_png(image) if self.save_format == "png" else encode_jpeg(image)

    def _encode_mask(self, mask: Tensor) -> tuple[str, bytes]:
        if self.save_format != "npy" and mask.shape[:-2] in ((), (1,)):
            for dtype in (torch.uint8, torch.uint16):
                if torch.equal(mask.to(dtype).double(), mask.double()):
                    return "png", encode_png(mask.to(dtype))
        return "npy", encode_npy(mask)

    def _write(self, x: bytes, y: tuple[str, bytes] | None) -> None:
        root = Path(self.root)
        root.mkdir(parents=True, exist_ok=True)
        counter = vars(self)["_next_number"]
        while True:
            number = counter[0]
            counter[0] += 1
            if any(
                (root / f"{side}_img-{number}.{suffix}").exists()
                for side in "xy"
                for suffix in ("npy", "png", "jpg")
            ):
                continue
            try:  # exclusive creation reserves the number against other processes
                with (root / f"x_img-{number}.{self.save_format}").open("xb") as file:
                    file.write(x)
            except FileExistsError:
                continue
            if y is not None:
                (root / f"y_img-{number}.{y[0]}").write_bytes(y[1])
            return
