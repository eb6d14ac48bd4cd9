import io

import numpy as np
import pytest
import torch

import vizaug as va
from vizaug.render.drawing import overlay_annotations
from vizaug.render.figures import run_figure

NOT_MATHS = r"$\nope{$"


def test_the_figure_holds_the_run_and_keeps_names_as_text():
    image = torch.arange(3 * 8 * 10, dtype=torch.uint8).view(3, 8, 10)
    mask = (torch.arange(10) >= 5).long().expand(8, 10)
    sample = va.Sample(image, mask, classes={1: NOT_MATHS}, boxes=[[1, 1, 9, 7]], box_labels=[1])
    run = va.Compose([va.RandomRotation(30)], mask_fill=255).run(sample, seed=1)
    figure = run_figure(run)
    figure.savefig(io.BytesIO(), dpi=20)
    panels = {axes.get_title(): axes for axes in figure.axes}
    assert list(panels) == ["Source", "Output", "Mask", NOT_MATHS, "class 0"]
    assert np.array_equal(panels["Output"].images[0].get_array(), run.output.image.permute(1, 2, 0))
    assert np.array_equal(panels[NOT_MATHS].images[0].get_array()[..., 0] > 0, run.output.mask == 1)
    assert np.allclose(panels["Source"].patches[0].get_xy()[:-1], run.warp.outline())


@pytest.mark.parametrize(
    ("sample", "panel_count"),
    [
        (va.Sample(torch.full((12, 1, 1), float("nan"))), 2),
        (va.Sample(torch.zeros(1, 3, 4, 5), torch.full((3, 4, 5), 9), ignore=9), 3),
        (va.Sample(torch.zeros(1, 1000), torch.arange(1000)[None]), 3 + 8),
    ],
    ids=["no mask", "ignored volume", "1000 classes"],
)
def test_odd_samples_have_figures(sample, panel_count):
    figure = run_figure(va.Compose([]).run(sample, seed=0))
    assert len(figure.axes) == panel_count
    figure.savefig(io.BytesIO(), dpi=20)


def test_a_box_is_drawn_into_a_preview_where_it_lies_and_no_other_pixel_changes():
    sample = va.Sample(torch.zeros(3, 101, 200), boxes=[[40, 20, 160, 80]], box_labels=[0])
    preview = np.random.default_rng(0).integers(100, size=(194, 384, 3), dtype=np.uint8)
    changed = (overlay_annotations(preview, sample) != preview).any(-1)
    rows, columns = np.nonzero(changed)
    assert np.allclose([columns.min(), rows.min(), columns.max(), rows.max()], [77, 38, 307, 154], atol=2)
    assert not changed[42:150, 81:303].any()
