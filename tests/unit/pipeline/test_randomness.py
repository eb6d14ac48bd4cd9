"""Seeds, keys and gates: what re-rolls, and what must not."""

import pytest
import torch
from support import assert_same, make_sample, noise, rng
from torch.utils.data import DataLoader

import vizaug as va

SAMPLE = make_sample()
PIPE = va.Compose(
    [va.RandomResizedCrop(32), va.RandomRotation(30), va.ColorJitter(0.3, 0.3), va.RandomRotation(30)]
)


def draws(pipe, seed=1, index=0):
    return {step.key: step.drawn for step in pipe.run(SAMPLE, seed=seed, index=index).steps}


def keys(steps):
    return [step.key for step in va.Compose(steps).transforms]


def test_keys_default_to_the_class_name_and_its_occurrence():
    flip = va.RandomFlip()
    assert keys([flip, va.Pad(3), flip]) == ["RandomFlip-1", "Pad-1", "RandomFlip-2"]
    assert flip.key is None


def test_a_default_key_never_takes_one_that_is_given():
    assert keys([va.RandomFlip(), va.RandomFlip(key="RandomFlip-1")]) == ["RandomFlip-2", "RandomFlip-1"]
    assert len(set(keys(PIPE.transforms * 2))) == 8


def test_keys_are_keyword_only_distinct_and_plain():
    with pytest.raises(va.InputError, match="Too many arguments"):
        va.RandomFlip(True, False, 0.5, "mine")
    with pytest.raises(va.InputError, match="two steps with the key 'mine'"):
        va.Compose([va.RandomFlip(key="mine"), va.Pad(3, key="mine")])
    with pytest.raises(va.InputError, match="`key` must be"):
        va.RandomFlip(key="a/b")


def test_editing_moving_adding_or_removing_a_step_re_rolls_no_other():
    crop, first, jitter, second = PIPE.transforms
    before = draws(PIPE)
    assert before[first.key] != before[second.key]
    for steps in (
        [crop, first.replace(fill=1), jitter, second],
        [second, jitter, crop, first],
        [va.RandomRotation(5), crop, va.GaussianNoise(), first, jitter, second],
        [crop, second],
    ):
        after = draws(va.Compose(steps))
        assert all(after[step.key] == before[step.key] for step in steps if step.key)


def test_one_argument_changes_only_its_own_draw_and_in_proportion():
    step = va.RandomAffine(10, (0.2, 0.2), (0.5, 1.5), 10)
    (before,), (after,) = (draws(each).values() for each in (step, step.replace(degrees=20)))
    assert after == {**before, "angle": pytest.approx(2 * before["angle"])}


def test_a_slider_moves_a_resized_crop_without_jumps():
    for seed in range(5):
        steps = (va.RandomResizedCrop(8, (low / 100, 1)) for low in range(10, 90, 2))
        windows = torch.tensor([list(draws(step, seed)["RandomResizedCrop-1"].values()) for step in steps])
        assert windows.diff(dim=0).abs().max() <= 3


def test_a_gate_opens_as_often_as_p_says_and_changes_no_draw():
    step, tiny = va.ColorJitter(0.5), va.Sample(noise(1, 2, 2))
    gated = step.replace(p=0.3)
    traces = [gated.run(tiny, seed=0, index=index).steps[0] for index in range(400)]
    applied = {index: trace.drawn for index, trace in enumerate(traces) if trace.applied}
    assert 90 < len(applied) < 150
    assert all(step.run(tiny, seed=0, index=index).steps[0].drawn == own for index, own in applied.items())
    assert max(own["brightness"] for own in applied.values()) > 1.4  # the gate is not the magnitude's draw


def test_a_step_draws_alike_alone_and_in_a_list():
    assert draws(va.RandomRotation(30)) == draws(va.Compose([va.RandomRotation(30)]))


def test_nested_lists_have_draws_and_a_gate_of_their_own():
    inner = va.Compose([va.RandomRotation(30)])
    found = draws(va.Compose([inner, inner, inner.replace(p=0)]))
    assert list(found) == ["Compose-1/RandomRotation-1", "Compose-2/RandomRotation-1", "Compose-3"]
    assert len({own.get("angle") for own in found.values()}) == 3


def test_seed_and_index_both_matter():
    assert len({repr(draws(PIPE, seed, index)) for seed in range(3) for index in range(3)}) == 9
    with pytest.raises(va.InputError, match="`index` must be an integer"):
        PIPE(SAMPLE, index=0.5)


@pytest.mark.parametrize("seed", [None, rng(0), -1, 2**70], ids=["none", "generator", "negative", "huge"])
def test_a_run_records_the_seed_and_index_that_repeat_it(seed):
    pipe = va.Compose([*PIPE.transforms, va.GaussianNoise()])
    run = pipe.run(SAMPLE, seed=seed, index=4)
    assert run.index == 4
    assert_same(pipe(SAMPLE, seed=run.seed, index=run.index), run.output)


def test_without_a_seed_torch_s_global_generator_decides():
    def two_runs():
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(3)
            return draws(PIPE, None), draws(PIPE, None)

    first, second = two_runs()
    assert first != second
    assert two_runs() == (first, second)


def unseeded(index):
    return PIPE(SAMPLE.image).numpy().tobytes()


def seeded(index):
    return PIPE(SAMPLE.image, seed=5, index=index).numpy().tobytes()


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")
class TestDataLoader:
    def test_workers_and_epochs_all_draw_differently_and_repeat_with_the_loader_s_seed(self):
        def two_epochs():
            loader = DataLoader(range(6), None, num_workers=2, collate_fn=unseeded, generator=rng(0))
            return [*loader, *loader]

        pictures = two_epochs()
        assert len(set(pictures)) == 12
        assert two_epochs() == pictures

    def test_the_number_of_workers_changes_nothing_under_a_seed(self):
        assert list(DataLoader(range(6), None, num_workers=2, collate_fn=seeded)) == list(
            map(seeded, range(6))
        )
