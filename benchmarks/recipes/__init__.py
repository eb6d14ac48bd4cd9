"""The same recipes in each library. A library's module imports no other library, and has:

- `PIPELINES`: the recipes that it has the steps for, by name;
- `single(name, inputs)`: a call that augments one sample, and returns the image as a tensor;
- `batch(name, images, masks, boxes)`, if it runs on a GPU: a call that draws anew for each sample.
"""

from collections.abc import Callable

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BAND_MEAN, BAND_STD = (*MEAN, 0.5), (*STD, 0.25)
SCALE = (0.25, 1.0)
AFFINE = (10, (0.1, 0.1), (0.5, 1.5))  # degrees, shift, scale
Call = Callable[[], object]
