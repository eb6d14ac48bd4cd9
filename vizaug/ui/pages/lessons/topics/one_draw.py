"""One draw for image and mask: what happens when each draws its own."""

import vizaug as va
from vizaug.core.text import percent
from vizaug.ui.pages.lessons.helpers import class_bars, class_counts, right, slider, with_minus_signs, wrong
from vizaug.ui.pages.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.ui.pages.lessons.picture import LessonPicture
from vizaug.ui.viewer import Panel


def _turn(picture: LessonPicture, degrees: int) -> va.Compose:
    return va.Compose([va.RandomRotation(degrees)], mask_fill=picture.ignore)


def demo(picture: LessonPicture, degrees: int, seed: int) -> Demo:
    sample, turn = picture.sample, _turn(picture, degrees)
    # The mask's own call gets the next draw, as a second call of any random step would.
    together, apart = (turn.run(sample, seed=seed, index=index) for index in (0, 1))
    truth = together.output.mask
    assert truth is not None
    is_real = truth != picture.ignore
    totals = class_counts(picture, truth)
    panels = [Panel("Before", sample, show="overlay", headline=f"±{degrees}°", caption="the range of angles")]
    fitting = {}
    for judge, title, run in ((wrong, "a draw each", apart), (right, "one draw for both", together)):
        assert run.output.mask is not None
        counts = class_counts(picture, truth.where(run.output.mask == truth, picture.ignore))
        fitting[judge.__name__] = counts / totals.clamp(min=1)
        angles = [each.steps[0].drawn["angle"] for each in (together, run)]
        panels.append(
            judge(
                title,
                together.output.replace(mask=run.output.mask),
                f"{percent(1 - int(counts.sum()) / max(int(is_real.sum()), 1))} mislabelled",
                with_minus_signs("image turned {:.0f}°, mask {:.0f}°".format(*angles)),
                show="overlay",
            )
        )
    code = (
        f"turn = va.Compose([va.RandomRotation({degrees})], mask_fill={picture.ignore})\n"
        "# One call, so one angle for both.\n"
        f"turned = turn(sample, seed={seed})"
    )
    return Demo(panels, class_bars("Pixels that keep their label", picture, fitting), code)


def setup(picture: LessonPicture, degrees: int, seed: int) -> PageSetup:
    return PageSetup("Playground", _turn(picture, degrees), seed)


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
    side=384,
)
