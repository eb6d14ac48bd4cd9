"""Whole recipes on one CPU thread, a sample at a time, from a decoded array to a normalised float32 tensor.

The speed-up is vizaug's over the faster of Albumentations and AlbumentationsX. Neither antialiases.
"""

import argparse
import statistics
from collections.abc import Sequence

from benchmarks.libraries import print_times, speed_up, time_recipes

STANDARD = {
    "classify": "375×500 RGB: resized crop to 224, flip, colour jitter",
    "segment": "1024×2048 RGB and mask: resized crop to 512, rotation, flip, colour jitter",
    "detect": "480×640 RGB and 20 boxes: resize to 512, affine, flip, colour jitter",
    "medical": "512×512 float32 and mask: rotation, elastic, crop to 384, noise",
}
RECIPES = STANDARD | {
    "photometric": "375×500 RGB: gamma, HSV shift, 5×5 Gaussian blur, Gaussian noise",
    **dict.fromkeys(("gamma", "hsv", "blur", "noise"), "that step of photometric alone"),
    "cifar": "32×32 RGB: pad by 4, crop, flip",
    "bands": "256×256, four float32 bands: resized crop to 224, rotation, flip",
    "jpeg": "classify, from a JPEG file of quality 96; OpenCV reads it for Albumentations",
}
RIVALS = ("Albumentations", "AlbumentationsX")


def main(recipes: Sequence[str] = tuple(RECIPES), quick: bool = False, rounds: int = 15) -> None:
    times = time_recipes(recipes, ["vizaug", *RIVALS, *([] if quick else ["torchvision", "kornia"])], rounds)
    print_times(times, RIVALS)
    if times.keys() >= STANDARD.keys():
        mean = statistics.geometric_mean(speed_up(times[recipe], RIVALS) for recipe in STANDARD)
        print(f"Geometric mean of {', '.join(STANDARD)}: {mean:.2f} ×\n")
    print(*(f"- {recipe}: {RECIPES[recipe]}." for recipe in recipes), sep="\n", end="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.core", description=__doc__)
    parser.add_argument("recipes", nargs="*", default=list(RECIPES), help=f"any of {', '.join(RECIPES)}")
    parser.add_argument("--quick", action="store_true", help="leave out torchvision and kornia")
    parser.add_argument("--rounds", type=int, default=15, help="turns for each library (default: 15)")
    arguments = parser.parse_args()
    if unknown := set(arguments.recipes) - set(RECIPES):
        parser.error(f"there is no recipe {', '.join(sorted(unknown))}. Choose from {', '.join(RECIPES)}.")
    main(**vars(arguments))
