"""Where random crops land, and which objects they seldom show."""

import math

import numpy as np

import vizaug as va
from vizaug.views.lessons.helpers import box_outlines, right, series_style, slider, wrong
from vizaug.views.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.patches import crop_settings
from vizaug.views.patches.coverage import CoverageCounter, FloatArray
from vizaug.views.patches.samplers import CropSampler
from vizaug.views.viewer import HeatMap, Panel, PanelShape, Plot, Series

_SEED = 0
_OUTLINED = 6
_CROSS = 7 * np.array([(-1, -1), (1, 1), (-1, 1), (1, -1)])
_MAX_OBJECTS = 1000


def _object_centres(picture: LessonPicture) -> tuple[FloatArray, str]:
    """The (N, 2) centres of the boxes, or else a grid of points, and the word for them in captions."""
    boxes, size = picture.original.boxes, np.array(picture.size[::-1])
    if boxes is None or not len(boxes):
        return (np.indices((20, 20)).reshape(2, -1).T + 0.5) * size / 20, "spots"
    centres = boxes[:_MAX_OBJECTS].cpu().double().view(-1, 2, 2).mean(1).numpy()
    return (centres * size / picture.original.size[::-1]).clip(0, size - 0.5), "objects"


def _brighten(picture: LessonPicture) -> va.Sample:
    """Stretches the contrast, so that the objects in a dark image are visible on a projector."""
    white = max(float(picture.image[:, ::4, ::4].float().quantile(0.99)), 1)
    return va.Sample((picture.image * (255 / white)).clamp(max=255).byte())


def _make_counter(picture: LessonPicture) -> CoverageCounter:
    return CoverageCounter(picture.sample, 128**2)


def _padded_crop(side: int) -> va.RandomCrop:
    return va.RandomCrop(side, padding=side - 1)


def _undersampled(centres: FloatArray, size: tuple[int, int], side: int, padding: int) -> FloatArray:
    """The centres that under half as many crop positions cover as cover the middle.

    Counting those that the drawn crops miss would be a matter of luck, unless there are many crops.
    """
    pixels, lengths = np.vstack([centres, np.divide(size[::-1], 2)]).astype(int), np.array(size[::-1])
    first, last = np.maximum(pixels - side + 1, -padding), np.minimum(pixels, lengths + padding - side)
    positions = (last - first + 1).prod(1)
    return centres.compress(2 * positions[:-1] < positions[-1], axis=0)


def demo(picture: LessonPicture, size: int, count: int) -> Demo:
    sample, side = picture.cached(_brighten), min(picture.size) * size // 100
    centres, noun = picture.cached(_object_centres)
    plain, padded = (
        CropSampler(step, _SEED).footprints(sample, count, seconds=math.inf)
        for step in (va.RandomCrop(side), _padded_crop(side))
    )
    seen = [picture.cached(_make_counter).of(boxes).seen for boxes in (plain, padded)]
    outlines = box_outlines(plain[:_OUTLINED].tolist(), "#ffffff")
    headline, caption = f"{len(centres)} {noun}", f"{count} crops of {side} × {side} pixels"
    title = f"The first {_OUTLINED} crops"
    panels = [Panel(title, sample, shapes=outlines, headline=headline, caption=caption)]
    series = []
    for make_panel, title, padding, times in (
        (wrong, "crops stay inside", 0, seen[0]),
        (right, "pad, then crop", side - 1, seen[1]),
    ):
        rare = _undersampled(centres, picture.size, side, padding)
        lines = (rare[:, None] + _CROSS).reshape(-1, 2)
        crosses = PanelShape(lines, "segments", colour="#5df2ff", selected=True)
        heat = HeatMap(times, "times seen", (0, math.ceil(2 * seen[0].mean())))
        caption = f"crosses: {noun} with under half the middle's chance"
        panels.append(
            make_panel(title, sample, f"{len(rare)} undersampled", caption, heat=heat, shapes=[crosses])
        )
        columns = np.linspace(0, picture.size[1], times.shape[1])
        series.append(Series(columns, times.mean(0), **series_style(make_panel.__name__)))
    code = (
        "# With this padding, all pixels are equally likely.\n"
        f"crop = va.RandomCrop({side}, padding={side - 1})\n"
        f"crops = [crop(sample, seed={_SEED}, index=i)\n"
        f"         for i in range({count})]"
    )
    return Demo(panels, Plot("Times a pixel is seen", series, x_label="column", y_rules=[0]), code)


def setup(picture: LessonPicture, size: int, count: int) -> PageSetup:
    side = min(picture.size) * size // 100
    values = {"A": "random", "B": "recipe", "side": side, "draws": count, "seed": _SEED}
    recipe, groups = va.Compose([_padded_crop(side)]), {crop_settings.KEY: values}
    return PageSetup("patches", recipe, control_groups=groups, choices={"patches-view": "Crops"})


LESSON = Lesson(
    place=6,
    title="Where random crops land",
    question="Every crop position is equally likely. Which part of the picture does the model see least?",
    guesses=("The centre", "The corners", "All parts alike"),
    answer="The corners",
    why="Many crop positions cover a pixel in the middle, but only one covers the very corner. So objects "
    "near the border are seldom seen, the more so with large crops. Padding first gives every pixel "
    "the same chance. But padded crops are partly empty, so you need more.",
    settings={
        "size": slider("crop size", "As a share of the picture's shorter side.", 10, 70, 25, unit="%"),
        "count": slider("crops", "How many are drawn.", 20, 300, 150),
    },
    demo=demo,
    setup=setup,
    default_sample="nuclei",
)
