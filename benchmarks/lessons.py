"""Each lesson's latency in Chromium, and the work that one of its frames takes on the server.

Run it with `python -m benchmarks.lessons`.
"""

import statistics
import time

from benchmarks.latency import Case, measure
from benchmarks.timing import print_table
from vizaug.views.lessons.lesson import Lesson, all_lessons
from vizaug.views.lessons.slides import sweep_values
from vizaug.views.lessons.state import LessonsPageState
from vizaug.views.screen import Screen
from vizaug.views.workspace import Workspace


def main() -> None:
    lessons = all_lessons().values()
    rows = [[lesson.title, f"{_frame_ms(lesson):.0f}"] for lesson in lessons]
    print_table(["A frame on the server, over the sweep", "ms"], rows)
    measure(*map(lesson_case, lessons), rounds=12)


def lesson_case(lesson: Lesson) -> Case:
    slider = next(iter(lesson.settings.values())).label
    return Case(
        f"Lesson {lesson.place}", path=f"lessons?lesson={lesson.name}", control=slider, canvas="Right"
    )


def _frame_ms(lesson: Lesson) -> float:
    workspace = Workspace(device="cpu", page="lessons")
    workspace.state(LessonsPageState).lesson = lesson
    screen, times = Screen(workspace), []
    screen.frame()
    for stop in sweep_values(lesson):
        start = time.perf_counter()
        edit = {"name": next(iter(lesson.settings)), "value": [stop]}
        screen.apply(f"lesson-strip-{lesson.name}", edit, moving=True)
        screen.frame(moving=True)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


if __name__ == "__main__":
    main()
