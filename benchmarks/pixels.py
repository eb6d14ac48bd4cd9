"""Each step on pixels against its nearest equivalent in Albumentations: one thread, 512 × 512 RGB uint8."""

import os
from functools import partial

import torch

import vizaug as va
from benchmarks.inputs import PHOTO
from benchmarks.timing import medians, print_table


def pairs() -> list[tuple[va.Transform, object]]:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations as A
    import cv2

    cv2.setNumThreads(0)
    linear = {"downscale": cv2.INTER_NEAREST, "upscale": cv2.INTER_LINEAR}
    return [
        (va.RandomGrayscale(1), A.ToGray(p=1)),
        (va.RandomInvert(1), A.InvertImg(p=1)),
        (va.RandomPosterize(3, 1), A.Posterize(3, p=1)),
        (va.RandomSolarize(0.5, 1), A.Solarize(p=1)),
        (va.RandomAutocontrast(1), A.AutoContrast(method="pil", p=1)),
        (va.RandomEqualize(1), A.Equalize(p=1)),
        (va.CLAHE(), A.CLAHE(p=1)),
        (va.RandomAdjustSharpness(2, 1), A.Sharpen(p=1)),
        (va.RandomChannelPermutation(), A.ChannelShuffle(p=1)),
        (va.ChannelDropout(), A.ChannelDropout(p=1)),
        (va.HueSaturationValue(), A.HueSaturationValue(p=1)),
        (va.PlanckianJitter(), A.PlanckianJitter(p=1)),
        (va.HEStain(), A.HEStain(method="preset", p=1)),
        (va.RandomBrightnessContrast(), A.RandomBrightnessContrast(p=1)),
        (va.RandomGamma(), A.RandomGamma(p=1)),
        (va.RandomBiasField(), A.Illumination(mode="gaussian", p=1)),
        (va.GaussianBlur(9), A.GaussianBlur((9, 9), p=1)),
        (va.MotionBlur(7), A.MotionBlur((7, 7), p=1)),
        (va.MotionBlur(21), A.MotionBlur((21, 21), p=1)),
        (va.Defocus(3), A.Defocus((3, 3), p=1)),
        (va.Defocus(10), A.Defocus((10, 10), p=1)),
        *((va.MedianBlur(side), A.MedianBlur((side, side), p=1)) for side in (3, 5, 7)),
        (va.Downscale(0.25), A.Downscale((0.25, 0.25), linear, p=1)),
        (va.GaussianNoise(), A.GaussNoise(p=1)),
        (va.ShotNoise(), A.ShotNoise(p=1)),
        (va.SaltAndPepper(), A.SaltAndPepper(p=1)),
        (va.JPEG(50), A.ImageCompression(quality_range=(50, 50), p=1)),
        (va.RandomErasing(1), A.Erasing(p=1)),
        (va.CoarseDropout(8), A.CoarseDropout((8, 8), p=1)),
        (va.GridDropout(), A.GridDropout(unit_size_range=(16, 64), p=1)),
        (va.RandomShadow(), A.RandomShadow(p=1)),
        (va.RandomFog(), A.RandomFog(p=1)),
    ]


def main() -> None:
    torch.set_num_threads(1)
    image = va.read_image(PHOTO)
    array, rows = image.permute(1, 2, 0).contiguous().numpy(), []
    for step, equivalent in pairs():
        ours, theirs = medians(
            {"ours": partial(step, image), "theirs": partial(equivalent, image=array)}
        ).values()
        rows.append(
            [repr(step), f"{ours:.2f}", type(equivalent).__name__, f"{theirs:.2f}", f"{theirs / ours:.2f} ×"]
        )
    print_table(["Step", "ms", "Albumentations", "ms", "Speed against it"], rows)


if __name__ == "__main__":
    main()
