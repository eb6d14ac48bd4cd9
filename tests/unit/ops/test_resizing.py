"""`resize` and its relatives, against TensorFlow's recorded outputs and the installed libraries."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import OneDevice, counting, needs_cuda, noise

import vizaug as va
from vizaug.ops.resizing.conventions import CONVENTIONS, MODES, has_mode

VECTORS = Path(__file__).parents[2] / "data" / "vectors"
CASES = json.loads((VECTORS / "bicubic.json").read_text())
METHODS = [(mode, name) for name in CONVENTIONS for mode in MODES if has_mode(name, mode)]
sizes = st.tuples(st.integers(1, 64), st.integers(1, 64))
quick = settings(max_examples=40, deadline=None, derandomize=True)


def by_torch(**flags):
    return lambda image, size, mode: F.interpolate(image[None, None], size, mode=mode, **flags)[0, 0]


def by_pillow(image, size, mode):
    resample = Image.Resampling[mode.removesuffix("-exact").upper()]
    return torch.from_numpy(np.array(Image.fromarray(image.numpy()).resize(size[::-1], resample)))


def by_opencv(image, size, mode):
    cv2 = pytest.importorskip("cv2")
    flags = (cv2.INTER_NEAREST, cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR, cv2.INTER_CUBIC)
    return torch.from_numpy(cv2.resize(image.numpy(), size[::-1], interpolation=flags[MODES.index(mode)]))


PEERS = {
    "torch": by_torch(),
    "torch_align_corners": by_torch(align_corners=True),
    "torch_antialias": by_torch(antialias=True),
    "pillow": by_pillow,
    "opencv": by_opencv,
}


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_reference_vectors(convention):
    cases = [case for case in CASES if case["convention"] == convention]
    assert len(cases) >= 17
    with np.load(VECTORS / "bicubic.npz") as arrays:
        for case in cases:
            image, expected = arrays[case["input"]], torch.from_numpy(arrays[case["output"]])
            results = [va.resize(image, case["size"], "bicubic", convention)]
            if convention.startswith("tf_raw"):
                results.append(va.resize_bicubic(image, case["size"], **case["flags"]))
            for result in results:
                torch.testing.assert_close(result, expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("convention", PEERS)
@quick
@given(source=sizes, size=sizes)
def test_filters_match_the_installed_library(convention, mode, source, size):
    if convention == "torch_antialias" and size[1] == 1:  # where torch itself is wrong
        size = (size[0], 2)
    image = noise(*source)
    expected = PEERS[convention](image, size, mode)
    torch.testing.assert_close(va.resize(image, size, mode, convention), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("convention", PEERS)
@pytest.mark.parametrize(("source", "length"), [(1999, 3001), (3001, 777)])
def test_long_axes_round_as_the_library_does(convention, mode, source, length):
    image, size = noise(4, source), (4, length)
    expected = PEERS[convention](image, size, mode)
    torch.testing.assert_close(va.resize(image, size, mode, convention), expected, rtol=0, atol=2e-5)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
@pytest.mark.parametrize("convention", ["torch", "pillow", "opencv"])
def test_nearest_matches_the_installed_library(convention, mode):
    for source, length in [*itertools.product(range(1, 65), range(1, 65, 3)), (1999, 3001), (4000, 224)]:
        row = counting(1, source, dtype=torch.float32)
        expected = PEERS[convention](row, (1, length), mode)
        assert torch.equal(va.resize(row, (1, length), mode, convention), expected), (source, length)


@pytest.mark.parametrize(
    ("convention", "exact", "pairs"),
    [
        ("tf_raw_legacy", lambda i, n, m: i * n // m, 15),
        ("tf_resize", lambda i, n, m: (2 * i + 1) * n // (2 * m), 56),
        ("tf_raw_align_corners", lambda i, n, m: (2 * i * (n - 1) + m - 1) // max(2 * (m - 1), 1), 36),
    ],
)
def test_tensorflows_nearest_leaves_exact_arithmetic_as_often_as_tensorflow(convention, exact, pairs):
    differing = sum(
        va.resize_taps(n, m, "nearest", convention).pixels[:, 0].tolist()
        != [exact(i, n, m) for i in range(m)]
        for n, m in itertools.product(range(1, 65), repeat=2)
    )
    assert differing == pairs


@pytest.mark.parametrize(
    ("convention", "peer"),
    [
        ("tf_resize", "torch"),
        ("tf_raw_half_pixel", "torch"),
        ("tf_raw_align_corners", "torch_align_corners"),
        ("tf_resize_antialias", "pillow"),
    ],
)
@quick
@given(source=sizes, size=sizes)
def test_tensorflows_bilinear_equals_another_librarys(convention, peer, source, size):
    image = noise(*source)
    expected = PEERS[peer](image, size, "bilinear")
    torch.testing.assert_close(va.resize(image, size, "bilinear", convention), expected, rtol=0, atol=1e-5)


def test_legacy_bilinear_starts_on_the_first_centre():
    result = va.resize(torch.tensor([[0.0, 4.0]]), (1, 8), "bilinear", "tf_raw_legacy")
    assert result.tolist() == [[0, 1, 2, 3, 4, 4, 4, 4]]


@pytest.mark.parametrize("size", [(131, 70), (129, 333), (333, 70)])
def test_strips_join_without_a_seam(size):
    images = noise(2, 3, 200, 150)
    expected = F.interpolate(images, size, mode="bicubic")
    torch.testing.assert_close(va.resize(images, size), expected, rtol=0, atol=2e-5)


def test_an_antialiased_column_is_right_where_torch_is_wrong():
    result = va.resize(torch.arange(8.0).view(4, 2), (3, 1), "bicubic", "torch_antialias")
    assert result.flatten().tolist() == pytest.approx([0.88, 3.5, 6.12], abs=0.005)


@pytest.mark.parametrize(("mode", "convention"), METHODS)
@pytest.mark.parametrize("size", [(5, 90), (70, 4)])
def test_taps_batches_and_gradients_agree(mode, convention, size):
    images = noise(2, 3, 23, 17)
    rows, columns = (
        torch.zeros(length, source).double().scatter_add(1, taps.pixels, taps.weights).float()
        for source, length in zip((23, 17), size, strict=True)
        for taps in [va.resize_taps(source, length, mode, convention)]
    )
    result = va.resize(images, size, mode, convention)
    torch.testing.assert_close(result, rows @ images @ columns.T)
    assert torch.equal(result[1], va.resize(images[1], size, mode, convention))

    tracked = va.resize(images.requires_grad_(), size, mode, convention)
    torch.testing.assert_close(tracked, result)
    tracked.backward(result)
    torch.testing.assert_close(images.grad, rows.T @ result @ columns)
    with OneDevice():
        assert va.resize(images.to("meta"), size, mode, convention).shape == result.shape


@needs_cuda
@pytest.mark.parametrize(("mode", "convention"), METHODS)
def test_a_gpu_agrees(mode, convention):
    images = noise(2, 3, 23, 17)
    result = va.resize(images.cuda(), (9, 40), mode, convention)
    torch.testing.assert_close(result.cpu(), va.resize(images, (9, 40), mode, convention))


def test_taps_name_the_places_beyond_the_edge():
    clamped, dropped = (va.resize_taps(4, 8, convention=name) for name in ("opencv", "tf_resize"))
    assert clamped.positions[0] == -0.25
    assert clamped.indices[0].tolist() == dropped.indices[0].tolist() == [-2, -1, 0, 1]
    assert clamped.pixels[0].tolist() == [0, 0, 0, 1]
    assert clamped.weights[0].tolist() == [-9 / 256, 67 / 256, 225 / 256, -27 / 256]
    assert dropped.weights[0].tolist() == pytest.approx([0, 0, 111 / 102, -9 / 102])


@pytest.mark.parametrize("a", [-2, -0.75, -0.5, 0, 0.3])
def test_the_kernel_interpolates_with_any_a(a):
    assert va.cubic_kernel(torch.arange(-3, 4), a).tolist() == pytest.approx([0, 0, 0, 1, 0, 0, 0])
    assert va.cubic_kernel(-1.5, a) == pytest.approx(a / 8)
    assert va.cubic_kernel(0.5, a) == pytest.approx(0.5 - a / 8)
    assert va.resize_taps(9, 18, convention="tf_raw_legacy", a=a).weights[7].tolist() == pytest.approx(
        [a / 8, 0.5 - a / 8, 0.5 - a / 8, a / 8]
    )


@pytest.mark.parametrize(
    ("dtype", "filtered"),
    [
        (torch.bool, torch.float32),
        (torch.uint8, torch.float32),
        (torch.uint16, torch.float32),
        (torch.int64, torch.float64),
        (torch.float16, torch.float16),
        (torch.float64, torch.float64),
    ],
)
@pytest.mark.parametrize("size", [(3, 4), (5, 2)])
def test_dtypes(dtype, filtered, size):
    image = counting(2, 3, 4, dtype=dtype)
    assert va.resize(image, size).dtype == filtered
    assert va.resize_bicubic(image, size).dtype == torch.float32
    picked = va.resize(image, size, "nearest")
    assert picked.dtype == dtype
    assert picked.data_ptr() != image.data_ptr()


def test_integers_overshoot_unclipped():
    step = torch.tensor([[[0, 0, 0, 255, 255, 255]]], dtype=torch.uint8)
    result = va.resize_bicubic(step, (1, 12))
    assert (result.min(), result.max()) == (-255 * 0.75 / 8, 255 + 255 * 0.75 / 8)


def test_layout_and_emptiness_change_nothing():
    image = noise(9, 11, 3).permute(2, 0, 1)
    assert torch.equal(va.resize(image, (4, 20)), va.resize(image.contiguous(), (4, 20)))
    assert va.resize(torch.empty(0, 3, 9, 11), (4, 20)).shape == (0, 3, 4, 20)


def test_a_nan_reaches_only_the_pixels_that_weigh_it():
    row = torch.zeros(1, 8).index_fill(1, torch.tensor([4]), torch.nan)
    assert va.resize_bicubic(row, (1, 16))[0].isnan().nonzero().flatten().tolist() == [5, 7, 8, 9, 11]


def test_inference_mode_leaves_nothing_that_spoils_training():
    with torch.inference_mode():
        va.resize(noise(13, 14), (6, 31))
    image = noise(13, 14).requires_grad_()
    va.resize(image, (6, 31)).sum().backward()
    assert image.grad.sum() == pytest.approx(6 * 31, rel=1e-5)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: va.resize_bicubic(x, (2, 2), True, True), "at most one"),
        (lambda x: va.resize_bicubic(x, (0, 2)), "at least 1"),
        (lambda x: va.resize_bicubic(x.cfloat(), (2, 2)), "complex"),
        (lambda x: va.resize(x.cfloat().numpy(), (2, 2)), "real numbers"),
        (lambda x: va.resize(x, (2, -1)), "at least 1"),
        (lambda x: va.resize(x, 2), "two whole numbers"),
        (lambda x: va.resize(x, (2.5, 2)), "two whole numbers"),
        (lambda x: va.resize(x, (10**6, 10**6)), "too large"),
        (lambda x: va.resize(x[0, 0], (2, 2)), "its shape is"),
        (lambda x: va.resize(x[:, :0], (2, 2)), "at least one pixel"),
        (lambda x: va.resize(x, (2, 2), convention="cv2"), "no convention 'cv2'.*opencv"),
        (lambda x: va.resize(x, (2, 2), "area"), "no mode 'area'.*bicubic"),
        (lambda x: va.resize(x, (2, 2), "nearest", "torch_align_corners"), "tf_raw_align_corners"),
        (lambda x: va.resize(x, (2, 2), "nearest-exact", "tf_raw_legacy"), 'Use "nearest"'),
        (lambda x: va.resize(x, (2, 2), "bilinear", a=-1), "Leave `a` out"),
        (lambda x: va.resize(x, (2, 2), a=float("nan")), "finite"),
        (lambda x: va.resize_taps(0, 3), "at least 1"),
    ],
)
def test_clear_errors(call, words):
    with pytest.raises(va.InputError, match=words):
        call(noise(1, 4, 4))
