"""What must hold for every registered transform. `catalogue.py` builds the cases from the declarations."""

import contextlib
import copy
import dataclasses
import math
import pickle

import pytest
import torch
from catalogue import EXAMPLES, NEEDS, VARIANTS
from support import (
    PICTURE,
    VOLUME,
    OneDevice,
    assert_alike,
    assert_same,
    centres,
    full_range,
    in_dtype,
    near_an_edge,
    needs_cuda,
    noise,
    ramps,
    shrunk,
    tensors_of,
    work_as_a_gpu,
)

import vizaug as va
from vizaug.pipeline.controls import Number, Numbers, Span

DTYPES = [torch.uint8, torch.uint16, torch.int16, torch.float16, torch.float32, torch.float64]


def sweep(cases, where=lambda case: True):
    chosen = [case for case in cases if where(case)]
    marked = [pytest.param(case, id=str(case), marks=[needs_cuda] * case.needs.cuda) for case in chosen]
    return pytest.mark.parametrize("case", marked)


def is_geometric(case) -> bool:
    """Steps that need the host, a GPU or a volume are left to their own tests."""
    if case.needs.host or case.needs.recolours or case.needs.ranks == (3,):
        return False
    return any(step.warp for step in case.step().run(case.sample(), seed=0).steps)


GEOMETRIC = [case for case in VARIANTS if is_geometric(case)]
every_declaration = pytest.mark.parametrize("case", EXAMPLES, ids=str)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # ToFile writes


def test_needs_names_only_registered_transforms():
    assert set(NEEDS) <= {case.declaration.name for case in EXAMPLES}


@every_declaration
def test_is_exported_and_explains_itself(case):
    declaration = case.declaration
    assert declaration.name in va.__all__
    assert getattr(va, declaration.name) is declaration.cls
    assert declaration.cls.__doc__
    assert declaration.summary.endswith(".")
    assert all(argument.control.help.endswith(".") for argument in declaration.arguments)


@every_declaration
def test_is_a_frozen_value(case):
    step = case.step(key="mine")
    with pytest.raises(dataclasses.FrozenInstanceError):
        step.key = "other"
    with pytest.raises(va.InputError, match=f"{case.declaration.name}: There is no argument `nonsense`"):
        case.step(nonsense=1)
    for twin in (step.replace(), eval(repr(step), {name: getattr(va, name) for name in va.__all__})):
        assert twin == step
        assert hash(twin) == hash(step)


@sweep(EXAMPLES)
def test_survives_pickling(case):
    step, sample = case.step(), case.sample()
    assert_same(pickle.loads(pickle.dumps(step))(sample, seed=3), step(sample, seed=3))


def slider_ends(case):
    """(argument, value) for each end of each slider, in the stored form."""
    step = case.step()
    for argument in case.declaration.arguments:
        control, stored = argument.control, getattr(step, argument.name)
        if not isinstance(control, Number):
            continue
        low, high = control.slider or (control.low, control.high)
        if math.isinf(low) or math.isinf(high):
            continue
        if isinstance(control, Span):
            pairs = [(low, low), (low, high), (high, high)]
            yield from ((argument.name, pair * max(len(control.parts), 1)) for pair in pairs)
        elif isinstance(control, Numbers):
            yield from ((argument.name, (end,) * len(stored or range(control.repeat))) for end in (low, high))
        else:
            yield from ((argument.name, end) for end in (low, high))


@sweep(EXAMPLES, lambda case: any(slider_ends(case)))
def test_every_slider_end_is_valid_and_runs_or_says_why_not(case):
    sample = case.sample(dtype=torch.uint8, channels=3)
    for name, value in slider_ends(case):
        step = case.step(**{name: value})
        assert getattr(step, name) == value
        try:
            image = step(sample, seed=1).image
        except va.StepError:  # such as a crop that is larger than this picture
            continue
        assert not image.is_floating_point() or image.isfinite().all(), (name, value)


@sweep(EXAMPLES, lambda case: any(slider_ends(case)))
@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_an_absurd_number_runs_or_is_refused(case):
    sample = case.sample(dtype=torch.uint8, channels=3)
    for name, value in dict(slider_ends(case)).items():
        for number in (1e-300, 1e10, 1e300):
            # Only the last range, so that axes differ.
            absurd = (*value[:-2], *(number,) * len(value[-2:])) if isinstance(value, tuple) else number
            try:
                output = case.step(**{name: absurd})(sample, seed=1)
            except va.InputError:
                continue
            assert output.image.numel(), (name, absurd)


@sweep(EXAMPLES)
def test_takes_p_if_it_keeps_the_size(case):
    sizes = [case.size, tuple(side + 3 for side in case.size)]
    keeps_size = all(case.step()(case.sample(size), seed=0).size == size for size in sizes)
    assert case.takes_p or not keeps_size


@sweep(EXAMPLES, lambda case: case.takes_p)
def test_p_of_zero_changes_nothing(case):
    sample = case.sample()
    assert_same(case.step(p=0)(sample, seed=0), sample)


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


@sweep(VARIANTS, lambda case: not case.needs.mixes)
def test_a_batch_equals_its_singles(case, monkeypatch):
    step = case.step(p=0.5)
    other_size = (*case.size[:-2], 67, 61)
    samples = [
        case.sample(other_size if seed == 2 else None, dtype=DTYPES[4 * (seed % 3 > 0)], seed=seed)
        for seed in range(7)
    ]
    singles = [step(sample, seed=1, index=index) for index, sample in enumerate(samples, start=10)]
    for output, single in zip(step.batch(samples, seed=1, index=10), singles, strict=True):
        assert_alike(output, single, levels=1e-3 * single.image.is_floating_point(), mask_share=0)
    work_as_a_gpu(monkeypatch)  # other arithmetic, so an integer may round the other way
    for output, single in zip(step.batch(samples, seed=1, index=10), singles, strict=True):
        assert_alike(output, single, levels=0.02, mask_share=1e-3)


@sweep(EXAMPLES, lambda case: not case.needs.mixes and case.needs.stacked is not None)
def test_stacked_tensors_equal_their_singles(case, strategy):
    step = case.step(**{"p": 0.5, **case.needs.stacked})
    samples = [case.sample(seed=seed) for seed in range(6)]
    xs, ys = (torch.stack([getattr(each, field) for each in samples]) for field in ("image", "mask"))
    before = xs.clone(), ys.clone()
    images, masks = step.batch(xs, ys, seed=1, index=10)
    for position, sample in enumerate(samples):
        image, mask = step(sample.image, sample.mask, seed=1, index=10 + position)
        torch.testing.assert_close(images[position], image, rtol=0, atol=1e-4)
        assert (masks[position] != mask).float().mean() <= 1e-3 * (strategy == "together")
    torch.testing.assert_close((xs, ys), before, rtol=0, atol=0)


@sweep(GEOMETRIC)
@pytest.mark.parametrize("place", ["first", "last"])
def test_fused_agrees_with_stepwise(case, place):
    step = case.step(key="tested")
    interpolation = getattr(step, "interpolation", "bilinear")
    turn = va.RandomAffine((10, 25), scale=(1.0, 1.1), interpolation=interpolation, key="turn")
    steps = [step, turn] if place == "first" else [turn, step]
    alone = [va.Compose([each]) for each in steps]
    sample = case.sample().replace(image=ramps(), ignore=255, boxes=None, instances=None)
    for seed in range(3):
        run = va.Compose(steps).run(sample, seed=seed)
        fused, stepwise = run.output, alone[1](alone[0](sample, seed=seed), seed=seed)
        torch.testing.assert_close(fused.keypoints, stepwise.keypoints, rtol=0, atol=1e-3)

        points, shown = run.warp.to_source(centres(fused.size))
        inner = shrunk(shown, 5) & ((points > 4) & (points < torch.tensor(PICTURE[::-1]) - 4)).all(-1)
        # Picking the nearest pixel twice may land a pixel away, and the ramps rise by 3.4 levels a pixel.
        levels = 8 if interpolation == "nearest" else 1
        assert inner.any()
        assert (fused.image - stepwise.image)[:, inner].abs().max() <= levels / 255

        # "A pixel" is one of the coarser grid, if the later step enlarges.
        zoom = max(new / old for new, old in zip(fused.size, run.steps[0].size, strict=True))
        zoom *= 2 if "scale" in dataclasses.asdict(steps[1]) else 1
        settled = shrunk(~near_an_edge(fused.mask), math.ceil(zoom) - 1)
        if run.warp.matrix is None:  # a field may leave the edge of the fill just beyond the canvas
            settled &= shrunk(torch.ones_like(settled), 1)
        assert torch.equal(fused.mask[settled], stepwise.mask[settled])


@sweep(GEOMETRIC)
def test_the_mask_has_no_bias_against_the_image(case):
    """Three discs a picture, each in a channel of its own. Their centres of mass must agree on average."""
    spots = torch.tensor([[24.0, 20.0], [52.0, 22.0], [38.0, 40.0]]) + 6 * noise(40, 3, 2) - 3
    discs = (centres(PICTURE) - spots[:, :, None, None]).norm(dim=-1) < 6.3
    ids = torch.arange(1, 4, dtype=torch.uint8).view(3, 1, 1)
    samples = [va.Sample(0.25 + 0.5 * each, (each * ids).sum(0).byte()) for each in discs]
    grounds = [each.replace(image=torch.full_like(each.image, 0.25)) for each in samples]
    step, offsets = case.step(), []
    for output, ground in zip(step.batch(samples, seed=0), step.batch(grounds, seed=0), strict=True):
        weights = torch.stack([output.image - ground.image, (output.mask == ids).float()]).flatten(2)
        middles = weights @ centres(output.size).flatten(0, 1) / weights.sum(2, keepdim=True)
        offsets.append((middles[1] - middles[0])[weights[1].sum(1) > 40])
    offsets = torch.cat(offsets)
    assert len(offsets) >= 30
    assert offsets.mean(0).abs().max() < 0.1


@sweep(EXAMPLES)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.int64, torch.float32], ids=str)
def test_no_new_label_appears(case, dtype):
    sample = case.sample()
    ids = sample.mask.to(dtype)
    for seed in range(2):
        output = case.step()(sample.replace(mask=ids, ignore=255), seed=seed)
        found = set(output.mask.double().unique().tolist())
        if output.planes is None:
            assert output.mask.dtype == dtype
            assert found <= {*ids.double().unique().tolist(), 255}
        else:
            assert found == {0, 1}


@sweep(EXAMPLES, lambda case: case.needs.gradients)
def test_gradients_flow(case, strategy):
    samples = [case.sample(seed=seed) for seed in range(2)]
    for sample in samples:
        sample.image.requires_grad_()
    outputs = case.step().batch(samples, seed=2)
    sum((each.image.cpu() * noise(*each.image.shape, seed=9)).sum() for each in outputs).backward()
    for sample in samples:
        assert sample.image.grad.isfinite().all()
        assert sample.image.grad.any()


@sweep(VARIANTS, lambda case: not case.reads_on_host)
def test_stays_on_its_device_and_never_waits_for_it(case, monkeypatch):
    """On `meta` there are no values, so any look at them raises."""
    monkeypatch.setattr("vizaug.core.move._INVERSION_ROUNDS", 2)  # the others only repeat the second
    samples = [case.sample(dtype=torch.uint8, seed=seed).to("meta") for seed in range(3)]
    step = case.step(p=0.7)
    with OneDevice():
        outputs = step.batch(samples, seed=2)
    for output in outputs:
        on_device = tensors_of(output._replace_unchecked(affine=None, instances=(output.instances or ())[:1]))
        assert {tensor.device.type for tensor in on_device} == {"meta"}


@sweep(EXAMPLES)
@pytest.mark.parametrize("channels", [1, 3, 5])
def test_every_dtype_shows_the_same_picture(case, channels):
    step = case.step(**({} if channels == 3 else case.needs.any_channels))
    # Multiples of 1/255, which every dtype here can hold almost exactly.
    sample = case.sample(channels=channels, dtype=torch.uint8)
    unit = sample.image.double() / 255
    if case.needs.rgb and channels == 5:
        with pytest.raises(va.StepError, match="needs RGB, but the image has 5 channels"):
            step(sample, seed=4)
        return

    def shown(dtype):
        image, levels = in_dtype(unit, dtype), full_range(dtype)
        if dtype == torch.int16:  # with black at 0, as the fill is
            image, levels = (unit * 32767).round().to(dtype), (0, 32767)
        output = step(sample.replace(image=image, value_range=levels), seed=4)
        assert case.needs.converts or output.image.dtype == dtype
        black, white = (
            torch.as_tensor(level).cpu().view(-1, *(1,) * len(output.size)) for level in output.value_range
        )
        return (output.image.cpu().double() - black) / (white - black)

    expected = shown(torch.float32)
    for dtype in DTYPES:
        levels = 2 if dtype == torch.uint8 else 0.5
        if dtype == torch.float64 and case.needs.random_pixels:  # torch draws other noise for doubles
            torch.testing.assert_close(shown(dtype).std(), expected.std(), rtol=0.05, atol=0)
            continue
        close = torch.isclose(shown(dtype), expected, rtol=0, atol=levels / 255)
        assert (~close).double().mean() <= case.needs.jumps, dtype


@sweep(EXAMPLES, lambda case: 3 in case.needs.ranks)
def test_volumes(case, strategy):
    samples = [case.sample(VOLUME, dtype=torch.int16, seed=seed) for seed in range(2)]
    step = case.step()
    run = step.run(samples[0], seed=3)
    output = dataclasses.replace(run.output)  # checks that the fields still fit together
    if not case.needs.mixes:
        assert_alike(step.batch(samples, seed=3)[0], output, levels=0.02, mask_share=1e-3)
    if run.warp is not None and run.warp.matrix is not None:
        # A keypoint is the same place in the patient, before and after.
        def in_world(sample):
            voxels = sample.keypoints[..., :3].cpu().flip(-1).double() - 0.5
            return voxels @ sample.affine[:3, :3].T + sample.affine[:3, 3]

        torch.testing.assert_close(in_world(output), in_world(samples[0]), rtol=0, atol=1e-3)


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


@needs_cuda
@sweep(VARIANTS, lambda case: not case.needs.random_pixels)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.float32], ids=str)
def test_a_gpu_agrees_with_the_cpu(case, dtype):
    step = case.step(p=0.7)
    samples = [case.sample(dtype=dtype, seed=seed) for seed in range(4)]
    on_gpu = step.batch([sample.to("cuda") for sample in samples], seed=1)
    for output, expected in zip(on_gpu, step.batch(samples, seed=1), strict=True):
        assert output.image.is_cuda
        assert_alike(
            output.to("cpu"), expected.to("cpu"), levels=0.05, mask_share=1e-3, jumps=case.needs.jumps
        )


@needs_cuda
@sweep(EXAMPLES, lambda case: case.needs.random_pixels)
def test_noise_on_a_gpu_repeats_and_is_as_strong_as_on_the_cpu(case):
    step, sample = case.step(), case.sample()
    on_gpu = step.batch([sample.to("cuda")] * 2, seed=1)[1].to("cpu")
    assert_same(step(sample.to("cuda"), seed=1, index=1).to("cpu"), on_gpu)
    strengths = [(each.image - sample.image).std() for each in (on_gpu, step(sample, seed=1, index=1))]
    torch.testing.assert_close(*strengths, rtol=0.1, atol=0)


@sweep(EXAMPLES)
@pytest.mark.parametrize("plane", [(1, 1), (1, 9), (9, 1), (2, 3)], ids=str)
def test_a_tiny_picture_works_or_the_step_says_why_not(case, plane, strategy):
    samples = [case.sample((*case.size[:-2], *plane), seed=seed) for seed in range(2)]
    with contextlib.suppress(va.StepError):
        for output in case.step().batch(samples, seed=0):
            assert all(tensor.isfinite().all() for tensor in tensors_of(output))


@sweep(EXAMPLES)
def test_autocast_and_inference_mode_change_nothing(case, strategy):
    step, samples = case.step(), [case.sample(seed=seed) for seed in range(2)]
    with torch.autocast("cpu", torch.bfloat16), torch.inference_mode():
        inside = step.batch(samples, seed=0)
    for output, expected in zip(inside, step.batch(samples, seed=0), strict=True):
        assert_same(output, expected)


@sweep(EXAMPLES, lambda case: not case.needs.cuda)
def test_one_missing_value_does_not_spoil_the_picture(case):
    sample = case.sample()
    sample.image[..., 30, 38] = math.nan
    assert case.step()(sample, seed=1).image.isnan().float().mean() < 0.25
