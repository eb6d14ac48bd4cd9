from needs import Needs

# They may posterise, solarise or equalise.
_POLICY = Needs(recolours=True, jumps=0.03, gradients=False)

NEEDS = {
    "AugMix": _POLICY,
    "AutoAugment": _POLICY,
    # One pixel in another bin changes how a tile's clipped counts are spread.
    "CLAHE": Needs(arguments={"tile_grid_size": 2}, jumps=0.1),
    "HEStain": Needs(rgb=True),
    "HueSaturationValue": Needs(rgb=True),
    "IntensityWindow": Needs(converts=True),
    "JPEG": Needs(host=True, gradients=False),
    "PlanckianJitter": Needs(rgb=True),
    "RandAugment": _POLICY,
    "RandomBiasField": Needs(arguments={"clip": True}),
    "RandomGrayscale": Needs(rgb=True),
    "RandomPosterize": Needs(gradients=False),
    "SaltAndPepper": Needs(random_pixels=True),
    "ShotNoise": Needs(random_pixels=True, jumps=0.01),
    "ToDtype": Needs(converts=True),
    "TrivialAugmentWide": _POLICY,
}
