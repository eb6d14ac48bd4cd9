from needs import Needs

_FOLLOWS_BOXES = {"host": True, "ranks": (2,)}

NEEDS = {
    "AtLeastOneBBoxRandomCrop": Needs(**_FOLLOWS_BOXES),
    "BBoxSafeRandomCrop": Needs(**_FOLLOWS_BOXES, stacked={"erosion_rate": 0}),
    "GlassBlur": Needs(random_pixels=True),
    "RandomScale": Needs(stacked={"scale_limit": (-0.3, -0.3), "p": 1}),
    "RandomSizedCrop": Needs(arguments={"min_max_height": (35, 55)}),
}
