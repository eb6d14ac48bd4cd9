"""The app on a simulated GPU: every page, the lock on MPS, and the check before the app picks a GPU."""

import asyncio
import functools
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from simulated_gpu import SimulatedGpu
from support import blocks, noise
from viewing import OpenPage

from vizaug.core import mps_lock
from vizaug.io.source import MemoryFile
from vizaug.io.writing import encode_npy, encode_png
from vizaug.pipeline import timing
from vizaug.server import visitors
from vizaug.server.messages import Hello
from vizaug.views import devices
from vizaug.views.device_check import check_device
from vizaug.views.patches import attention_settings
from vizaug.views.playground.speed import SpeedState
from vizaug.views.screen import PAGES
from vizaug.views.widgets import Download, Select

aten = torch.ops.aten


class GpuThreads(ThreadPoolExecutor):
    def __init__(self, gpu, *arguments):
        super().__init__(*arguments)
        self._gpu = gpu

    def submit(self, work, *arguments):
        return super().submit(self._gpu.in_this_thread()(work), *arguments)


class Machine:
    """One GPU, and a server whose threads use it. It notes each use of MPS without the lock."""

    def __init__(self, device, monkeypatch):
        self.device, self.gpu, self.launches, self.unlocked = device, SimulatedGpu(device), 0, []
        self.gpu.watch = self._watch
        labels = {device: "A GPU", "cpu": "CPU"}
        for module in ("vizaug.core.devices", "vizaug.views.devices"):
            monkeypatch.setattr(f"{module}.available", lambda: labels)
        monkeypatch.setattr(devices, "_preferred", None)
        monkeypatch.setattr(visitors, "ThreadPoolExecutor", functools.partial(GpuThreads, self.gpu))
        for backend in (torch.cuda, torch.mps):
            monkeypatch.setattr(backend, "synchronize", lambda *_: self._watch("synchronize", None))
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2**30, 2**30))
        monkeypatch.setitem(timing.measure_speed.__kwdefaults__, "seconds", 0)
        monkeypatch.setattr(timing, "BATCH_SIZES", (2,))
        monkeypatch.setattr(timing, "_STAGE_BATCH", 2)

    def _watch(self, operator, result):
        self.launches += 1
        if self.device == "mps" and not mps_lock.LOCK._is_owned():
            self.unlocked.append(operator)
        return result

    def visit(self, use):
        """Calls `use` with a new visitor's workspace, in their thread. The GPU must refuse nothing."""

        async def visit():
            asyncio.get_running_loop().set_default_executor(GpuThreads(self.gpu))
            async with visitors.Visitors().connect(Hello()) as (visitor, _):
                await visitor.run(lambda: use(visitor.screen.workspace))

        asyncio.run(visit())
        assert (self.gpu.refused, self.unlocked) == ([], [])


@pytest.fixture
def machine(request, monkeypatch, restore_threads):
    check_device.cache_clear()
    yield Machine(getattr(request, "param", "mps"), monkeypatch)
    check_device.cache_clear()


def open_small_data(workspace, name, dtype=torch.uint8, size=(64, 80)):
    for stem in "ab":
        image = noise(*size, 3, dtype=dtype) if len(size) == 2 else noise(*size, dtype=dtype)
        encode, suffix = (encode_png, "png") if len(size) == 2 else (encode_npy, "npy")
        workspace.store.add_pictures([MemoryFile(f"{stem}.npy", encode_npy(image))])
        workspace.store.add_labels([MemoryFile(f"{stem}_mask.{suffix}", encode(blocks(size)))])
    assert workspace.store.problems == []
    return OpenPage(name, workspace=workspace)


def tour(page):
    """Opens every tab and view, and makes each download once."""
    opened, made = set(), set()
    while True:
        assert page.alerts("error") == []
        for download in page.all(Download):
            if download.key not in made and not download.disabled:
                made.add(download.key)
                page.download(download.key)
        views = [(it.key, value) for it in page.all(Select) if it.style != "menu" for value in it.options]
        if not (unseen := [view for view in views if view not in opened]):
            return
        opened.add(unseen[-1])  # the innermost, before a choice above it takes it away
        page.choose(*unseen[-1])


def use_playground(page):
    page.choose("tab", "Compare").click("pin")
    page.choose("tab", "Speed").click("measure")


def use_patches(page):
    page.click("patches-down")
    for source in ("class", "heat", "clicks"):
        page.workspace.controls(attention_settings.KEY).set("source", source)
        assert page.refresh().alerts("error") == []


@pytest.mark.parametrize("machine", ["mps", "cuda:0"], indirect=True)
@pytest.mark.parametrize("name", PAGES)
def test_every_page(machine, name, monkeypatch):
    def use(workspace):
        page = open_small_data(workspace, name, *([torch.int16, (20, 24, 28)] if name == "volumes" else []))
        if press_buttons := {"playground": use_playground, "patches": use_patches}.get(name):
            press_buttons(page)
        if name != "lessons":  # its figures and GIFs take seconds
            tour(page)
        assert page["device"].value == machine.device

    monkeypatch.setattr(devices, "_preferred", machine.device)
    machine.visit(use)
    assert (machine.launches == 0) == (name in ("lessons", "masks"))  # which work on the CPU


@pytest.mark.parametrize("dtype", [torch.float64, torch.int32], ids=str)
def test_a_picture_that_needs_float64_stays_on_the_cpu(machine, dtype, monkeypatch):
    def use(workspace):
        page = open_small_data(workspace, "playground", dtype).choose("tab", "Speed").click("measure")
        assert page.alerts() == page.go_to("resampling").alerts() == []
        assert workspace.run_result().failure is None
        assert workspace.run_result().run.output.image.is_cpu

    monkeypatch.setattr(devices, "_preferred", "mps")
    machine.visit(use)


def test_a_gpu_that_agrees_with_the_cpu_is_picked_without_a_notice(machine):
    def use(workspace):
        page = OpenPage(workspace=workspace)
        assert (page["device"].value, page.alerts()) == ("mps", [])
        assert workspace.sample().image.is_mps

    machine.visit(use)


def _raise(result):
    raise RuntimeError("Internal error in a kernel")


@pytest.mark.parametrize(
    ("operator", "spoil", "fault"),
    [
        (aten.grid_sampler_2d, lambda result: result + 3, "RandomAffine gave another result"),
        (aten.grid_sampler_3d, lambda result: result * torch.nan, "RandomAffine gave another result"),
        (aten._fft_c2r, _raise, "MotionBlur failed"),
    ],
    ids=["three levels off", "NaN in a volume", "an error"],
)
def test_a_gpu_that_disagrees_or_raises_gives_way_to_the_cpu_with_one_notice(machine, operator, spoil, fault):
    def use(workspace):
        page = open_small_data(workspace, "playground")
        assert page["device"].value == workspace.device == "cpu"
        (notice,) = page.alerts()
        assert "starts on the CPU" in notice
        assert fault in notice
        assert not page.send("notices").choose("tab", "Speed").click("measure").alerts()
        assert list(workspace.state(SpeedState).report.rates) == ["cpu"]

    machine.gpu.watch = lambda op, result: spoil(result) if op.overloadpacket is operator else result
    machine.visit(use)


def test_a_gpu_that_the_user_asked_for_is_not_checked(machine, monkeypatch):
    monkeypatch.setattr(devices, "check_device", lambda device: "It would fail")
    assert devices.default_device() == "cpu"
    devices.set_default_device("mps")
    assert (devices.default_device(), devices.gpu_problem()) == ("mps", None)
