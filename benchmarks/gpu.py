"""Batches of 64 that are on a CUDA GPU already, with own draws for each sample.

torchvision draws once for a whole batch, so it gets the samples one by one.
"""

from collections.abc import Callable

import kornia.augmentation as K
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

import vizaug as va
from benchmarks.recipes import BILINEAR, SCALE, Contenders, in_kornia, in_torchvision, in_vizaug
from benchmarks.timing import medians, print_table, verdict

COUNT = 64


def classify(device: str, count: int = COUNT) -> Contenders:
    images = torch.randint(256, (count, 3, 375, 500), dtype=torch.uint8, device=device)
    ours, torchvision = (
        in_vizaug(va.RandomResizedCrop(224, SCALE)),
        in_torchvision(v2.RandomResizedCrop(224, SCALE)),
    )
    kornia = in_kornia(K.RandomResizedCrop((224, 224), SCALE, cropping_mode="resample"))
    return {
        "vizaug": lambda: ours.batch(images),
        "torchvision": lambda: torch.stack([torchvision(image) for image in images]),
        "kornia": lambda: kornia(images / 255),
    }


def segment(device: str, count: int = COUNT) -> Contenders:
    images = torch.randint(256, (count, 3, 1024, 2048), dtype=torch.uint8, device=device)
    masks = images[:, 0] % 19
    ours = in_vizaug(va.RandomResizedCrop(512, SCALE), va.RandomRotation(15))
    torchvision = in_torchvision(v2.RandomResizedCrop(512, SCALE), v2.RandomRotation(15, BILINEAR))
    crop = K.RandomResizedCrop((512, 512), SCALE, cropping_mode="resample")
    kornia = in_kornia(crop, K.RandomRotation(15, p=1), labels=("mask",))

    def one_by_one() -> list[torch.Tensor]:
        pairs = [torchvision(image, tv_tensors.Mask(mask)) for image, mask in zip(images, masks, strict=True)]
        return [torch.stack(column) for column in zip(*pairs, strict=True)]

    return {
        "vizaug": lambda: ours.batch(images, masks),
        "torchvision": one_by_one,
        "kornia": lambda: kornia(images / 255, masks[:, None].float()),
    }


def detect(device: str, count: int = COUNT) -> Contenders:
    images = torch.randint(256, (count, 3, 480, 640), dtype=torch.uint8, device=device)
    corners = torch.rand(count, 20, 2, device=device) * 350
    boxes, affine = torch.cat([corners, corners + 100], dim=2), (10, (0.1, 0.1), (0.5, 1.5))
    ours = in_vizaug(va.Resize((512, 512)), va.RandomAffine(*affine))
    torchvision = in_torchvision(v2.Resize((512, 512)), v2.RandomAffine(*affine, interpolation=BILINEAR))
    kornia = in_kornia(K.Resize((512, 512)), K.RandomAffine(*affine, p=1), labels=("bbox_xyxy",))

    def as_samples() -> object:
        samples = ours.batch([va.Sample(image, boxes=own) for image, own in zip(images, boxes, strict=True)])
        return torch.stack([each.image for each in samples]), [each.boxes for each in samples]

    def one_by_one() -> object:
        wrapped = (tv_tensors.BoundingBoxes(own, format="XYXY", canvas_size=(480, 640)) for own in boxes)
        outputs, moved = zip(*map(torchvision, images, wrapped), strict=True)
        return torch.stack(outputs), moved

    return {"vizaug": as_samples, "torchvision": one_by_one, "kornia": lambda: kornia(images / 255, boxes)}


def main() -> None:
    if not torch.cuda.is_available():
        print("Not measured: torch finds no CUDA GPU.\n")
        return
    print(torch.cuda.get_device_name(), end="\n\n")
    rows = []
    for recipe in (classify, segment, detect):
        times = medians({name: _finished(call) for name, call in recipe("cuda").items()})
        ours, *peers = times.values()
        lead = min(peers) / ours
        rows.append(
            [
                recipe.__name__,
                *(f"{time:.1f} ms" for time in times.values()),
                f"{lead:.1f} ×",
                verdict(lead >= 2),
            ]
        )
    print_table(["Recipe", *times, "Against the faster peer", "At least 2 ×"], rows)


def _finished(call: Callable[[], object]) -> Callable[[], object]:
    return lambda: (call(), torch.cuda.synchronize())
