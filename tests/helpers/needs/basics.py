from support import CLASSES

import vizaug as va
from needs import Needs

NEEDS = {
    "AddChannel": Needs(stacked={"p": 1}),
    "ColorJitter": Needs(any_channels={"saturation": 0, "hue": 0}),
    "Compose": Needs(arguments={"transforms": (va.RandomRotation(20), va.RandomFlip(), va.ColorJitter(0.3))}),
    "GaussianNoise": Needs(random_pixels=True),
    "Normalize": Needs(any_channels={"mean": 0.4, "std": 0.2}, converts=True),
    "OneHot": Needs(stacked={"classes": tuple(CLASSES), "p": 1}),
    "RangeNormalize": Needs(converts=True),
    "Slice2D": Needs(ranks=(3,), objects=False, host="reject_zeros"),
    "StdNormalize": Needs(converts=True),
    "ToCuda": Needs(cuda=True, host=True, stacked={"p": 1}),
    "ToFile": Needs(host=True, ranks=(2,)),
    "TypeCast": Needs(converts=True),
}
