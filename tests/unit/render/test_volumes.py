"""Orientation against nibabel, and slices and footprints against plain indexing."""

import itertools

import nibabel as nib
import numpy as np
import pytest
import torch
from matplotlib.path import Path

import vizaug as va
from vizaug.render.orthogonal_views import Orientation, VisibleRegion, nonzero_fractions

SIZE = (5, 6, 7)
NUMBERED = torch.arange(210).view(1, *SIZE)
LETTERS = {"R": (0, 1), "L": (0, -1), "A": (1, 1), "P": (1, -1), "S": (2, 1), "I": (2, -1)}


def all_48_affines():
    for order, signs in itertools.product(
        itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)
    ):
        affine = np.eye(4)
        affine[:3, :3] = np.eye(3)[:, order] * signs * (0.7, 1.0, 2.5)
        yield affine


def test_every_permuted_and_flipped_affine_is_hung_as_nibabel_would():
    for affine in all_48_affines():
        orientation = Orientation.from_affine(torch.from_numpy(affine))
        assert orientation.code == "".join(nib.aff2axcodes(affine))
        canonical = nib.as_closest_canonical(nib.Nifti1Image(NUMBERED[0].int().numpy(), affine))
        ras, zooms = np.asarray(canonical.dataobj), canonical.header.get_zooms()
        for towards, view in enumerate(orientation.views()):
            index = 1 if orientation.is_positive[view.slice_axis] else SIZE[view.slice_axis] - 2
            shown = view.slice(va.Sample(NUMBERED), index).image[0].numpy()
            np.testing.assert_array_equal(shown, ras.take(1, towards).T[::-1, ::-1])
            assert "".join(view.edge_labels(orientation)) == ("APSI", "RLSI", "RLAP")[towards]
            along, down = np.delete(zooms, towards)
            assert view.aspect(orientation) == pytest.approx(down / along)


def test_oblique_affines_have_the_letters_of_nibabel():
    rng = np.random.default_rng(0)
    for affine in all_48_affines():
        affine[:3, :3] = nib.eulerangles.euler2mat(*rng.uniform(-0.5, 0.5, 3)) @ affine[:3, :3]
        assert Orientation.from_affine(torch.from_numpy(affine)).code == "".join(nib.aff2axcodes(affine))


@pytest.mark.parametrize("step", [va.RandomFlip(True, True, 1, d=True), va.Transpose(-1, -3)], ids=repr)
def test_an_outputs_marks_say_where_its_edges_came_from(step):
    for affine in all_48_affines():
        world = nib.affines.apply_affine(affine, np.stack(np.indices(SIZE), -1))
        source = va.Sample(torch.from_numpy(world).movedim(-1, 0), affine=affine)
        output = step(source, seed=0)
        for view in Orientation.from_affine(source.affine).views():
            shown = view.slice(output, 0).image
            edges = (shown[:, 0, 0] - shown[:, 0, -1], shown[:, 0, 0] - shown[:, -1, 0])
            for letter, towards_edge in zip(
                view.edge_labels(Orientation.from_affine(output.affine))[::2], edges, strict=True
            ):
                axis, sign = LETTERS[letter]
                assert sign * towards_edge[axis] > 0


@pytest.mark.parametrize("affine", [None, torch.zeros(4, 4), torch.full((4, 4), torch.nan)])
def test_without_a_usable_affine_there_are_no_marks(affine):
    orientation = Orientation.from_affine(affine)
    view = orientation.views()[1]
    assert view.edge_labels(orientation) is None
    assert torch.equal(view.slice(va.Sample(NUMBERED), 2).image, NUMBERED[:, :, 2])


def test_an_affine_of_spacing_alone_gives_proportions_but_no_marks():
    orientation = Orientation.from_affine(torch.diag(torch.tensor([3.0, 1, 1, 1])), is_oriented=False)
    assert [view.aspect(orientation) for view in orientation.views()] == [1, 3, 3]
    assert orientation.code == ""


def test_a_click_finds_the_voxel_that_is_shown_there():
    for affine in all_48_affines():
        for view in Orientation.from_affine(torch.from_numpy(affine)).views():
            voxel = view.voxel_at(1, 3, 2, SIZE)
            assert view.slice(va.Sample(NUMBERED), 2).image[0, 3, 1] == NUMBERED[0][voxel]
            assert view.to_screen(np.add(voxel, 0.5), SIZE).tolist() == [1.5, 3.5]


@pytest.mark.parametrize("seed", range(6))
def test_a_section_encloses_the_voxels_that_survive(seed):
    size = (14, 18, 10)
    affine = torch.diag(torch.tensor([1.0, -1, 2, 1]))
    steps = [
        va.RandomCrop((12, 15, 9)),
        va.RandomFlip(d=True),
        va.RandomRotation(30),
        va.RandomCrop((9, 11, 6)),
    ]
    warp = va.Compose(steps).run(va.Sample(torch.zeros(1, *size), affine=affine), seed=seed).warp
    centres = np.stack(np.indices(size), -1) + 0.5
    survives = warp.to_output(torch.from_numpy(centres).flip(-1))[1].numpy()
    footprint = VisibleRegion(warp)
    assert ((centres[survives] > footprint.bounds[0]) & (centres[survives] < footprint.bounds[1])).all()
    for view in Orientation.from_affine(affine).views():
        for index in range(size[view.slice_axis]):
            section = footprint.section(view, index)
            points = view.to_screen(centres.take(index, view.slice_axis), size).reshape(-1, 2)
            enclosed = Path(section).contains_points(points) if len(section) else False
            np.testing.assert_array_equal(survives.take(index, view.slice_axis).ravel(), enclosed)


@pytest.mark.parametrize("axis", range(3))
def test_filled_slices_are_those_that_slice2d_picks(axis):
    mask = torch.zeros(SIZE, dtype=torch.uint8)
    mask[1, 2, 3] = mask[3:, 4, 5] = 7
    volume = va.Sample(NUMBERED, mask)
    shares = nonzero_fractions(volume, axis)
    assert shares == pytest.approx([(plane != 0).double().mean().item() for plane in mask.unbind(axis)])
    picks = {va.Slice2D(axis, True).run(volume, seed=seed).steps[0].drawn["index"] for seed in range(40)}
    assert picks == {index for index, share in enumerate(shares) if share}
