"""A control's late message never takes the place of a run of the whole page."""

import pytest
from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.testing.v1 import AppTest

from vizaug.ui.turnstile import Turnstile

DONE = ForwardMsg(script_finished=ForwardMsg.FINISHED_SUCCESSFULLY)
CUT_SHORT = ForwardMsg(script_finished=ForwardMsg.FINISHED_EARLY_FOR_RERUN)


@pytest.fixture
def ran():
    return []


@pytest.fixture
def turnstile(ran):
    return Turnstile(lambda state: ran.append(state.fragment_id or "page"))


def from_fragment(name, page="a"):
    return ClientState(fragment_id=name, page_script_hash=page)


def begin(turnstile, page):
    turnstile.see(ForwardMsg(new_session={}))
    turnstile.see(ForwardMsg(navigation={"page_script_hash": page}))


def test_fragments_wait_in_order_for_the_page_and_its_reruns(turnstile, ran):
    turnstile.request(ClientState())
    turnstile.request(from_fragment("stage"))
    begin(turnstile, "a")
    turnstile.see(CUT_SHORT)
    turnstile.request(from_fragment("tabs"))
    begin(turnstile, "a")
    assert ran == ["page"]
    turnstile.see(DONE)
    turnstile.request(from_fragment("address"))
    assert ran == ["page", "stage", "tabs", "address"]


def test_a_page_that_was_left_is_not_run(turnstile, ran):
    begin(turnstile, "a")
    turnstile.request(from_fragment("early"))
    turnstile.see(CUT_SHORT)
    begin(turnstile, "b")
    turnstile.see(DONE)
    turnstile.request(from_fragment("late"))
    turnstile.request(from_fragment("own", "b"))
    assert ran == ["own"]


def test_older_values_do_not_follow_a_newer_run_of_the_page(turnstile, ran):
    begin(turnstile, "a")
    turnstile.request(from_fragment("stage"))
    turnstile.request(ClientState())
    begin(turnstile, "a")
    turnstile.see(DONE)
    assert ran == ["page"]


def test_a_callback_does_not_narrow_a_run_of_the_page_to_its_fragments():
    def page():
        import streamlit as st

        from vizaug.ui.callbacks import rerun_fragments

        st.fragment(lambda: None, key="stage")()
        st.text(st.toggle("On", on_change=rerun_fragments, args=("stage",)))

    app = AppTest.from_function(page).run()
    app.toggle[0].set_value(True).run()
    assert [text.value for text in app.text] == ["True"]
