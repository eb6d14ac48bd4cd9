"""What crosses the wire when a slider moves, and when the browser lets the page rest."""

import json
import struct

import pytest
from browser import ROOT, picture, visit, wait_until_drawn
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

CHANNEL = ROOT / "vizaug/ui/controls/web/channel.js"


def header_of(component):
    (length,) = struct.unpack_from("<I", component.bytes)
    return json.loads(component.bytes[4 : 4 + length])


class Wire:
    """The Playground, and the messages that it has received since the last `press`."""

    def __init__(self, page, address):
        self.page, self.received = page, []
        page.on("websocket", lambda socket: socket.on("framereceived", self._note))
        page.goto(address)
        wait_until_drawn(page)

    def _note(self, data):
        self.received.append(ForwardMsg.FromString(data))

    def viewers(self):
        components = (msg.delta.new_element.bidi_component for msg in self.received)
        return [header_of(each) for each in components if each.bytes]

    def press(self):
        page = self.page
        frame = picture(page, "Output").get_attribute("data-frame")
        self.received.clear()
        page.get_by_role("slider", name="RandomRotation degrees high", exact=True).press("ArrowRight")
        picture(page, "Output").and_(page.locator(f':not([data-frame="{frame}"])')).wait_for()
        wait_until_drawn(page)


@pytest.fixture
def wire(app):
    browser, address = app
    with visit(browser, "about:blank") as page:
        yield Wire(page, address)


def test_a_move_sends_only_what_is_new_and_visible(wire):
    source = next(each for each in wire.viewers() if each["viewer"] == "panels")["panels"][0]["assets"]
    wire.press()
    moving, resting, steps = wire.viewers()
    assert [each["viewer"] for each in (moving, resting, steps)] == ["panels", "panels", "steps"]
    assert moving["panels"][0]["assets"] == resting["panels"][0]["assets"] == source
    # The output as JPEG, its mask and its objects; then only the output again, without loss.
    assert [each.get("lossless") for each in moving["assets"]] == [False, None, None]
    assert [each["lossless"] for each in resting["assets"]] == [True]
    assert len(steps["assets"]) <= 3  # of five: the source and the crop come before the rotation
    assert max(len(msg.delta.new_element.bidi_component.js_content) for msg in wire.received) < 500

    wire.page.get_by_role("tab", name="Draws").click()
    wait_until_drawn(wire.page, "Seed ")
    wire.press()
    assert {each["viewer"] for each in wire.viewers()} == {"panels", "draws"}


def test_a_moving_frame_arrives_without_its_runs_bookkeeping(wire):
    def arrives_bare():
        wire.press()
        at = next(at for at, msg in enumerate(wire.received) if msg.delta.new_element.bidi_component.bytes)
        # The address has runs of its own, which may come at any time.
        announced = {name for msg in wire.received[:at] for name in msg.metadata.run.fragment_ids}
        return wire.received[at].delta.fragment_id not in announced

    assert any(arrives_bare() for _ in range(20))  # a slow frame is announced as usual


@pytest.fixture
def bare_page(app):
    """A page with a stopped clock, the channel as `channel`, and what it has posted as `posted`."""
    with visit(app[0], "about:blank") as page:
        page.clock.install(time=0)
        page.clock.pause_at(10)
        page.set_content('<div class="st-key-pictures"><button>Tab</button></div>')
        page.add_script_tag(content=CHANNEL.read_text(encoding="utf-8").replace("export ", ""))
        page.evaluate("""() => {
            [window.channel, window.posted] = [new Channel(), []];
            const post = (message) => posted.push(message);
            const last = () => ({ ...posted.at(-1), seen: posted.at(-1).id });
            window.answer = (pause) => channel.receive({ ...last(), pause }, post);
            channel.receive({ seen: "", moving: false, pause: 0 }, post);
        }""")
        yield page


def test_a_rest_gives_way_to_a_crowd_until_its_time_is_up_or_the_visitor_looks(bare_page):
    def rests_within(ms):
        bare_page.clock.run_for(ms)
        return not bare_page.evaluate("posted.at(-1).moving")

    move = "pause => { answer(0); channel.send({ op: 'undo' }); answer(pause); }"
    bare_page.evaluate("channel.send({ op: 'undo' }); answer(0)")
    assert [rests_within(200), rests_within(50)] == [False, True]
    bare_page.evaluate(move, 3000)
    assert [rests_within(3200), rests_within(50)] == [False, True]
    bare_page.evaluate(move, 3000)
    assert not rests_within(500)
    bare_page.get_by_role("button").focus()
    assert rests_within(10)
