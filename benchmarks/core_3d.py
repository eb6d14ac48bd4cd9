"""A 160 × 192 × 160 float32 volume and its mask, on one CPU thread. The speed-up is over the faster peer.

The steps are an affine warp, in `elastic_3d` also an elastic one, a crop to 128³, a flip, gamma, noise and
standardising.
"""

from benchmarks.libraries import print_times, time_recipes

RIVALS = ("MONAI", "TorchIO")


def main() -> None:
    print_times(time_recipes(["affine_3d", "elastic_3d"], ["vizaug", *RIVALS], rounds=3), RIVALS)
