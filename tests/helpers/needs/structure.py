import vizaug as va
from needs import Needs

_INNER = {"transforms": (va.RandomRotation(20), va.RandomFlip(), va.ColorJitter(0.3))}
_FLAT = (2,)

NEEDS = {
    "CopyPaste": Needs(mixes=True, host=True),
    "CutMix": Needs(mixes=True),
    "MixUp": Needs(mixes=True),
    "Mosaic": Needs(mixes=True, ranks=_FLAT),
    "OpticalDistortion": Needs(ranks=_FLAT),
    "RandomApply": Needs(arguments=_INNER),
    "RandomChoice": Needs(arguments=_INNER),
    "RandomIoUCrop": Needs(host=True, ranks=_FLAT, stacked=None),
    "RandomOrder": Needs(arguments=_INNER),
    "RandomPerspective": Needs(ranks=_FLAT),
    "RandomRotate90": Needs(stacked={"turns": (2, 2)}),
    "RandomShortestSize": Needs(arguments={"min_size": (51, 67, 83)}, stacked={"min_size": 51}),
    "RandomZoomOut": Needs(stacked={"side_range": (1.5, 1.5), "p": 1}),
    "RemapIds": Needs(arguments={"mapping": {7: 50, 50: 7}}),
    "SanitizeBoundingBoxes": Needs(host=True),
    "ScaleJitter": Needs(stacked={"scale_range": (0.7, 0.7)}),
}
