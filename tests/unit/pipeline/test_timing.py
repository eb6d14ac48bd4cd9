"""The speed measurement, against a clock that only the steps' own work advances."""

import pytest
import torch
from support import make_sample, needs_cuda, noise

import vizaug as va
from vizaug.pipeline import timing
from vizaug.pipeline.stage import FusedStage

SAMPLE = va.Sample(noise(3, 24, 24), torch.zeros(24, 24, dtype=torch.uint8))


@pytest.fixture
def cost(monkeypatch):
    """Each sample's resample takes 2 ms, and its Normalize `cost["normalize"]` seconds."""
    state = {"now": 0.0, "normalize": 0.003}
    resample, apply = FusedStage.prepare_resample, va.Normalize.apply

    def slow_resample(stage, like, plans, transfer):
        state["now"] += 0.002 * len(plans)
        return resample(stage, like, plans, transfer)

    def slow_apply(step, batch, drawn):
        state["now"] += state["normalize"] * len(drawn)
        return apply(step, batch, drawn)

    monkeypatch.setattr(FusedStage, "prepare_resample", slow_resample)
    monkeypatch.setattr(va.Normalize, "apply", slow_apply)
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


def test_batches_that_would_take_too_long_are_not_run(cost):
    cost["normalize"] = 0.5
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
