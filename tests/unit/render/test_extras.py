import colorsys
import io

import numpy as np
import pytest
import torch

import vizaug as va
from vizaug.render import DisplaySettings, describe_image, to_rgb
from vizaug.render.annotations import annotation_shapes
from vizaug.render.class_stats import describe_label
from vizaug.render.extras import extra_pictures
from vizaug.render.figures import run_figure
from vizaug.render.histograms import compute_histogram
from vizaug.render.palette import HEATMAP_COLOURS, class_colour, hex_to_rgb

NAN = float("nan")


def with_extra(data, kind, **options):
    size = data.shape[-2:]
    return va.Sample(torch.zeros(3, *size, dtype=torch.uint8), extras={"it": va.Extra(data, kind, **options)})


def shown(output, source=None):
    (picture,) = extra_pictures(output, source or output, DisplaySettings())
    return picture, picture.display.to_rgb(picture.sample)


def test_values_keep_the_colours_that_they_have_in_the_source():
    source = with_extra(torch.tensor([[2.0, 4, 12, NAN]]), "values")
    picture, rgb = shown(with_extra(torch.tensor([[4.0, 12, NAN]]), "values"), source)
    assert picture.scale == (2, 12)
    assert np.allclose(rgb[0, :2], hex_to_rgb(HEATMAP_COLOURS)[[1, 5]], atol=1)
    assert len(set(rgb[0, 2])) == 1  # grey, which the scale does not have


def test_flow_has_its_direction_as_hue_and_its_length_as_saturation():
    flow = torch.randn(2, 5, 7, generator=torch.Generator().manual_seed(0))
    vectors = flow[0].numpy() + 1j * flow[1].numpy()
    hsv = zip(
        np.angle(vectors.ravel()) / (2 * np.pi) % 1, abs(vectors.ravel()) / abs(vectors).max(), strict=True
    )
    expected = [colorsys.hsv_to_rgb(hue, saturation, 1) for hue, saturation in hsv]
    assert np.allclose(shown(with_extra(flow, "flow"))[1].reshape(-1, 3), np.multiply(expected, 255), atol=1)


@pytest.mark.parametrize(("scale", "gain", "words"), [(1, 1, "true to length"), (0.01, 200, "× 200")])
def test_arrows_lead_from_a_pixel_to_its_partner(scale, gain, words):
    flow = torch.tensor([3.0, -4]).view(2, 1, 1).repeat(1, 60, 120) * scale
    flow[:, :, 60:] = NAN
    picture, _ = shown(with_extra(flow, "flow"))
    starts, tips = picture.arrows[::6], picture.arrows[1::6]
    assert np.allclose(tips - starts, np.multiply([3, -4], scale * gain))
    assert (len(starts), starts.min(), starts.max()) == (36, 5.5, 55.5)
    assert words in picture.caption


def test_ids_have_the_colours_of_classes():
    _, rgb = shown(with_extra(torch.tensor([[1, 300, 9]]), "ids", ignore=9))
    assert rgb[0, :2].tolist() == hex_to_rgb([class_colour(1), class_colour(300)]).tolist()
    assert len(set(rgb[0, 2])) == 1


def test_a_second_picture_is_shown_un_normalised():
    image, second = torch.randint(256, (2, 3, 4, 5), generator=torch.Generator().manual_seed(0)).byte()
    sample = va.Sample(image, extras={"it": va.Extra(second, "image")})
    output = va.Compose([va.ToDtype(torch.float32, scale=True), va.Normalize([0.5, 0.4, 0.3], [0.2] * 3)])(
        sample
    )
    assert np.array_equal(shown(output, sample)[1], second.permute(1, 2, 0))


def test_missing_data_is_a_checkerboard():
    rgb = to_rgb(va.Sample(torch.tensor([[NAN, NAN, 0, 1]])))
    assert rgb[0, :, 0].tolist() == [150, 205, 0, 255]
    sample = va.Sample(torch.tensor([[0.0, 0, 0, 1]]), nodata=torch.tensor([[True, True, False, False]]))
    assert np.array_equal(to_rgb(sample), rgb)
    assert describe_image(sample).endswith("50% without data")
    assert compute_histogram(sample).shares.max() == 0.25


def test_a_turned_box_and_the_limbs_between_visible_keypoints_are_drawn():
    corners, points = [[4, 0], [8, 4], [4, 8], [0, 4]], [[1, 1, 1], [2, 3, 1], [5, 5, 0]]
    sample = va.Sample(
        torch.zeros(8, 8), oriented_boxes=[corners], keypoints=[points], skeleton=[(0, 1), (1, 2)]
    )
    shapes = {shape.kind: shape.points.tolist() for shape in annotation_shapes(sample)}
    assert shapes == {"polygon": corners, "segments": [[1, 1], [2, 3]], "points": [[1, 1], [2, 3]]}


def test_a_skeleton_joins_only_keypoints_that_there_are():
    with pytest.raises(va.InputError, match=r"\[1, 2\].*from 0"):
        va.Sample(torch.zeros(8, 8), keypoints=torch.ones(1, 2, 3), skeleton=[(1, 2)])


@pytest.mark.parametrize(
    ("label", "text"),
    [
        (1, "label: b"),
        ([1, 0, 1], "labels: a, c"),
        ([0, 0, 0], "labels: none"),
        ([0.25, 0.75, 0], "label: b 0.75 · a 0.25"),
    ],
)
def test_labels_are_named(label, text):
    label = label if isinstance(label, int) else torch.tensor(label, dtype=torch.float32)
    assert describe_label(va.Sample(torch.zeros(2, 2), label=label, classes=dict(enumerate("abc")))) == text


@pytest.mark.parametrize("size", [(1, 1), (3, 4, 5)])
def test_a_figure_has_every_extra_even_without_known_values(size):
    nothing = torch.full((len(size), *size), NAN)
    extras = {kind: va.Extra(nothing, kind) for kind in ("image", "values", "flow")}
    extras["$ids"] = va.Extra(torch.ones(size, dtype=torch.bool), "ids")
    figure = run_figure(va.Compose([]).run(va.Sample(torch.zeros(1, *size), extras=extras), seed=0))
    assert [axes.get_title() for axes in figure.axes] == ["Source", "Output", *extras]
    figure.savefig(io.BytesIO(), dpi=20)
