import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from picture_files import (
    INPUTS,
    discs,
    exif,
    gradient,
    manifest_rows,
    noise,
    npy,
    raw_png,
    saved,
    tiff,
    with_palette,
)
from PIL import Image, ImageDraw, ImageFilter

from vizaug.core.errors import InputError
from vizaug.io.loading import load, load_with_notes
from vizaug.io.masks import LabelScheme, infer_scheme, read_mask

TABLES = {
    "binary": [0, 255],
    "greys": [0, 128, 255],
    "bright": [(0, 0, 0), (200, 30, 40), (20, 170, 60), (40, 70, 230), (255, 255, 0)],
    "voc": [(0, 0, 0), (128, 0, 0), (0, 128, 0), (128, 128, 0), (0, 0, 128), (128, 0, 128)],
    "street": [(128, 64, 128), (244, 35, 232), (70, 70, 70), (107, 142, 35), (70, 130, 180), (0, 0, 142)],
}


def read(file):
    mask = read_mask(file)
    scheme = infer_scheme([mask])
    return scheme._apply(mask).numpy(), scheme


def stripes(values, dtype=np.uint8):
    """Four columns of each value or colour."""
    return np.array([values] * 8, dtype).repeat(4, axis=1)


def wrong_pixels(ids, truth):
    """Up to renumbering."""
    assert len(np.unique(ids)) == len(np.unique(truth))
    return sum((ids == id_).sum() - np.bincount(truth[ids == id_]).max() for id_ in np.unique(ids))


def edge_length(truth):
    return (truth[1:] != truth[:-1]).sum() + (truth[:, 1:] != truth[:, :-1]).sum()


@pytest.mark.parametrize("row", manifest_rows("mask"), ids=lambda row: row["file"])
def test_manifest(row):
    loaded = load_with_notes(INPUTS / row["image"], INPUTS / row["file"])
    sample, expected = loaded.sample, np.load(INPUTS / row["expected"])
    if "legend" in row:
        expected = np.array([loaded.scheme.colors[tuple(colour)] for colour in row["legend"].values()])[
            expected
        ]
    assert (sample.mask.numpy() != expected).sum() <= row["tolerance"]
    assert sample.ignore == row.get("ignore")
    assert list(sample.classes) == sorted(set(expected.flat) - {sample.ignore})
    assert row["image"].endswith("/" + sample.name)


@pytest.mark.parametrize(
    ("values", "dtype", "kind", "ignore"),
    [
        ([0, 1, 255], "uint8", "ids", 255),
        ([7, 26, 255], "uint8", "ids", 255),
        ([0, 128, 255], "uint8", "ids", None),
        ([0, 253, 254, 255], "uint8", "ids", None),
        ([0, 255], "uint8", "binary", None),
        ([255], "uint8", "binary", None),
        ([0], "uint8", "ids", None),
        ([0, 255, 300], "uint16", "ids", None),
        ([0, 300, 65535], "uint16", "ids", 65535),
        ([-100, 0, 1], "int64", "ids", -100),
        ([0, 2**40], "int64", "ids", None),
        ([0, 1], "bool", "binary", None),
    ],
)
def test_ids_stay_and_ignore_is_recognised(values, dtype, kind, ignore):
    ids, scheme = read(npy(stripes(values, dtype)))
    np.testing.assert_array_equal(ids, stripes(values, np.int64))
    assert (scheme.kind, scheme.ignore) == (kind, ignore)
    assert set(values) - {ignore} <= set(scheme.classes)


def test_ids_survive_every_container():
    ids = stripes([0, 1, 3, 9])
    opaque, cut_out = np.full_like(ids, 255), (ids > 0) * np.uint8(255)
    palette = with_palette(ids, noise((256, 3)))
    files = [
        *(saved(ids, name, lossless=True) for name in ("PNG", "BMP", "TIFF", "WEBP", "GIF")),
        *(saved(palette, name) for name in ("PNG", "BMP", "TIFF")),
        saved(palette, transparency=0),
        saved(np.dstack([ids] * 3)),
        saved(np.dstack([ids, ids, ids, opaque])),
        saved(np.dstack([ids, cut_out])),
        saved(np.dstack([ids, ids * 0, ids * 0])),
        saved(np.dstack([opaque, opaque, opaque, ids])),
        saved(np.rot90(ids), exif=exif(6)),
        raw_png(ids, 4, 0),
        tiff(ids, photometric="miniswhite"),
        tiff(ids.astype(np.float32) * 0.999),
        npy(ids[None].astype(">i4")),
    ]
    for index, file in enumerate(files):
        np.testing.assert_array_equal(read(file)[0], ids, err_msg=f"file {index}")


def test_a_palette_of_only_void_and_background_is_not_binary():
    palette = np.zeros((256, 3))
    palette[255] = (224, 224, 192)
    assert read(saved(with_palette(stripes([0, 255]), palette)))[1].ignore == 255


def test_voc_colours_get_voc_ids():
    ids, scheme = read(saved(stripes([(0, 0, 0), (192, 128, 128), (0, 64, 128), (224, 224, 192)])))
    np.testing.assert_array_equal(ids, stripes([0, 15, 20, 255]))
    assert scheme.ignore == 255


def test_black_paint_is_not_the_transparent_ground():
    ids, scheme = read(saved(stripes([(9, 9, 9, 0), (255, 255, 255, 0), (0, 0, 0, 255), (255, 0, 0, 255)])))
    np.testing.assert_array_equal(ids, stripes([0, 0, 1, 2]))
    assert scheme.classes == {0: "background", 1: "#000000", 2: "#ff0000"}


def test_hisdb():
    ids, scheme = read(
        saved(stripes([(0, 0, 1), (0, 0, 8), (128, 0, 8), (0, 0, 10), (128, 0, 4), (0, 0, 0)]))
    )
    np.testing.assert_array_equal(ids, stripes([1, 8, 8, 10, 4, 1]))
    assert scheme.classes == {1: "background", 4: "decoration", 8: "main text", 10: "comment + main text"}
    assert "HisDB" in scheme.description


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("damage", ["box", "lanczos", "quantised", "JPEG", "WEBP", "JPEG then PNG"])
def test_damaged_masks_are_restored(table, damage):
    colours = np.array(TABLES[table], np.uint8)
    for seed in range(3):
        fine = discs(len(colours), seed)
        truth, drawn = fine[2::4, 2::4], Image.fromarray(colours[fine])
        if damage in ("box", "lanczos"):
            file = saved(drawn.resize((160, 160), Image.Resampling[damage.upper()]))
        elif damage == "quantised":
            file = saved(drawn.reduce(4).convert("RGB").quantize(256))
        else:
            file = saved(colours[truth], damage.split()[0], quality=85)
            file = saved(Image.open(io.BytesIO(file.data))) if "PNG" in damage else file
        ids, scheme = read(file)
        assert scheme.damage
        has_sliver = np.bincount(truth.ravel()).min() < 100
        if has_sliver and len(scheme.classes) < len(colours):  # lossy compression can erase one
            assert "merged" in scheme.description
        else:
            assert wrong_pixels(ids, truth) <= 0.2 * edge_length(truth)


@pytest.mark.parametrize("storage", ["ids", "palette", "colours"])
def test_a_mosaic_of_one_pixel_classes_is_not_noise(storage):
    truth = np.pad(noise((20, 20), high=21), 20)
    levels = (0, 128, 64, 192)
    colours = np.array([(r, g, b) for b in levels for g in levels for r in levels], np.uint8)
    stored = {"ids": truth, "palette": with_palette(truth, colours), "colours": colours[truth]}[storage]
    assert wrong_pixels(read(saved(stored))[0], truth) == 0


@pytest.mark.parametrize("radius", [1, 3, 5])
@pytest.mark.parametrize("file_format", ["PNG", "JPEG"])
def test_a_feathered_edge_makes_no_classes(radius, file_format):
    truth = (discs(4) > 0) * np.uint8(255)
    ids, _ = read(saved(Image.fromarray(truth).filter(ImageFilter.GaussianBlur(radius)), file_format))
    assert wrong_pixels(ids, truth) <= 0.2 * edge_length(truth)


def test_a_blend_does_not_become_the_class_whose_shade_it_has():
    mask = stripes([0, 0, 255, 255, 255, 128, 128])
    mask[:, 8] = [100, 110, 120, 125, 130, 140, 150, 160]
    assert read(saved(mask))[0][:, 8].tolist() == [0] * 4 + [255] * 4


@pytest.mark.parametrize("storage", ["ids", "spread greys", "colours", "palette"])
def test_clean_masks_lose_no_speck_or_line(storage):
    for seed in range(60):
        generator = np.random.default_rng(seed)
        image = Image.fromarray(discs(int(generator.integers(1, 5)), seed, side=64))
        for id_ in range(5, int(generator.integers(6, 60))):
            start = generator.integers(0, 64, 2)
            ImageDraw.Draw(image).line([*start, *start + generator.integers(-9, 9, 2) * (id_ % 2)], id_)
        truth, colours = np.array(image), noise((256, 3), seed=seed)
        stored = {
            "ids": truth,
            "spread greys": generator.permutation(256).astype(np.uint8)[truth],
            "colours": colours[truth],
            "palette": with_palette(truth, colours),
        }[storage]
        ids, scheme = read(saved(stored))
        assert scheme.damage is None, seed
        assert wrong_pixels(ids, truth) == 0


def test_interpolated_ids_are_kept_and_called_out():
    ids = np.array([0, 5, 15], np.uint8)[discs(3, side=64)]
    resized = np.array(Image.fromarray(ids).resize((128, 128), Image.Resampling.BILINEAR))
    with pytest.warns(UserWarning, match="interpolation"):
        sample = load(saved(gradient(128, 128)), saved(resized))
    np.testing.assert_array_equal(sample.mask, resized)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (saved(discs(4), "JPEG"), "JPEG"),
        (saved(discs(2, side=40), "JPEG", quality=95), "JPEG"),
        (saved(np.array([0, 1, 2, 255], np.uint8)[discs(4)], "JPEG", quality=95), "JPEG"),
        (saved(gradient(90, 90)), "photograph"),
        (saved(gradient(90, 90), "JPEG"), "photograph"),
        (npy(stripes([0, 0.4, 1], float)), "fractions"),
        (npy(stripes([0, 1, 2], float) / 255), "255"),
        (npy(stripes([0, np.nan], float)), "NaN"),
        (npy(np.eye(6, dtype=np.uint8)[stripes([0, 1, 5])]), "one-hot"),
        (npy(np.eye(2, dtype=np.uint8)[stripes([0, 1])]), "one-hot"),
    ],
)
def test_what_cannot_be_restored_is_refused(file, cause):
    with pytest.raises(InputError, match=rf"^file\.bin: .*{cause}"):
        read(file)


def test_another_size_is_refused_with_both():
    with pytest.raises(InputError, match=r"mask\.png.*8 × 12.*rgb8\.png.*24 × 32"):
        load(INPUTS / "images/rgb8.png", saved(stripes([0, 1, 2]), name="mask.png"))
    with pytest.raises(InputError, match="EXIF"):
        load(INPUTS / "images/exif6.jpg", saved(np.zeros((32, 24), np.uint8)))


def test_a_turn_that_the_size_does_not_show_is_noted():
    assert "EXIF" in load_with_notes(INPUTS / "images/exif3.jpg", INPUTS / "masks/ids8.png").notes[0]


def infer_scheme_and_ids(*files):
    masks = [read_mask(file) for file in files]
    scheme = infer_scheme(iter(masks))
    return scheme, [scheme._apply(mask)[0, ::4].tolist() for mask in masks]


def test_one_scheme_for_a_data_set():
    black, red, green = (0, 0, 0), (250, 0, 0), (0, 250, 0)
    scheme, _ = infer_scheme_and_ids(saved(stripes([0, 255])), saved(stripes([0, 2, 255])))
    assert (scheme.ignore, list(scheme.classes)) == (255, [0, 2])
    _, ids = infer_scheme_and_ids(
        saved(stripes([black, red])), saved(stripes([green, red])), saved(stripes([0, 0]))
    )
    assert ids == [[0, 2], [1, 2], [0, 0]]
    _, ids = infer_scheme_and_ids(
        *(saved(with_palette(stripes([0, 1]), [black, colour])) for colour in (red, green))
    )
    assert ids == [[0, 2], [0, 1]]


def test_noise_gives_a_class_one_id_across_files():
    colours = np.array(TABLES["bright"], np.uint8)
    truths = [discs(5, seed, side=160) for seed in range(3)]
    files = [saved(colours[truth], "JPEG", quality=q) for truth, q in zip(truths, (95, 85, 80), strict=True)]
    scheme = infer_scheme(map(read_mask, files))
    ids = np.concatenate([scheme._apply(read_mask(file)) for file in files])
    truth = np.concatenate(truths)
    assert wrong_pixels(ids, truth) < 0.05 * edge_length(truth)


def test_a_class_first_met_later_is_reported():
    colours = np.array(TABLES["bright"], np.uint8)
    cases = [
        (saved(stripes([0, 1])), saved(stripes([0, 7])), r"ids \(7\)"),
        (saved(stripes([0, 1])), saved(stripes(colours)), "colours"),
        (saved(stripes(colours[:2])), saved(stripes([(0, 0, 0), (201, 30, 40)])), "#c91e28"),
        (saved(with_palette([[0, 1]], colours)), saved(with_palette([[0, 1]], colours[[0, 2]])), "index 1"),
        (*(saved(Image.fromarray(colours[discs(count)]).reduce(4)) for count in (3, 4)), "#2846e6"),
        (*(saved(colours[discs(count, side=160)], "JPEG") for count in (3, 4)), "colours"),
    ]
    for first, later, cause in cases:
        with pytest.raises(InputError, match=cause):
            read(first)[1]._apply(read_mask(later))


def test_a_corrected_scheme_remaps():
    scheme = LabelScheme("ids", {0: "road", 1: "car"}, ignore=255, remap={7: 0, 26: 1, 0: 255})
    ids = scheme._apply(read_mask(saved(stripes([0, 7, 26, 255]))))
    assert (ids[0, ::4].tolist(), ids.dtype) == ([255, 0, 1, 255], torch.uint8)
    with pytest.raises(InputError, match=r"ids \(1\)"):
        scheme._apply(read_mask(saved(stripes([1, 7]))))
    with pytest.raises(InputError, match="no class: 5"):
        replace(scheme, remap={7: 5})
