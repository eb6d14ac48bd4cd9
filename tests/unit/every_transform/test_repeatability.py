"""Every transform gives the same result for the same seed, however it is run."""

import copy

import pytest
import torch
from catalogue import EXAMPLES, VARIANTS, sweep
from support import assert_same

import vizaug as va


@sweep(VARIANTS)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32], ids=str)
def test_leaves_its_input_alone_and_repeats_for_a_seed(case, dtype):
    step, sample = case.step(), case.sample(dtype=dtype)
    before, global_state = copy.deepcopy(sample), torch.get_rng_state()
    first = step(sample, seed=5, index=2)
    step(sample, seed=6)
    assert_same(step(sample, seed=5, index=2), first)
    assert_same(sample, before)
    assert torch.equal(torch.get_rng_state(), global_state)


@sweep(EXAMPLES)
@pytest.mark.usefixtures("restore_threads")
def test_the_thread_count_changes_nothing(case):
    # Large enough for torch to split the work.
    sample, outputs = case.sample((*case.size[:-2], 211, 233)), []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        outputs.append(case.step()(sample, seed=8))
    assert_same(*outputs)


@sweep(EXAMPLES)
def test_keeping_the_steps_changes_nothing(case):
    pipe = va.Compose([va.RandomRotation(20), case.step(), va.RandomRotation(20)])
    sample = case.sample(dtype=torch.uint8)
    kept = pipe.run(sample, seed=6, keep_steps=True)
    assert_same(kept.output, pipe(sample, seed=6))
    assert_same(kept.steps[-1].output, kept.output)
    assert all(step.output.size == step.size for step in kept.steps)


@sweep(EXAMPLES)
def test_autocast_and_inference_mode_change_nothing(case, strategy):
    step, samples = case.step(), [case.sample(seed=seed) for seed in range(2)]
    with torch.autocast("cpu", torch.bfloat16), torch.inference_mode():
        inside = step.batch(samples, seed=0)
    for output, expected in zip(inside, step.batch(samples, seed=0), strict=True):
        assert_same(output, expected)
