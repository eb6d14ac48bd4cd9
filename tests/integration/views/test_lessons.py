"""Every lesson's claim against an answer found another way, and its code against what it shows."""

import functools
import io
import math
import re

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as tv

import vizaug as va
from vizaug.io.bundled import bundled_samples
from vizaug.views.lessons import slides
from vizaug.views.lessons.lesson import all_lessons
from vizaug.views.viewer import Viewer
from vizaug.views.viewer.frames import FrameWriter
from vizaug.views.viewer.plots import plot_to_json

LESSONS = all_lessons()


@functools.cache
def opening(name):
    return LESSONS[name].make_picture(bundled_samples()[LESSONS[name].default_sample].load())


def defaults(name, picture):
    return {key: setting.default for key, setting in LESSONS[name].controls_for(picture).items()}


def shown(name, picture=None, **changes):
    picture = picture or opening(name)
    return LESSONS[name].demo(picture, **defaults(name, picture) | changes)


def saved(name, suffix, picture=None):
    picture = picture or opening(name)
    menu = slides.save_menu(LESSONS[name], picture, defaults(name, picture), "")
    return next(each for each in menu.children() if each.file_name.endswith(suffix)).make()


def numbers(text):
    return [float(each) for each in re.findall(r"-?\d+\.?\d*", text.replace("−", "-").replace(",", ""))]


def figure(panel):
    return numbers(panel.headline)[0]


def percent_of(flags):
    return pytest.approx(100 * float(flags.float().mean()), abs=0.15)


@pytest.fixture
def run_code(tmp_path, monkeypatch):
    """Runs a lesson's code, as a student would, beside files of the picture that the lesson shows."""
    monkeypatch.chdir(tmp_path)

    def run(name, demo, mask=None):
        sample = opening(name).sample
        np.save(stream := io.BytesIO(), sample.image.permute(1, 2, 0).numpy())
        (tmp_path / "photo.png").write_bytes(stream.getvalue())  # told by content, and quicker than a PNG
        if sample.mask is not None:
            Image.fromarray((sample.mask if mask is None else mask).numpy()).save("mask.png")
        code, names = LESSONS[name].full_code(demo), {}
        assert set(re.findall(r"\bva\.(\w+)", code)) <= set(va.__all__)
        exec(code, names)
        return names

    return run


def test_the_course_keeps_its_addresses():
    released = "tensor one-draw mask-resizing one-hot padding crops bicubic order attention seeds".split()  # noqa: SIM905
    assert [name for name in LESSONS if name in released] == released
    for name, lesson in LESSONS.items():
        assert lesson.answer in lesson.guesses
        assert 1 <= len(lesson.controls_for(opening(name))) <= 2
        assert {"Wrong", "Right"} <= {panel.title.partition(":")[0] for panel in shown(name).panels}


def test_normalising_needs_values_from_0_to_1(run_code):
    _, close, wrong, right = (demo := shown("tensor")).panels
    image = opening("tensor").original.image
    assert torch.equal(close.sample.image, image[:, 102:106, 202:206])
    assert numbers(wrong.headline) == pytest.approx([-2.5, (255 - 0.5) / 0.2], abs=0.5)
    assert numbers(right.headline) == [-2.5, 2.5]
    torch.testing.assert_close(right.sample.image, tv.normalize(image / 255, [0.5], [0.2]))
    assert numbers(shown("tensor", std=0.1).panels[3].headline) == [-5, 5]
    expected = tv.normalize(opening("tensor").image / 255, [0.5], [0.2])
    torch.testing.assert_close(run_code("tensor", demo)["x"], expected)


@pytest.mark.parametrize(
    ("image", "wrong_ends"),
    [(torch.tensor([[0, 65535]], dtype=torch.uint16), [-2.5, 327672]), (torch.eye(2), [-2.5, -2.48])],
)
def test_the_first_lesson_reads_the_values_as_stored(image, wrong_ends):
    first, close, wrong, right = shown("tensor", LESSONS["tensor"].make_picture(va.Sample(image))).panels
    assert (numbers(first.headline), close.headline) == ([1, *image.shape], str(image.dtype)[6:])
    assert (numbers(wrong.headline), numbers(right.headline)) == (
        pytest.approx(wrong_ends, 1e-5),
        [-2.5, 2.5],
    )


def test_a_draw_each_mislabels_and_one_draw_does_not(run_code):
    picture, demo = opening("one-draw"), shown("one-draw")
    _, wrong, right = demo.panels
    angle = va.Compose([va.RandomRotation(25)]).run(picture.sample, seed=0).steps[0].drawn["angle"]
    truth = tv.rotate(picture.mask[None], angle, fill=255)[0]
    image = tv.rotate(picture.image, angle, v2.InterpolationMode.BILINEAR)
    is_real = truth != 255
    for panel in (wrong, right):
        assert (panel.sample.image.float() - image)[:, is_real].abs().mean() < 1
        assert figure(panel) == percent_of((panel.sample.mask != truth)[is_real])
    assert (figure(wrong) > 30, figure(right)) == (True, 0)
    names = run_code("one-draw", demo)
    assert torch.equal(names["turned"].mask, right.sample.mask)
    assert torch.equal(names["turned"].image, right.sample.image)


def test_a_range_beyond_float32_is_normalised_and_written_briefly():
    lowest = torch.finfo(torch.float64).min
    image = torch.ones(1, 8, 8, dtype=torch.float64)
    image[0, 0] = lowest
    picture = LESSONS["tensor"].make_picture(va.Sample(image, value_range=(lowest, 1.0)))
    demo = shown("tensor", picture)
    assert demo.panels[3].headline == "−2.50 to 2.50"
    assert len(demo.panels[2].headline) < 24
    assert saved("tensor", "svg", picture)


def test_the_plotted_row_of_ids_avoids_the_ignore_id():
    ids = torch.zeros(384, 384, dtype=torch.uint8)
    ids[:, 192:], ids[:100, 50:60] = 6, 255
    picture = LESSONS["mask-resizing"].make_picture(va.Sample(ids, ids, ignore=255))
    assert shown("mask-resizing", picture).plot.series[0].y.unique().tolist() == [0, 6]


def test_blending_invents_labels_and_nearest_shifts_them(run_code):
    ids = torch.zeros(384, 384, dtype=torch.uint8)
    ids[:, 192:] = 6
    halves = LESSONS["mask-resizing"].make_picture(va.Sample(ids, ids))
    blended, *picked = shown("mask-resizing", halves, side=32).panels
    assert figure(blended) == percent_of((blended.sample.mask != 0) & (blended.sample.mask != 6)) != 0
    assert [panel.sample.mask.unique().tolist() for panel in picked] == [[0, 6]] * 2

    demo, mask = shown("mask-resizing"), opening("mask-resizing").mask
    _, wrong, right = demo.panels
    ramp = torch.arange(384.0).expand(1, 1, 384, 384)
    for panel, mode in ((wrong, "nearest"), (right, "nearest-exact")):
        read = functional.interpolate(ramp, 28, mode=mode)
        assert figure(panel) == pytest.approx(abs(float(ramp.mean() - read.mean())) * 28 / 384, abs=0.006)
        small = functional.interpolate(mask[None, None], 28, mode=mode)
        assert torch.equal(
            functional.interpolate(panel.sample.mask[None, None], 28, mode="nearest-exact"), small
        )
    assert figure(demo.panels[0]) > 5
    assert figure(wrong) > 0.45 > 0.05 > figure(right)
    assert torch.equal(run_code("mask-resizing", demo)["mask"], small[0, 0])


def test_argmax_alone_turns_ignore_into_the_first_class(run_code):
    ids, plane, wrong, right = (demo := shown("one-hot")).panels
    before = ids.sample.mask
    assert torch.equal(plane.sample.image[0].bool(), before == 3)
    assert torch.equal(wrong.sample.mask, before.masked_fill(before == 255, 0))
    assert torch.equal(right.sample.mask, before)
    assert figure(wrong) == percent_of(before == 255) != 0
    assert figure(right) == figure(shown("one-hot", band=0).panels[2]) == 0
    assert torch.equal(run_code("one-hot", demo, before)["mask"], before.long())


@pytest.mark.parametrize("angle", [30, 45])
def test_padding_passes_for_a_class_unless_it_is_ignored(run_code, angle):
    _, wrong, right = (demo := shown("padding", angle=angle)).panels
    turn = math.radians(angle)
    corners = 100 * (1 - 2 / (1 + math.sin(turn) + math.cos(turn)))  # of a square, outside its turned copy
    assert (figure(wrong), figure(right)) == (pytest.approx(corners, abs=0.1), 0)
    is_padding = tv.rotate(torch.ones(1, 512, 512), angle)[0] == 0
    assert (wrong.sample.mask[is_padding] == 0).float().mean() > 0.99
    assert (right.sample.mask[is_padding] == 255).float().mean() > 0.99
    names = run_code("padding", demo)
    assert torch.equal(names["turned"].mask, right.sample.mask)
    assert names["loss"].ignore_index == 255


def test_crops_lose_objects_at_the_border_unless_they_pad(run_code):
    _, wrong, right = (demo := shown("crops")).panels
    places = torch.arange(1, 512 * 512 + 1, dtype=torch.int32).view(512, 512)  # 0 is padding
    names = run_code("crops", demo)
    assert len(names["crops"]) == 150
    rim_over_middle = []
    for panel, crop in ((wrong, va.RandomCrop(128)), (right, names["crop"])):
        cut = torch.stack([crop(places, seed=0, index=index) for index in range(150)])
        seen = cut.flatten().bincount(minlength=512 * 512 + 1)[1:].view(512, 512).float()
        np.testing.assert_array_equal(panel.heat.values, seen[2::4, 2::4])
        rim_over_middle.append(
            torch.cat([seen[[0, -1]], seen.T[[0, -1]]]).mean() / seen[128:384, 128:384].mean()
        )
    assert (figure(wrong) > 20, figure(right)) == (True, 0)
    assert rim_over_middle[0] < 0.05 < 0.6 < rim_over_middle[1]


@pytest.mark.parametrize("size", [10, 25, 70])
def test_the_objects_that_crops_seldom_show_do_not_depend_on_luck(size):
    boxes, side = opening("crops").original.boxes, 512 * size // 100
    x, y = (boxes[:, :2] + boxes[:, 2:]).div(2).long().T
    along = np.convolve(np.ones(512 - side + 1), np.ones(side))  # the crop positions that cover each pixel
    expected = int((along[x] * along[y] < along[256] ** 2 / 2).sum())
    for count in (20, 150, 300):
        _, wrong, right = shown("crops", size=size, count=count).panels
        assert figure(wrong) == expected > figure(right) == 0


def test_plain_bicubic_lets_fine_stripes_through(run_code):
    stripes = (
        (128 + 100 * torch.cos(torch.arange(512) * math.tau * 100 / 512)).round().byte().expand(512, 512)
    )
    _, *panels = shown("bicubic", LESSONS["bicubic"].make_picture(va.Sample(stripes))).panels
    for panel in panels:  # they are too fine for 123 pixels, so all that is not grey is false
        left = panel.sample.image.float().std() / stripes.float().std()
        assert figure(panel) == pytest.approx(100 * float(left), abs=1)

    close, wrong, right = (demo := shown("bicubic")).panels
    image = opening("bicubic").image[None].float()
    for panel, antialias in ((wrong, False), (right, True)):
        small = functional.interpolate(image, 123, mode="bicubic", antialias=antialias)[0]
        assert (panel.sample.image - small.clamp(0, 255)).abs().max() < 0.52
    assert figure(wrong) > 80 > 20 > figure(right)
    torch.testing.assert_close(run_code("bicubic", demo)["small"], small, atol=0.02, rtol=0)
    assert [float(series.y.sum()) for series in demo.plot.series] == pytest.approx([1, 1])
    x, y = np.mean(wrong.shapes[0].points, 0).astype(int)
    assert numbers(close.headline)[1] == pytest.approx(float(small[:, y, x].mean()), abs=0.5)


def test_late_jitter_clips_and_each_resample_blurs(run_code):
    stepwise, fused, late, early = (demo := shown("order")).panels
    once = tv.rotate(opening("order").image / 255, 30, v2.InterpolationMode.BILINEAR)
    image = (early.sample.image * 0.25 + 0.5) / 0.9
    assert tv.center_crop(image - once, 256).abs().max() < 0.01
    normalised = (image - 0.5) / 0.25
    torch.testing.assert_close(late.sample.image, tv.adjust_brightness(normalised, 0.9))
    assert figure(late) == percent_of((normalised < 0) | (0.9 * normalised > 1))
    assert (figure(late) > 70, figure(early)) == (True, 0)
    steps = [float(panel.sample.image.float().diff().abs().mean()) for panel in (stepwise, fused)]
    assert figure(stepwise) / figure(fused) == pytest.approx(steps[0] / steps[1], abs=0.08)
    assert figure(shown("order", turns=8).panels[0]) < figure(stepwise) < 70 < 90 < figure(fused)
    assert tv.center_crop(run_code("order", demo)["x"] - (0.9 * once - 0.5) / 0.25, 256).abs().max() < 0.03


def test_attention_finds_more_detail_in_the_same_one_percent(run_code):
    first, wrong, right = (demo := shown("attention")).panels
    earth = opening("attention").original.image
    assert figure(first) == pytest.approx(100 * 16 * 64**2 / (2048 * 3072), abs=0.05)
    corners = [[16 * at for at in shape.points[0]] for shape in first.shapes]
    patches = torch.stack([earth[:, y : y + 64, x : x + 64] for x, y in corners])
    usual = np.abs(np.diff(earth.numpy().astype(np.int16))).mean()
    for panel, own in zip((wrong, right), patches.split(16), strict=True):
        assert torch.equal(panel.sample.image[:, :64, :64], own[0])
        assert figure(panel) == pytest.approx(np.abs(np.diff(own.short().numpy())).mean() / usual, abs=0.07)
    assert figure(right) > 2 > 1.3 > figure(wrong)
    assert torch.equal(run_code("attention", demo)["patches"][0], patches[16:])


class StoredGenerator(torch.utils.data.Dataset):
    def __init__(self, image):
        self.image, self.generator = image, torch.Generator().manual_seed(4)

    def __len__(self):
        return 6

    def __getitem__(self, index):
        return va.RandomCrop(170)(self.image, seed=self.generator).numpy()


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_real_workers_repeat_as_shown_and_stateless_crops_do_not(run_code):
    def tiles(panel):
        return panel.sample.image.unfold(1, 85, 88).unfold(2, 85, 88).flatten(1, 2).transpose(0, 1)

    _, wrong, right = (demo := shown("seeds", epochs=2)).panels
    data = StoredGenerator(opening("seeds").image)
    loader = torch.utils.data.DataLoader(data, None, num_workers=2, collate_fn=np.asarray)
    loaded = torch.from_numpy(np.stack([crop for _ in range(2) for crop in loader]))
    stateless = torch.stack(run_code("seeds", demo)["crops"])
    for panel, crops, count in ((wrong, loaded, 3), (right, stateless, 12)):
        assert torch.equal(tiles(panel), crops[..., ::2, ::2])
        assert figure(panel) == len(crops.unique(dim=0)) == count
    assert [figure(panel) for panel in shown("seeds", workers=6).panels] == [36, 1, 36]


def _odd_samples():
    dice = torch.Generator().manual_seed(0)
    floats = torch.randn(5, 40, 700, generator=dice).double() * 1000
    floats[:, :3, :3] = math.nan
    stripes = torch.arange(700).expand(40, 700)
    deep = torch.randint(4096, (2, 900, 9), generator=dice).to(torch.uint16)
    return {
        "one black pixel": va.Sample(
            torch.zeros(1, 1, dtype=torch.bool), torch.zeros(1, 1, dtype=torch.bool)
        ),
        "five bands, NaN, 700 classes": va.Sample(
            floats, stripes * 100 - 1, ignore=-1, value_range=(-3e3, 3e3)
        ),
        "16 bits, ids 0 and 255": va.Sample(
            deep, (deep[0].int() > 2000).byte() * 255, boxes=[[0, 0, 9, 900]]
        ),
    }


@pytest.mark.parametrize("kind", _odd_samples())
def test_every_lesson_takes_any_picture_at_both_ends_of_its_controls(kind):
    sample = _odd_samples()[kind]
    for name, lesson in LESSONS.items():
        picture = lesson.make_picture(sample)
        for end in ("low", "high"):
            values = defaults(name, picture) | {
                key: getattr(setting.control, end) for key, setting in lesson.settings.items()
            }
            demo = lesson.demo(picture, **values)
            told = " ".join(f"{panel.headline} {panel.caption}" for panel in demo.panels)
            assert not re.search(r"\b(nan|inf)\b", told), name
            assert b"could not" not in FrameWriter().write(
                {"panels": Viewer("", demo.panels)}, {}, moving=True, probes={}
            )
            assert plot_to_json(demo.plot)["series"]
            assert lesson.setup(picture, **values).page


def test_a_mask_that_is_all_ignored_is_refused_by_name():
    sample = va.Sample(torch.zeros(4, 4), torch.full((4, 4), 9), ignore=9, name="void.png")
    with pytest.raises(va.InputError, match=r"void\.png: all of its mask is ignored"):
        LESSONS["padding"].make_picture(sample)


@pytest.mark.parametrize("name", LESSONS)
def test_a_saved_figure_tells_what_the_page_does(name):
    svg = saved(name, "svg").decode()
    for panel in shown(name).panels:
        assert f"<!-- {panel.headline} -->" in svg


def test_a_sweep_goes_there_and_back(monkeypatch):
    monkeypatch.setattr(slides, "_STOPS", 3)
    assert slides.sweep_values(LESSONS["padding"]) == [0, 45, 90]
    gif = Image.open(io.BytesIO(saved("padding", "gif")))
    frames = [gif.seek(at) or np.array(gif.convert("L")) for at in range(gif.n_frames)]
    assert (gif.size, gif.info["loop"]) == ((1280, 720), 0)
    # Only at 45° has the first picture black corners.
    assert [bool((frame[100:430, :420] < 10).mean() > 0.1) for frame in frames] == [False, True, False, True]
