"""The speed measurement, against a clock that only the steps' own work advances."""

import functools
import threading

import pytest
import torch
from support import make_sample, needs_cuda, noise, use_torch_backend

import vizaug as va
from vizaug.backends import compiling, select
from vizaug.backends import torch as backends_torch
from vizaug.pipeline import timing

SAMPLE = va.Sample(noise(3, 24, 24), torch.zeros(24, 24, dtype=torch.uint8))


@pytest.fixture(params=["compiled", "torch"])
def cost(request, monkeypatch):
    """Each sample's resample takes 2 ms, and a pass over its values `cost["values"]` seconds."""
    state = {"now": 0.0, "values": 0.003}
    run_compiled, prepare = select._cpu_backend(), backends_torch.prepare

    def timed(run, plan, images, masks):
        state["now"] += len(images) * (0.002 * bool(plan.resample) + state["values"] * bool(plan.ops))
        return run(images, masks)

    def slow_run(plan, images, masks):
        return timed(functools.partial(run_compiled, plan), plan, images, masks)

    def slow_prepare(plan, *arguments, **options):
        return functools.partial(timed, prepare(plan, *arguments, **options), plan)

    monkeypatch.setattr(select, "_cpu_backend", lambda: slow_run if request.param == "compiled" else None)
    for module in ("stage", "batch"):
        monkeypatch.setattr(f"vizaug.pipeline.{module}.prepare", slow_prepare)
    monkeypatch.setattr(timing, "_clock", lambda device: state["now"])
    return state


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(timing, "BATCH_SIZES", (1, 4, 16))


def measure(steps, sample=SAMPLE, **options):
    return timing.measure_speed(va.Compose(steps, 255), sample, ["cpu"], **{"seconds": 0} | options)


def test_each_stage_gets_its_own_time_and_the_rate_is_their_sum_s(cost):
    reports = []
    steps = [va.RandomResizedCrop(8), va.RandomRotation(9), va.Normalize(0.5, 0.5), va.Resize(4)]
    speed = measure(steps, seconds=0.02, progress=lambda *report: reports.append(report))
    assert [stage.seconds for stage in speed.stages] == pytest.approx([0.002, 0.003, 0.002])
    assert speed.rates["cpu"] == pytest.approx({1: 1 / 0.007, 4: 1 / 0.007, 16: 1 / 0.007})
    assert reports == [(done, 4) for done in range(5)]


def test_a_gated_step_counts_as_often_as_it_runs(cost):
    speed = measure([va.Resize(4), va.RandomApply([va.Normalize(0.5, 0.5)], 0.25)], seconds=0.5, objects=True)
    assert speed.stages[1].seconds == pytest.approx(0.003 * 0.25, rel=0.35)


@pytest.mark.parametrize(
    ("steps", "lengths"),
    [
        ([va.RandomResizedCrop(8), va.RandomFlip(p=0.01), va.RandomRotation(9), va.ColorJitter(0.2)], [3, 1]),
        ([va.Resize(16), va.RandomRotation(9, interpolation="nearest"), va.RandomFlip()], [1, 2]),
        ([va.Resize(16), va.RandomApply([va.RandomRotation(9)], 0.01)], [2]),
        ([va.Resize(16), va.ColorJitter(0.2, p=0.01), va.RandomRotation(9)], [1, 1, 1]),
        ([va.Resize(16), va.RandomFlip(), va.TrivialAugmentWide()], [2, 1]),
        ([], []),
    ],
    ids=["fused", "another filter", "nested", "a rare pixel step", "a policy", "empty"],
)
def test_stages_are_the_steps_that_share_a_resample(steps, lengths):
    assert [len(stage.keys) for stage in measure(steps).stages] == lengths


def test_changes_of_value_are_one_stage_only_where_they_are_fused(monkeypatch):
    colours = [va.ColorJitter(0.2), va.GaussianNoise(p=0.01), va.Normalize(0.5, 0.5)]
    steps = [va.Resize(16), va.ColorJitter(0.2), lambda x, y: (x, y), *colours, va.RandomFlip()]
    assert [len(stage.keys) for stage in measure(steps).stages] == [1, 1, 1, 3, 1]
    use_torch_backend(monkeypatch)
    assert [len(stage.keys) for stage in measure(steps).stages] == [1] * 7


def test_the_stages_add_up_to_a_whole_call(cost):
    speed = measure([va.Resize(16), va.ColorJitter(0.2), va.GaussianNoise(), va.Normalize(0.5, 0.5)])
    assert sum(stage.seconds for stage in speed.stages) == pytest.approx(1 / speed.rates["cpu"][1])


def test_compiling_counts_for_nothing_and_other_threads_wait_with_it(cost):
    calls, could_compile = [], []

    def compiles_now_and_then(image, mask):
        calls.append(1)
        if len(calls) in (5, 9, 40):
            other = threading.Thread(target=lambda: could_compile.append(compiling.LOCK.acquire(False)))
            other.start()
            other.join()
            with compiling.compile_lock():
                cost["now"] += 10
        return image, mask

    speed = measure([va.Resize(4), compiles_now_and_then], seconds=0.02)
    assert could_compile == [False] * 3
    assert [stage.seconds for stage in speed.stages] == pytest.approx([0.002, 0])
    assert speed.rates["cpu"] == pytest.approx({1: 500, 4: 500, 16: 500})


def test_batches_that_would_take_too_long_are_not_run(cost):
    cost["values"] = 0.5
    assert measure([va.Normalize(0.5, 0.5)]).rates["cpu"] == {1: 2.0, 4: 2.0, 16: timing.SKIPPED_TIME}


def test_the_memory_bound_counts_the_largest_canvas_on_the_way(monkeypatch):
    monkeypatch.setattr(timing, "_SHARED_MEMORY", 5 * timing._BYTES_PER_VALUE * 4 * 100 * 100)
    rates = measure([va.Resize(100), va.ColorJitter(0.2), va.CenterCrop(8)]).rates["cpu"]
    assert rates[4] > 0
    assert rates[16] == timing.SKIPPED_MEMORY


def test_outputs_of_several_sizes_are_measured_as_samples():
    assert measure([va.RandomRotation(40)], make_sample()).stacked
    assert not measure([va.RandomRotation(40, expand=True)], make_sample()).stacked


@pytest.mark.parametrize("side", [24, 30])
def test_mixing_steps_are_timed_with_their_partners(side, monkeypatch):
    partner = va.Sample(torch.ones(3, side, side), torch.zeros(side, side, dtype=torch.uint8))
    batches, mix = [], va.MixUp._mix

    def watched(step, states, drawn):
        batches.append([bool((state.sample().image == 1).all()) for state in states])
        mix(step, states, drawn)

    monkeypatch.setattr(va.MixUp, "_mix", watched)
    speed = measure([va.MixUp()], partners=[partner])
    assert {len(batch) for batch in batches} == {2, 4, 16}
    assert all(batch == [False, True] * (len(batch) // 2) for batch in batches)
    assert (speed.stacked, speed.stage_batch, speed.rates["cpu"][1]) == (
        side == 24,
        2,
        timing.SKIPPED_TOO_FEW,
    )


def test_the_clock_waits_for_a_gpu(monkeypatch):
    waited = []
    monkeypatch.setattr(torch.cuda, "synchronize", waited.append)
    monkeypatch.setattr(torch.mps, "synchronize", lambda: waited.append("mps"))
    for name in ("cpu", "cuda:1", "mps"):
        timing._clock(torch.device(name))
    assert list(map(str, waited)) == ["cuda:1", "mps"]


@needs_cuda
def test_a_card_and_the_cpu_are_both_measured():
    speed = timing.measure_speed(va.Compose([va.RandomRotation(9)]), SAMPLE, ["cuda:0", "cpu"], seconds=0)
    assert speed.stage_batch == 8
    assert all(row[4] > 0 for row in speed.rates.values())
