"""What keeps a frame cheap, by counting: the outbox, the crowd's pause, and runs without labels."""

import pytest
import torch
from catalogue import EXAMPLES
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from vizaug.ui import crowd, outbox
from vizaug.ui.pages.playground.thumbnails import drop_unused_labels
from vizaug.ui.recipe import Recipe, available_steps, default_recipe
from vizaug.ui.run_result import run_recipe

DONE, CUT_SHORT = ForwardMsg.FINISHED_FRAGMENT_RUN_SUCCESSFULLY, ForwardMsg.FINISHED_EARLY_FOR_RERUN
TOLD_IN_FULL = ["new_session", "running", "block", "a", "b", "script_finished", "idle"]


class Clock:
    now = 100.0

    def monotonic(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in (outbox, crowd):
        monkeypatch.setattr(module, "time", clock)
    return clock


def start(box, texts):
    """A fragment's run up to its end, as Streamlit's session enqueues it."""
    box.clear(retain_lifecycle_msgs=True, fragment_ids_this_run=["stage"])
    box.enqueue(ForwardMsg(new_session={"name": "app"}, metadata={"run": {"fragment_ids": ["stage"]}}))
    box.enqueue(ForwardMsg(session_status_changed={"script_is_running": True}))
    deltas = [((0, 1), {"add_block": {"allow_empty": True}})] if texts else []
    deltas += [((0, 1, at), {"new_element": {"text": {"body": text}}}) for at, text in enumerate(texts)]
    for place, delta in deltas:
        metadata = {"delta_path": place, "cacheable": True}
        box.enqueue(ForwardMsg(delta={**delta, "fragment_id": "stage"}, metadata=metadata, hash=str(delta)))


def finish(box, status=DONE):
    box.enqueue(ForwardMsg(script_finished=status))
    box.enqueue(ForwardMsg(session_status_changed={"script_is_running": False}))


def run(box, texts, status=DONE):
    start(box, texts)
    finish(box, status)


def sent(box):
    def name(msg):
        if msg.HasField("delta"):
            return msg.delta.new_element.text.body or "block"
        if msg.HasField("session_status_changed"):
            return "running" if msg.session_status_changed.script_is_running else "idle"
        return msg.WhichOneof("type")

    return [name(msg) for msg in box.flush()]


@pytest.fixture
def box(clock):
    """It has sent one frame, and a control has begun to move."""
    box = outbox.Outbox(wake_in=lambda seconds: None)
    run(box, "ab")
    assert sent(box) == TOLD_IN_FULL
    box.is_streaming = True
    return box


def test_a_moving_frame_leaves_whole_as_its_changed_elements_and_none_is_dropped(box):
    start(box, "cd")
    assert sent(box) == []
    finish(box)
    run(box, "", CUT_SHORT)
    run(box, "ed")
    assert sent(box) == ["c", "d", "e"]
    assert box.is_empty()


@pytest.mark.parametrize("before", [("a", DONE), ("abc", DONE), ("a", CUT_SHORT)])
def test_a_frame_with_another_layout_is_told_in_full_so_nothing_stale_stays(box, before):
    run(box, *before)
    assert sent(box)[0] == "new_session"
    run(box, "ab")
    assert sent(box) == TOLD_IN_FULL
    run(box, "ba")
    assert sent(box) == ["b", "a"]


def test_a_slow_frame_shows_that_it_is_running_and_that_it_has_ended(box, clock):
    start(box, "ab")
    clock.now += 0.6
    assert sent(box) == TOLD_IN_FULL[:-2]
    finish(box)
    assert sent(box) == TOLD_IN_FULL[-2:]


def test_the_pause_grows_with_the_others_who_are_tuning(clock):
    small, large = crowd.Crowd(cores=2), crowd.Crowd(cores=8)
    pauses = {}
    for count in range(1, 31):
        for server in (small, large):
            server.note_move(str(count))
        pauses[count] = small.pause_ms("1")
    assert [pauses[count] for count in (1, 3, 4, 8, 30)] == [0, 0, 250, 1250, 6750]
    assert large.pause_ms("1") == 6750 // 4
    small.forget("30")
    assert small.pause_ms("1") == 6500
    clock.now += 11
    assert small.pause_ms("1") == 0


def test_thumbnails_leave_the_labels_out_only_where_the_picture_stays_the_same():
    spared = 0
    for case in (case for case in EXAMPLES if case.declaration.name in available_steps()):
        recipe, sample = Recipe.of([case.step()], 255), case.sample()
        if (bare := drop_unused_labels(sample, recipe)) is not sample:
            spared += 1
            whole, quick = (run_recipe(recipe, each, 3) for each in (sample, bare))
            assert (whole.failure is None) == (quick.failure is None), case
            assert torch.equal(whole.run.output.image, quick.run.output.image), case
    assert spared > 50
    assert drop_unused_labels(sample, default_recipe()).mask is None
