"""The paired (x, y) transforms, each against plain indexing or arithmetic."""

from collections import Counter

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from support import counting, make_sample, needs_cuda, noise, tensors_of
from torch.testing import assert_close
from torch.utils.data import DataLoader

import vizaug as va


def test_compose_applies_steps_in_order_and_passes_y_along():
    x, y = counting(2, 4, 6), counting(4, 6)
    pipe = va.Compose([va.SpecialCrop((2, 3), 1), va.RandomFlip(p=1), va.TypeCast("double")])
    assert_close(pipe(x, y), (x[:, :2, :3].flip(2).double(), y[:2, :3].flip(1)))
    assert_close(pipe(x), x[:, :2, :3].flip(2).double())
    assert_close(va.Compose([])(x, y), (x, y))


def test_a_y_of_another_size_is_refused():
    with pytest.raises(va.InputError, match="mask is 4 × 5, but the image's size is 4 × 6"):
        va.RandomFlip()(counting(2, 4, 6), counting(4, 5))


def test_to_tensor_shares_memory_and_neither_scales_nor_moves_axes():
    x, y = np.arange(24, dtype=np.uint8).reshape(2, 3, 4), np.ones((3, 4), np.int32)
    image, mask = va.Compose([va.ToTensor()])(x, y)
    x[0, 0, 0] = y[0, 0] = 99
    assert_close((image, mask), (torch.tensor(x), torch.tensor(y)))


def test_to_tensor_copies_negative_strides():
    x = np.arange(24.0).reshape(2, 3, 4)[:, ::-1]
    assert va.ToTensor()(x).tolist() == x.tolist()


@needs_cuda
def test_to_cuda_moves_x_with_or_without_labels():
    assert va.Compose([va.ToCuda()])(noise(3, 4, 4)).is_cuda
    assert all(each.is_cuda for each in va.ToCuda(0)(noise(3, 4, 4), counting(4, 4)))
    output = va.Compose([va.StdNormalize(), va.ToCuda(), va.RandomRotation(9)])(make_sample())
    assert all(each.is_cuda for each in tensors_of(output._replace_unchecked(instances=output.instances[:1])))


def test_to_cuda_names_a_missing_gpu():
    with pytest.raises(va.StepError, match="no CUDA GPU number 99"):
        va.ToCuda(99)(noise(3, 4, 4))


def test_to_file_creates_its_root_counts_calls_and_returns_its_arguments(tmp_path):
    root, x, y = tmp_path / "a" / "b", noise(3, 4, 5), counting(4, 5)
    step = va.ToFile(root)
    assert_close(step(x, y), (x, y))
    step(x[0])
    assert {path.name for path in root.iterdir()} == {"x_img-0.npy", "y_img-0.npy", "x_img-1.npy"}
    for name, saved in (("x_img-0", x), ("y_img-0", y), ("x_img-1", x[0])):
        assert_close(torch.from_numpy(np.load(root / f"{name}.npy")), saved)


@pytest.mark.parametrize(("suffix", "kind"), [("png", "PNG"), ("jpg", "JPEG")])
def test_to_file_honours_the_format_and_keeps_labels_exactly(tmp_path, suffix, kind):
    x, y = noise(3, 8, 9, dtype=torch.uint8), counting(8, 9) * 100
    step = va.ToFile(tmp_path, suffix)
    step(x, y)
    step(x, -y)
    with Image.open(tmp_path / f"x_img-0.{suffix}") as picture:
        assert (picture.format, picture.size) == (kind, (9, 8))
        assert suffix == "jpg" or np.array_equal(picture, x.permute(1, 2, 0))
    with Image.open(tmp_path / "y_img-0.png") as labels:
        assert np.array_equal(labels, y)
    assert np.array_equal(np.load(tmp_path / "y_img-1.npy"), -y)


def test_to_file_refuses_an_unknown_format_and_names_a_root_it_cannot_use(tmp_path):
    with pytest.raises(va.InputError, match="`save_format` must be one of"):
        va.ToFile(tmp_path, "gif")
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(va.StepError, match=r"Cannot write to .*taken"):
        va.ToFile(tmp_path / "taken")(noise(3, 4, 4))


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")
def test_to_file_workers_overwrite_nothing(tmp_path):
    pictures = [torch.full((1, 2, 2), number) for number in range(12)]
    list(DataLoader(pictures, batch_size=None, num_workers=2, collate_fn=va.ToFile(tmp_path)))
    assert sorted(np.load(path).max() for path in tmp_path.iterdir()) == list(range(12))


@pytest.mark.parametrize("legacy", ["Byte", "Char", "Short", "Int", "Long", "Float", "Double"])
def test_type_cast_takes_names_dtypes_and_legacy_classes_and_does_not_rescale(legacy):
    x, y, kind = torch.tensor([[0.0, 1.9, 100.0]]), counting(1, 3), getattr(torch, f"{legacy}Tensor")
    for spelling in (legacy, legacy.lower(), kind, kind.dtype, str(kind.dtype).removeprefix("torch.")):
        assert_close(va.TypeCast(spelling)(x, y), (x.type(kind), y))


def test_type_cast_defaults_to_float32_validates_when_built_and_casts_y_on_request():
    x = counting(2, 3, dtype=torch.uint8)
    assert_close(va.TypeCast()(x), x.float())
    assert_close(va.TypeCast("float", "long")(x, x), (x.float(), x.long()))
    with pytest.raises(va.InputError, match="`dtype` must be one of"):
        va.TypeCast("text")


def test_add_channel_inserts_in_front_by_default():
    x, y = noise(4, 5), counting(4, 5)
    assert_close(va.AddChannel()(x, y), (x[None], y[None]))
    assert_close(va.AddChannel(2)(x, y), (x[..., None], y[..., None]))
    assert_close(va.AddChannel()(noise(3, 4, 5), counting(3, 4, 5))[1], counting(1, 3, 4, 5))
    pipe = va.Compose([va.AddChannel(), va.SpecialCrop((2, 2), 1)])
    assert_close(pipe(x, y), (x[None, :2, :2], y[None, :2, :2]))


@pytest.mark.parametrize("shape", [(3, 4), (2, 3, 4), (2, 3, 4, 5)])
def test_transpose_swaps_any_two_axes(shape):
    x = counting(*shape)
    for first in range(-len(shape), len(shape)):
        for second in range(len(shape)):
            expected = x.transpose(first, second)
            assert_close(va.Transpose(first, second)(x, -x), (expected, -expected))


def test_transpose_counts_axes_on_the_image_and_names_one_that_is_missing():
    x, y = counting(2, 3, 4), counting(3, 4)
    assert_close(va.Transpose(1, 2)(x, y), (x.mT, y.T))
    with pytest.raises(va.StepError, match="no axis 3"):
        va.Transpose(0, 3)(x)


def test_range_normalize_uses_the_whole_tensor_and_leaves_labels_alone():
    x, y = counting(2, 3, 4, dtype=torch.uint8), counting(3, 4)
    assert_close(va.RangeNormalize(-1, 1)(x, y), ((x - 1) / 23 * 2 - 1, y))


def test_range_normalize_with_fixed_bounds_does_not_clamp():
    x = torch.tensor([[0.0, 10.0, 30.0]])
    assert_close(va.RangeNormalize(0, 1, 10, 20)(x), torch.tensor([[-1.0, 0.0, 2.0]]))
    assert_close(va.RangeNormalize(0, 1, fixed_max=60)(x), x / 60)
    assert_close(va.RangeNormalize(0, 1, fixed_min=-30)(x), (x + 30) / 60)


def test_range_normalize_by_channel():
    x = torch.tensor([[[1.0, 2.0, 3.0]], [[10.0, 30.0, 50.0]]])
    assert va.RangeNormalize((0, -1), (1, 1))(x).tolist() == [[[0, 0.5, 1]], [[-1, 0, 1]]]
    assert va.RangeNormalize(0, 1, per_channel=True)(x).tolist() == [[[0, 0.5, 1]]] * 2
    with pytest.raises(va.StepError, match="`min_range` has 3 values, but the image has 2 channels"):
        va.RangeNormalize((0, 0, 0), 1)(x)


@pytest.mark.parametrize("constant", [0, 0.1, 0.5, 2, 5, 1e6])
def test_constants_normalise_to_finite_values_with_finite_gradients(constant):
    for step, expected in ((va.RangeNormalize(-3, 4), -3), (va.StdNormalize(), 0)):
        x = torch.full((2, 7, 9), float(constant), requires_grad=True)
        output = step(x)
        output.sum().backward()
        assert (output == expected).all()
        assert x.grad.isfinite().all()


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.float32])
def test_std_normalize_does_every_channel_and_leaves_labels_alone(dtype):
    x, y = noise(3, 4, 5, dtype=dtype), counting(1, 4, 5)
    deviation, mean = torch.std_mean(x.float(), (1, 2), keepdim=True)
    assert_close(va.StdNormalize()(x, y), ((x.float() - mean) / deviation, y))


@pytest.mark.parametrize("axis", [0, 1, 2, -1])
def test_slice_2d_reaches_every_slice_with_the_same_index_for_y(axis):
    x, seen = counting(3, 4, 5), set()
    for seed in range(40):
        image, mask = va.Slice2D(axis)(x, -x, seed=seed)
        assert_close(mask, -image)
        seen.add(next(i for i, each in enumerate(x.unbind(axis)) if torch.equal(each, image)))
    assert seen == set(range(x.shape[axis]))


def test_slice_2d_draws_uniformly_among_slices_with_any_non_zero_value():
    x, y = counting(5, 2, 2), torch.zeros(5, 2, 2)
    y[1, 0] = torch.tensor([1.0, -1.0])  # sums to zero
    y[3] = -2
    step = va.Slice2D(reject_zeros=True)
    images, _ = step.batch(x.expand(300, 5, 2, 2), y.expand(300, 5, 2, 2), seed=0)
    counts = Counter((images[:, 0, 0] // 4).tolist())
    assert set(counts) == {1, 3}
    assert 120 < counts[1] < 180
    assert all(step(y, seed=seed).any() for seed in range(10))


def test_slice_2d_errors():
    with pytest.raises(va.StepError, match="Every slice of the mask is zero"):
        va.Slice2D(reject_zeros=True)(counting(3, 4, 5), torch.zeros(3, 4, 5))
    with pytest.raises(va.InputError, match="`axis` must be one of 0, 1, 2"):
        va.Slice2D(3)
    with pytest.raises(va.StepError, match="needs a volume"):
        va.Slice2D()(make_sample())


def test_slice_2d_between_geometric_steps():
    x = counting(3, 4, 5)
    pipe = va.Compose([va.RandomFlip(p=1), va.Slice2D(key="slice"), va.SpecialCrop((2, 2), 1)])
    expected = va.Slice2D(key="slice")(x, seed=1).flip(1)[:2, :2]
    assert_close(pipe(x, x, seed=1), (expected, expected))
    assert_close(pipe(va.Sample(x[None], x), seed=1).mask, expected)


@pytest.mark.parametrize("shape", [(4, 6), (2, 4, 6), (2, 3, 4, 6)])
def test_random_crop_is_uniform_on_the_last_two_axes_with_both_ends(shape):
    x = counting(*shape)
    xs = x.expand(600, *shape)
    images, masks = va.RandomCrop((3, 4)).batch(xs, xs, seed=0)
    assert_close(images, masks)
    counts = Counter(divmod(int(each.min()) - 1, 6) for each in images)
    assert set(counts) == {(top, left) for top in range(2) for left in range(3)}
    assert all(70 < count < 130 for count in counts.values())
    top, left = divmod(int(images[0].min()) - 1, 6)
    assert_close(images[0], x[..., top : top + 3, left : left + 4])


@pytest.mark.parametrize("crop", [va.RandomCrop, va.SpecialCrop])
def test_too_large_a_crop_says_so(crop):
    with pytest.raises(va.StepError, match="crop is 5 × 2, but the image is only 4 × 6"):
        crop((5, 2))(counting(4, 6))


@pytest.mark.parametrize(("kind", "top", "left"), [(0, 3, 1), (1, 0, 0), (2, 0, 1), (3, 5, 1), (4, 5, 0)])
def test_special_crop_places(kind, top, left):
    x = counting(2, 7, 4)
    window = x[:, top : top + 2, left : left + 3]
    assert_close(va.SpecialCrop((2, 3), kind)(x, x[0]), (window, window[0]))


def test_special_crop_refuses_other_types_when_built():
    with pytest.raises(ValueError, match="`crop_type` must be one of"):
        va.SpecialCrop((2, 2), 5)


@pytest.mark.parametrize(
    ("size", "amounts"),
    [
        ((2, 6, 8), (2, 2, 2, 1)),
        ((6, 8), (2, 2, 2, 1)),
        ((7,), (2, 1)),
        ((1, 1, 5), (1, 0)),
        ((3.2, 6.5), (2, 1, 1, 0)),
    ],
)
def test_pad_puts_the_odd_pixel_first_never_crops_and_is_undone_by_a_centre_crop(size, amounts):
    x, y = counting(2, 3, 4), counting(3, 4)
    padded = va.Pad(size)(x, y)
    assert_close(padded, (F.pad(x, amounts), F.pad(y, amounts)))
    assert_close(va.SpecialCrop((3, 4))(*padded), (x, y))


def test_pad_grows_the_channels_of_x_but_not_of_y():
    x, y = counting(2, 3, 4), counting(1, 3, 4)
    assert_close(va.Pad((5, 3, 6))(x, y), (F.pad(x, (1, 1, 0, 0, 2, 1)), F.pad(y, (1, 1))))


@pytest.mark.parametrize("shape", [(3, 4), (2, 3, 4), (1, 2, 3, 4)])
def test_random_flip_reverses_the_last_two_axes(shape):
    x = counting(*shape)
    assert_close(va.RandomFlip(p=1)(x, x), (x.flip(-1),) * 2)
    assert_close(va.RandomFlip(False, True, 1)(x), x.flip(-2))
    assert_close(va.RandomFlip(True, True, 1)(x), x.flip(-1, -2))


def test_random_flip_draws_each_axis_on_its_own():
    images = va.RandomFlip(True, True, 0.25).batch(counting(1, 2, 2).expand(800, 1, 2, 2), seed=0)
    shares = images[:, 0, 0, 0].bincount()[1:] / 800
    assert_close(shares, torch.tensor([9, 3, 3, 1]) / 16, rtol=0, atol=0.05)


@pytest.mark.parametrize(
    "step", [va.RandomFlip(p=0), va.RandomFlip(False, False), va.RandomFlip(p=1)], ids=repr
)
def test_random_flip_always_returns_copies(step):
    x, y = counting(2, 3, 4), counting(3, 4)
    for output in step(x, y):
        output.zero_()
    assert_close((x, y), (counting(2, 3, 4), counting(3, 4)))


@pytest.mark.parametrize("p", [-0.1, 1.1, float("nan")])
def test_random_flip_checks_p(p):
    with pytest.raises(va.InputError, match="`p` must be"):
        va.RandomFlip(p=p)
