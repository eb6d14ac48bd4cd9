"""The app on a simulated GPU: every page, the lock on MPS, and the check before the app picks a GPU."""

import ast

import pytest
import torch
from simulated_gpu import SimulatedGpu
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.scriptrunner import ScriptRunner
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash
from support import ROOT, blocks, noise

from vizaug.core import mps_lock
from vizaug.io.source import MemoryFile
from vizaug.io.writing import encode_npy, encode_png
from vizaug.pipeline import timing
from vizaug.views import all_pages, devices, resampling, volumes
from vizaug.views.device_check import check_device
from vizaug.views.patches import attention_settings
from vizaug.views.workspace import Workspace

aten = torch.ops.aten


class Machine:
    """One GPU and the app's script thread. It notes each use of MPS without the lock."""

    def __init__(self, device, monkeypatch):
        self.device, self.gpu, self.launches, self.unlocked = device, SimulatedGpu(device), 0, []
        self.gpu.watch, self.downloads = self._watch, []
        labels = {device: "A GPU", "cpu": "CPU"}
        for module in ("vizaug.core.devices", "vizaug.views.devices"):
            monkeypatch.setattr(f"{module}.available", lambda: labels)
        monkeypatch.setattr(devices, "_preferred", None)
        thread = self.gpu.in_this_thread()(ScriptRunner._run_script_thread)
        monkeypatch.setattr(ScriptRunner, "_run_script_thread", thread)
        for backend in (torch.cuda, torch.mps):
            monkeypatch.setattr(backend, "synchronize", lambda *_: self._watch("synchronize", None))
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2**30, 2**30))
        monkeypatch.setitem(timing.measure_speed.__kwdefaults__, "seconds", 0)
        monkeypatch.setattr(timing, "BATCH_SIZES", (2,))
        monkeypatch.setattr(timing, "_STAGE_BATCH", 2)
        add_deferred = MediaFileManager.add_deferred

        def note_download(manager, *args, **kwargs):
            self.downloads.append((manager, file_id := add_deferred(manager, *args, **kwargs)))
            return file_id

        monkeypatch.setattr(MediaFileManager, "add_deferred", note_download)

    def _watch(self, operator, result):
        self.launches += 1
        if self.device == "mps" and not mps_lock.LOCK._is_owned():
            self.unlocked.append(operator)
        return result

    def open(self, path="", workspace=None):
        app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=300)
        app._page_hash = calc_hash(path) if path else ""  # switch_page knows only pages that are files
        if workspace is not None:
            app.session_state["workspace"] = workspace
        return app

    def show(self, app, state=(), downloads=True):
        """Runs the page and makes all its downloads, which must go without a fault."""
        for key, value in dict(state).items():
            app.session_state[key] = value
        self.downloads.clear()
        app.run()
        with self.gpu.in_this_thread():
            for manager, file_id in self.downloads:
                if downloads and file_id in manager._deferred_callables:
                    manager.execute_deferred(file_id)
        faults = [each.value for each in (*app.exception, *app.error)]
        assert (self.gpu.refused, self.unlocked, faults) == ([], [], []), state
        return app


@pytest.fixture
def machine(request, monkeypatch, restore_threads):
    check_device.cache_clear()
    yield Machine(getattr(request, "param", "mps"), monkeypatch)
    check_device.cache_clear()


def small_data(device, dtype=torch.uint8, size=(64, 80)):
    workspace = Workspace(device=device)
    for name in "ab":
        image = noise(*size, 3, dtype=dtype) if len(size) == 2 else noise(*size, dtype=dtype)
        encode, suffix = (encode_png, "png") if len(size) == 2 else (encode_npy, "npy")
        workspace.store.add_pictures([MemoryFile(f"{name}.npy", encode_npy(image))])
        workspace.store.add_labels([MemoryFile(f"{name}_mask.{suffix}", encode(blocks(size)))])
    assert workspace.store.problems == []
    return workspace


def tour_playground(machine, app):
    for tab in ("Steps", "Draws", "Sweep", "Histogram", "Export"):
        machine.show(app, {"tab": tab})
    machine.show(app, {"tab": "Draws", "draws-over": "Pictures"})
    for tab, button in (("Compare", "pin"), ("Speed", "measure")):
        machine.show(app, {"tab": tab}).button(key=button).click()
        machine.show(app, {"tab": tab})


def tour_audit(machine, app):
    for tab in ("Findings", "Checks", "Before and after", "Worst draws", "Step by step"):
        machine.show(app, {"audit-draws": 2, "audit-tab": tab})


def tour_masks(machine, app):
    for tab in ("Class balance", "Code"):
        machine.show(app, {"masks-tab": tab})


def tour_patches(machine, app):
    machine.show(app).button(key="patches-down").click()
    machine.show(app)
    for source in ("class", "heat", "clicks"):
        app.session_state[f"{attention_settings.KEY}:strip"].set("source", source)
        machine.show(app)
    machine.show(app, {"patches-view": "Crops"})


def tour_volumes(machine, app):
    for mode in volumes.MODES:
        machine.show(app, {"volume-mode": mode})


def tour_resampling(machine, app):
    for tab in resampling.TABS:
        machine.show(app, {"resampling-tab": tab})


def tour_lessons(machine, app):
    machine.show(app, downloads=False)  # figures and GIFs take seconds


@pytest.mark.parametrize("machine", ["mps", "cuda:0"], indirect=True)
@pytest.mark.parametrize("page", all_pages(), ids=lambda page: page.title)
def test_every_page(machine, page, monkeypatch):
    monkeypatch.setattr(devices, "_preferred", machine.device)
    is_volume = page.title == "Volumes"
    workspace = small_data(machine.device, *([torch.int16, (20, 24, 28)] if is_volume else []))
    app = machine.open(page.path, workspace)
    globals()[f"tour_{page.title.lower()}"](machine, app)
    assert app.selectbox(key="device").value == machine.device
    assert (machine.launches == 0) == (page.title in ("Lessons", "Masks"))  # which work on the CPU


def test_every_fragment_takes_the_lock_since_it_may_rerun_without_its_page():
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "vizaug").rglob("*.py"))
    fragments = []
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.FunctionDef):
            fragments.append(" ".join(map(ast.unparse, node.decorator_list)))
        elif isinstance(node, ast.Call) and node.args:  # st.fragment(function)
            fragments.append(ast.unparse(node))
    fragments = [code for code in fragments if code.startswith("st.fragment")]
    assert fragments
    assert [code for code in fragments if "lock_each_call()" not in code] == []


@pytest.mark.parametrize("dtype", [torch.float64, torch.int32], ids=str)
def test_a_picture_that_needs_float64_stays_on_the_cpu(machine, dtype, monkeypatch):
    monkeypatch.setattr(devices, "_preferred", "mps")
    workspace = small_data("mps", dtype)
    app = machine.show(machine.open("", workspace), {"tab": "Speed"})
    app.button(key="measure").click()
    machine.show(app, {"tab": "Speed"})
    machine.show(machine.open("resampling", workspace))
    assert workspace.run_result().failure is None
    assert workspace.run_result().run.output.image.is_cpu


def test_a_gpu_that_agrees_with_the_cpu_is_picked_without_a_notice(machine):
    app = machine.show(machine.open())
    assert (app.selectbox(key="device").value, list(app.toast)) == ("mps", [])
    assert app.session_state["workspace"].sample().image.is_mps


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
    machine.gpu.watch = lambda op, result: spoil(result) if op.overloadpacket is operator else result
    app = machine.show(machine.open("", small_data("cpu")))
    assert app.selectbox(key="device").value == app.session_state["workspace"].device == "cpu"
    (notice,) = app.toast
    assert "starts on the CPU" in notice.value
    assert fault in notice.value
    assert not machine.show(app, {"tab": "Speed"}).toast
    app.button(key="measure").click()
    machine.show(app, {"tab": "Speed"})
    assert list(app.session_state["speed:result"][1].rates) == ["cpu"]


def test_a_gpu_that_the_user_asked_for_is_not_checked(machine, monkeypatch):
    monkeypatch.setattr(devices, "check_device", lambda device: "It would fail")
    assert devices.default_device() == "cpu"
    devices.set_default_device("mps")
    assert (devices.default_device(), devices.gpu_problem()) == ("mps", None)
