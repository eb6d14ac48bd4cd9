"""The source of small classes that exported code defines, for features that its library lacks."""

HELPER_CLASSES = {
    "CentredMasks": '''\
class CentredMasks(v2.Transform):
    """Runs a step that resizes, without its shift of masks by up to half a pixel."""

    def __init__(self, step):
        super().__init__()
        self.step, self.for_masks = step, copy.copy(step)
        self.for_masks.interpolation = v2.InterpolationMode.NEAREST_EXACT

    def make_params(self, inputs):
        return self.step.make_params(inputs)

    def transform(self, x, params):
        if not isinstance(x, tv_tensors.Mask):
            return self.step.transform(x, params)
        resized = self.for_masks.transform(tv_tensors.Image(x), params)
        return tv_tensors.Mask(resized.reshape(x.shape[:-2] + resized.shape[-2:]))
''',
    "RandomScale": '''\
class RandomScale(v2.ScaleJitter):
    """Resizes by a random factor on the picture's own size."""

    def __init__(self, scale_range, **options):
        super().__init__((1, 1), scale_range, **options)

    def make_params(self, inputs):
        low, high = self.scale_range
        factor = low + (high - low) * torch.rand(()).item()
        return {"size": [max(int(side * factor), 1) for side in v2.query_size(inputs)]}
''',
    "PadTo": '''\
class PadTo(v2.Transform):
    """Pads up to a size, or to a multiple."""

    def __init__(
        self, size=(0, 0), multiple=1, position="center", odd_pixel="before", fill=0, padding_mode="constant"
    ):
        super().__init__()
        self.size, self.multiple, self.position, self.odd_pixel = size, multiple, position, odd_pixel
        self.fill, self.padding_mode = fill, padding_mode

    def before(self, margin, far_side):
        if self.position == "center":
            return (margin + (self.odd_pixel == "before")) // 2
        if self.position == "random":
            return int(torch.randint(margin + 1, ()))
        return margin if far_side in self.position else 0

    def make_params(self, inputs):
        sides = zip(v2.query_size(inputs), self.size)
        down, across = (max(least - side, -side % self.multiple) for side, least in sides)
        top, left = self.before(down, "bottom"), self.before(across, "right")
        return {"padding": [left, top, across - left, down - top]}

    def transform(self, x, params):
        return v2.Pad(params["padding"], self.fill, self.padding_mode)(x)
''',
    "AnyLabels": '''\
class AnyLabels(A.Compose):
    """A Compose whose mask, bboxes, labels and keypoints may each be left out, or be None."""

    def __call__(self, *args, force_apply=False, **data):
        given = {name: value for name, value in data.items() if value is not None}
        labels = given.get("labels") if "bboxes" in given else None
        # Row numbers stand in for the labels, since Albumentations keeps the first ones' type.
        rows = list(range(len(given.get("bboxes", []) if labels is None else labels)))
        inputs = {"bboxes": [], **given, "labels": rows}
        result = super().__call__(*args, force_apply=force_apply, **inputs)
        kept = [int(row) for row in result.pop("labels")]
        if labels is not None:
            is_array = hasattr(labels, "shape")
            result["labels"] = labels[kept] if is_array else [labels[row] for row in kept]
        if "bboxes" not in given:
            del result["bboxes"]
        return {**data, **result}
''',
}
