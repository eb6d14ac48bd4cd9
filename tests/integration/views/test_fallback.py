"""A GPU whose memory runs out. The GPU is made up: moving a sample to it raises torch's error."""

import pytest
import torch
from streamlit.testing.v1 import AppTest
from support import ROOT

from vizaug.core.sample import Sample
from vizaug.views import all_pages, devices, shell


@pytest.fixture
def full_gpu(monkeypatch):
    def to(sample, device):
        if device != "cpu":
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return sample

    monkeypatch.setattr(Sample, "to", to)
    monkeypatch.setattr(devices, "available", lambda: {"cuda:0": "A GPU", "cpu": "CPU"})
    monkeypatch.setattr(devices, "check_device", lambda device: None)
    monkeypatch.setattr(shell, "prepare_process", lambda: None)


@pytest.mark.parametrize("page", all_pages(), ids=lambda page: page.title)
def test_every_page_hands_over_to_the_cpu_and_says_so(full_gpu, monkeypatch, page):
    # A page may show data of its own, so each ends by asking for the open sample.
    def show():
        if shell.current_workspace().device != "cpu":  # on the CPU, each page has tests of its own
            page.show()
        shell.current_workspace().sample()

    monkeypatch.setattr(shell, "all_pages", lambda: [type(page)(0, page.title, "", show)])
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=300)
    app.run()
    assert (list(app.exception), list(app.error)) == ([], [])
    assert app.selectbox(key="device").value == app.session_state["workspace"].device == "cpu"
    assert "the CPU has taken over" in app.toast[0].value


def test_on_the_cpu_already_there_is_a_message_and_no_loop(full_gpu, monkeypatch):
    page = type(all_pages()[0])(0, "Page", "", lambda: Sample(torch.zeros(2, 2)).to("cuda:0"))
    monkeypatch.setattr(shell, "all_pages", lambda: [page])
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=300).run()
    assert "memory ran out" in app.error[0].value


def test_a_visitor_stays_on_the_gpu_if_it_is_the_machine_s_memory_that_ran_out(full_gpu, monkeypatch):
    page = type(all_pages()[0])(0, "Page", "", lambda: torch.empty(2**60, dtype=torch.uint8))
    monkeypatch.setattr(shell, "all_pages", lambda: [page])
    monkeypatch.setattr(Sample, "to", lambda sample, device: sample)
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=300).run()
    assert "machine\\'s memory ran out" in app.error[0].value
    assert app.selectbox(key="device").value == "cuda:0"
