"""A GPU whose memory runs out. The GPU is made up: moving a sample to it raises torch's error."""

import pytest
import torch
from viewing import OpenPage

from vizaug.core.sample import Sample
from vizaug.views import devices, screen
from vizaug.views.widgets import Button
from vizaug.views.workspace import Workspace


@pytest.fixture
def full_gpu(monkeypatch):
    def to(sample, device):
        if device != "cpu":
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return sample

    monkeypatch.setattr(Sample, "to", to)
    monkeypatch.setattr(devices, "available", lambda: {"cuda:0": "A GPU", "cpu": "CPU"})
    monkeypatch.setattr(devices, "check_device", lambda device: None)


def open_view(monkeypatch, view):
    """A visitor who starts on the GPU, on a page of this view."""
    monkeypatch.setattr(screen, "page_view", lambda name: view)
    return OpenPage(workspace=Workspace())


@pytest.mark.parametrize("name", screen.PAGES)
def test_every_page_hands_over_to_the_cpu_and_says_so(full_gpu, monkeypatch, name):
    own_view = screen.page_view(name)

    # A page may show data of its own, so each ends by asking for the open sample.
    def ask_for_sample(workspace):
        workspace.sample()
        yield

    def view(workspace):
        regions = own_view(workspace) if workspace.device != "cpu" else {}  # the CPU has tests of its own
        return {**regions, "last": ask_for_sample(workspace)}

    page = open_view(monkeypatch, view)
    assert page["device"].value == page.workspace.device == "cpu"
    (notice,) = page.alerts()
    assert "the CPU has taken over" in notice


def test_a_callback_hands_over_too(full_gpu, monkeypatch):
    page = open_view(monkeypatch, lambda workspace: {"all": Button("go", "Go", workspace.sample)})
    assert page["device"].value == "cuda:0"
    assert page.click("go")["device"].value == "cpu"


def test_on_the_cpu_already_there_is_a_message_and_no_loop(full_gpu, monkeypatch):
    page = open_view(monkeypatch, lambda _: Sample(torch.zeros(2, 2)).to("cuda:0"))
    assert "memory ran out" in page.alerts("error")[0]


def test_a_visitor_stays_on_the_gpu_if_it_is_the_machine_s_memory_that_ran_out(full_gpu, monkeypatch):
    page = open_view(monkeypatch, lambda _: torch.empty(2**60, dtype=torch.uint8))
    assert "machine's memory ran out" in page.alerts("error")[0]
    assert page["device"].value == "cuda:0"
