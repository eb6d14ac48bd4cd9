"""Why an image and its mask must share one random draw."""

import vizaug as va
from vizaug.core.text import percent
from vizaug.views.lessons.helpers import class_bars, right, slider, with_minus_signs, wrong
from vizaug.views.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.viewer import Panel


def _make_rotation(picture: LessonPicture, degrees: int) -> va.Compose:
    return va.Compose([va.RandomRotation(degrees)], mask_fill=picture.ignore)


def demo(picture: LessonPicture, degrees: int, seed: int) -> Demo:
    sample, rotation = picture.sample, _make_rotation(picture, degrees)
    # Index 1 stands for a separate call on the mask, which would get the next random draw.
    together, apart = (rotation.run(sample, seed=seed, index=index) for index in (0, 1))
    truth = together.output.mask
    assert truth is not None
    is_labelled = truth != picture.ignore
    totals = picture.class_counts(truth)
    panels = [Panel("Before", sample, show="overlay", headline=f"±{degrees}°", caption="the range of angles")]
    correct = {}
    for make_panel, title, run in ((wrong, "a draw each", apart), (right, "one draw for both", together)):
        assert run.output.mask is not None
        counts = picture.class_counts(truth.where(run.output.mask == truth, picture.ignore))
        correct[make_panel.__name__] = counts / totals.clamp(min=1)
        angles = [angle_run.steps[0].drawn["angle"] for angle_run in (together, run)]
        headline = f"{percent(1 - int(counts.sum()) / max(int(is_labelled.sum()), 1))} mislabelled"
        caption = with_minus_signs("image turned {:.0f}°, mask {:.0f}°".format(*angles))
        result = together.output.replace(mask=run.output.mask)
        panels.append(make_panel(title, result, headline, caption, show="overlay"))
    code = (
        f"turn = va.Compose([va.RandomRotation({degrees})], mask_fill={picture.ignore})\n"
        "# One call, so one angle for both.\n"
        f"turned = turn(sample, seed={seed})"
    )
    return Demo(panels, class_bars("Pixels that keep their label", picture, correct), code)


def setup(picture: LessonPicture, degrees: int, seed: int) -> PageSetup:
    return PageSetup("playground", _make_rotation(picture, degrees), seed)


LESSON = Lesson(
    place=2,
    title="One draw for image and mask",
    question="You call one random turn twice: on the image, then on its mask. Do they still match?",
    guesses=("Always", "Half the time", "Almost never"),
    answer="Almost never",
    why="A mask holds each pixel's class. Each call draws a new angle, so the image turns by one and the "
    "mask by another. Nothing raises an error, and the model learns from labels that lie beside their "
    "objects. Pass image and mask in one call, and they share one draw.",
    settings={
        "degrees": slider(
            "largest angle", "The angle is drawn from minus to plus this.", 0, 60, 25, unit="°"
        ),
        "seed": slider("seed", "Another seed gives other draws.", 0, 50, 0),
    },
    demo=demo,
    setup=setup,
    needs_mask=True,
)
