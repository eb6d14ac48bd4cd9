"""What the CPU backend promises about processes, threads and its cache, and when it is the one that runs."""

import json
import multiprocessing
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import torch
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import ROOT, noise, use_torch_backend
from torch.autograd import forward_ad
from torch.utils.data import DataLoader

import vizaug as va
from vizaug.backends import compiling, select
from vizaug.backends.cpu import pixel_kernels

RECIPE = "va.Compose([va.RandomResizedCrop(24), va.RandomRotation(30), va.ColorJitter(0.3)])"
# One that needs only the kernels that compile fastest.
CHEAP_RECIPE = "va.RandomHorizontalFlip(p=1)"
PRELUDE = """
import json, os, sys
import torch
import vizaug as va

torch.set_num_threads(1)
image = (torch.arange(3 * 40 * 50) * 37 % 256).byte().view(3, 40, 50)
"""
IMAGE = (torch.arange(3 * 40 * 50) * 37 % 256).byte().view(3, 40, 50)
# Appends the name of each kernel that is compiled, and not just loaded, to the file `log`.
LOG_COMPILING = """
from numba.core import event

class Log(event.Listener):
    def on_start(self, event):
        function = event.data["dispatcher"].py_func
        if function.__module__.startswith("vizaug") and function.__module__ != "vizaug.backends.cpu.jit":
            with open(log, "a") as file:
                print(function.__qualname__, event.data["args"], file=file)

    def on_end(self, event):
        pass

event.register("numba:compile", Log())
"""


def run_python(script, cwd=ROOT, first_line="", **settings):
    """What the script prints, as JSON. It shares this process's cache, unless `settings` name another."""
    environment = {name: str(value) for name, value in (os.environ | settings).items() if value is not None}
    command = [sys.executable, "-c", first_line + PRELUDE + script]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture
def compiled_runs(monkeypatch):
    """The plans that the CPU backend has run."""
    plans, run = [], select._cpu_backend()

    def record(plan, *tensors):
        plans.append(plan)
        return run(plan, *tensors)

    monkeypatch.setattr(select, "_cpu_backend", lambda: record)
    return plans


@pytest.mark.slow
def test_no_kernel_leaves_its_arrays(request):
    script = """
import numpy as np, pytest
from vizaug.backends.cpu.pixel_kernels import read_block

with pytest.raises(IndexError):  # without the check, this only reads further in the larger array
    read_block(np.zeros(64, np.uint8)[:4], (1, 1, 1, 8), (8, 8, 8, 1), 0, np.zeros((1, 8), np.float32))
print(int(pytest.main(["-q", "-p", "no:cacheprovider", "tests/unit/backends/test_agreement.py"])))
"""
    # Numba's cache does not tell checked kernels from others. pytest keeps this folder for the next run.
    folder = request.config.cache.mkdir("checked_kernels")
    assert run_python(script, NUMBA_BOUNDSCHECK=1, NUMBA_CACHE_DIR=folder) == 0


def test_a_kernel_lets_other_threads_run():
    values, seen = np.ones((1, 2**20), np.float32), threading.Event()
    gains, offsets = np.ones(1, np.float32), np.ones(1, np.float32)

    def work():
        for _ in range(20_000):
            if not seen.is_set():
                pixel_kernels.scale(values, 0, gains, offsets)

    worker = threading.Thread(target=work)
    worker.start()
    while worker.is_alive():
        first, last = values[0, :: 2**20 - 1].tolist()  # one call, which keeps the GIL
        if first != last:  # only in the middle of a kernel
            seen.set()
    assert seen.is_set()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="fork is only safe on Linux")
def test_workers_give_the_parent_s_result_and_a_second_process_compiles_nothing(tmp_path):
    expected, log = eval(RECIPE)(IMAGE, seed=3).tolist(), tmp_path / "compiled.txt"
    script = f"""
log = {str(log)!r}
{LOG_COMPILING}
import functools
augment = functools.partial({RECIPE}, seed=3)

def in_a_worker(method):
    loader = torch.utils.data.DataLoader(
        [image], None, num_workers=1, collate_fn=augment, multiprocessing_context=method
    )
    return next(iter(loader))

results = [in_a_worker("fork"), augment(image), in_a_worker("fork"), in_a_worker("spawn")]
print(json.dumps([result.tolist() for result in results]))
"""
    assert run_python(script) == [expected] * 4
    assert not log.exists()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="fork is only safe on Linux")
def test_of_several_workers_only_one_compiles_a_kernel(tmp_path):
    script = f"""
log = {str(tmp_path / "compiled.txt")!r}
{LOG_COMPILING}
loader = torch.utils.data.DataLoader([image] * 2, None, num_workers=2, collate_fn={CHEAP_RECIPE})
print(json.dumps([torch.equal(result, image.flip(-1)) for result in loader]))
"""
    assert run_python(script, NUMBA_CACHE_DIR=tmp_path) == [True, True]
    compiled = (tmp_path / "compiled.txt").read_text().splitlines()
    assert len(compiled) == len(set(compiled)) > 0


def take_a_turn(item):
    with compiling.compile_lock():
        return item


@pytest.mark.skipif(sys.platform != "linux", reason="fork is only safe on Linux")
def test_a_worker_that_is_forked_while_another_thread_compiles_can_compile():
    is_compiling, forked = threading.Event(), threading.Event()

    def compile_slowly():
        with compiling.compile_lock():
            is_compiling.set()
            forked.wait(0.5)

    other = threading.Thread(target=compile_slowly)
    other.start()
    is_compiling.wait()
    fork = multiprocessing.get_context("fork")
    results = iter(
        DataLoader([7], None, num_workers=1, collate_fn=take_a_turn, timeout=60, multiprocessing_context=fork)
    )
    forked.set()
    other.join()
    assert list(results) == [7]


@pytest.mark.slow
def test_kernels_run_where_nothing_can_be_written(tmp_path):
    # Permissions do not bind root, but nobody can make a folder where a file is, or within one.
    package = shutil.copytree(
        ROOT / "vizaug", tmp_path / "vizaug", ignore=shutil.ignore_patterns("__pycache__")
    )
    for blocked in (package / "backends/cpu/__pycache__", home := tmp_path / "home"):
        blocked.touch()
    script = f"""
assert torch.equal({CHEAP_RECIPE}(image), image.flip(-1))
from vizaug.backends.compiling import compile_count
from vizaug.backends.cpu.pixel_kernels import scale
print(json.dumps([va.__file__, compile_count() > 0, scale.stats.cache_path]))
"""
    nowhere = {"HOME": home, "LOCALAPPDATA": home, "XDG_CACHE_HOME": None, "NUMBA_CACHE_DIR": None}
    file, compiled, cache = run_python(script, cwd=tmp_path, **nowhere)
    assert (Path(file).parent, compiled, cache) == (package, True, None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first_line", "backend"),
    [("import sys; sys.modules['numba'] = None", ""), ("", "torch")],
    ids=["no Numba", "asked"],
)
def test_the_torch_backend_runs_without_numba_or_if_asked(first_line, backend, monkeypatch):
    script = f"""
result = {RECIPE}(image, seed=3)
print(json.dumps([result.tolist(), bool(sys.modules.get("numba"))]))
"""
    use_torch_backend(monkeypatch)
    expected = eval(RECIPE)(IMAGE, seed=3).tolist()
    assert run_python(script, first_line=first_line, VIZAUG_BACKEND=backend) == [expected, False]


@pytest.mark.slow
def test_the_light_install_gives_the_very_tensor():
    guide = (ROOT / "docs/guide/train.md").read_text()
    (line,) = re.findall(r"--no-deps .*\n.*keep.txt (.*)", guide)
    installed = with_requirements(["torch", *shlex.split(line)])
    missing = [
        module
        for module, names in metadata.packages_distributions().items()
        if module not in ("vizaug", *sys.stdlib_module_names)
        and not installed & set(map(canonicalize_name, names))
    ]
    script = f"print(json.dumps([{RECIPE}(image, seed=3).tolist(), 'numba' in sys.modules]))"
    hiding = f"import sys; sys.modules.update(dict.fromkeys({missing}))"
    assert {"streamlit", "scipy"} <= set(missing)
    assert run_python(script, first_line=hiding) == [eval(RECIPE)(IMAGE, seed=3).tolist(), True]


def with_requirements(lines):
    names = set()
    for requirement in map(Requirement, lines):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            names |= {canonicalize_name(requirement.name)}
            names |= with_requirements(metadata.requires(requirement.name) or [])
    return names


def test_an_unknown_backend_is_refused(monkeypatch):
    monkeypatch.setenv("VIZAUG_BACKEND", "opencv")
    monkeypatch.setattr(select, "_cpu_backend", select._cpu_backend.__wrapped__)
    with pytest.raises(va.InputError, match='VIZAUG_BACKEND must be "auto" or "torch"'):
        va.RandomRotation(9)(IMAGE)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "int32", "float16", "float64"])
def test_which_dtypes_are_compiled(dtype, compiled_runs):
    va.RandomRotation(9)(noise(3, 8, 8, dtype=getattr(torch, dtype)))
    assert len(compiled_runs) == (dtype in ("uint8", "uint16", "int16", "float32"))


def test_tensors_with_gradients_take_torch(compiled_runs):
    pipe, image = eval(RECIPE), noise(3, 30, 30)
    assert pipe(image.clone().requires_grad_(), seed=0).grad_fn is not None
    with forward_ad.dual_level():
        output = va.ColorJitter(0.3)(forward_ad.make_dual(image, torch.ones_like(image)), seed=0)
        assert forward_ad.unpack_dual(output).tangent.any()
    assert compiled_runs == []
    pipe(image, seed=0)
    assert compiled_runs
