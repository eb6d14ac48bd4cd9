"""Each lesson's latency in Chromium, and the work that one of its frames takes on the server.

Run it with `python -m benchmarks.lessons`.
"""

import statistics
import time

from benchmarks.app import Case, measure
from benchmarks.timing import print_table
from vizaug.io.bundled import bundled_samples
from vizaug.views.lessons.lesson import Lesson, all_lessons
from vizaug.views.lessons.slides import sweep_values
from vizaug.views.viewer.frames import FrameWriter


def main() -> None:
    lessons = all_lessons().values()
    rows = [[lesson.title, f"{_frame_ms(lesson):.0f}"] for lesson in lessons]
    print_table(["A frame on the server, over the sweep", "ms"], rows)
    measure(*map(_case, lessons), rounds=12)


def _case(lesson: Lesson) -> Case:
    slider = next(iter(lesson.settings.values())).label
    return Case(
        f"Lesson {lesson.place}", path=f"lessons?lesson={lesson.name}", control=slider, canvas="Right"
    )


def _frame_ms(lesson: Lesson) -> float:
    picture, writer = lesson.make_picture(bundled_samples()[lesson.default_sample].load()), FrameWriter()
    values = {name: setting.default for name, setting in lesson.controls_for(picture).items()}
    times = []
    for stop in sweep_values(lesson):
        start = time.perf_counter()
        demo = lesson.demo(picture, **values | {next(iter(values)): stop})
        writer.write(demo.panels, {}, moving=True)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


if __name__ == "__main__":
    main()
