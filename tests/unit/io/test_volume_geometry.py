"""The orientation of NIfTI files that belong together, and the voxel size of TIFF stacks."""

import itertools

import nibabel
import numpy as np
import pytest
from dataset_files import nifti
from picture_files import noise, tiff

import vizaug as va

STACK = noise((5, 18, 20))
# Slightly oblique, as scans are.
AFFINE = np.array([[0.1, -2, 0, 9], [0.5, 0.2, 0, -4], [0, 0.1, 3, 1], [0, 0, 0, 1]])
ORIENTATIONS = [
    np.column_stack([order, signs])
    for order in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]


def stored_as(voxels, orientation):
    image = nibabel.Nifti1Image(voxels, AFFINE).as_reoriented(orientation)
    return nifti(np.asarray(image.dataobj), image.affine)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(6, 6, 6), (4, 5, 6)])
def test_a_mask_in_any_orientation_lies_on_its_scan(shape):
    scan = noise(shape)
    for orientation in ORIENTATIONS:
        sample = va.load(nifti(scan, AFFINE), stored_as(scan % 3, orientation))
        np.testing.assert_array_equal(sample.image[0], scan)
        np.testing.assert_array_equal(sample.mask, scan % 3)


def test_channels_and_the_mask_alone_are_reoriented_too(folder):
    files = {
        "imagesTr/a_0000.nii.gz": nifti(STACK, AFFINE),
        "imagesTr/a_0001.nii.gz": stored_as(STACK // 2, ORIENTATIONS[5]),
        "labelsTr/a.nii.gz": stored_as(STACK % 3, ORIENTATIONS[27]),
    }
    data = va.open_dataset(folder(files))
    np.testing.assert_array_equal(data[0].image, [STACK, STACK // 2])
    np.testing.assert_array_equal([data[0].mask, data.mask(0)], [STACK % 3] * 2)
    assert data.problems == []


def test_a_mask_with_a_made_up_affine_stays_as_stored():
    with pytest.warns(UserWarning, match="affine differs"):
        sample = va.load(nifti(STACK, np.diag([-1.0, -1, 1, 1])), nifti(STACK % 3, np.eye(4)))
    np.testing.assert_array_equal(sample.mask, STACK % 3)


def spacing(file):
    affine = va.load(file).affine
    return None if affine is None else affine.diag()[:3].tolist()


@pytest.mark.parametrize(
    ("units", "expected"),
    [
        ({}, [0.1, 0.0005, 0.0005]),
        ({"Z": "nm"}, [0.0001, 0.0005, 0.0005]),
        ({"Z": "Å", "Y": "mm", "X": "µm"}, [0.00001, 0.5, 0.0005]),
        ({"Z": "thou", "Y": "Mm", "X": "in"}, [2.54, 5e8, 12.7]),
        (dict.fromkeys("ZYX", "pixel"), [100, 0.5, 0.5]),
        ({"Z": "reference frame"}, None),
    ],
)
def test_ome_units(units, expected):
    metadata = {"axes": "ZYX", "PhysicalSizeZ": 100, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    metadata |= {f"PhysicalSize{axis}Unit": unit for axis, unit in units.items()}
    assert spacing(tiff(STACK, ome=True, metadata=metadata)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"unit": "micron", "spacing": 3}, [0.003, 0.0005, 0.00025]),
        ({"unit": "\\u00B5m", "zunit": "nm", "spacing": 300}, [0.0003, 0.0005, 0.00025]),
        ({"unit": "um", "yunit": "Millimetres"}, [0.001, 0.5, 0.00025]),
    ],
)
def test_imagej_units(metadata, expected):
    file = tiff(STACK, imagej=True, resolution=(4, 2), metadata={"axes": "ZYX"} | metadata)
    assert spacing(file) == pytest.approx(expected)
