"""The Volumes page in Chromium: its main control, and opening and scrolling a 512 × 512 × 300 CT.

Run it with `python -m benchmarks.volumes`. The CT is int16 with a mask, and is uploaded as two NIfTI files.
"""

import tempfile
import time
from pathlib import Path

import nibabel as nib
import numpy as np
from playwright.sync_api import Locator, Page

from benchmarks.latency import Case, measure
from tests.helpers.browser import picture, upload, wait_until_drawn

SIZE = (512, 512, 300)
SPACING = (0.7, 0.7, 1.25)
ROTATION = Case(
    "Volumes, rotation", path="volumes", control="RandomRotation degrees high", canvas="Output · axial"
)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = _write_ct(Path(folder))
        opening: list[float] = []

        def open_ct(page: Page) -> None:
            _open_page(page)
            start = time.perf_counter()
            upload(page, "upload-pictures", *files)
            page.get_by_text("1 × 512 × 512 × 300").wait_for()
            wait_until_drawn(page, "Output · axial")
            opening.append(time.perf_counter() - start)

        arrows = ("ArrowUp", "ArrowDown")
        measure(
            ROTATION,
            Case("Brain, scroll", control=_view, canvas="Source · axial", prepare=_open_page, keys=arrows),
            Case(
                "CT, slice", control="axial slice", canvas="Source · axial", prepare=open_ct, is_dragged=True
            ),
        )
    print(f"The CT took {opening[0]:.1f} s from choosing its files to all six views.")


def _open_page(page: Page) -> None:
    page.get_by_role("link", name="Volumes").click()
    wait_until_drawn(page, "Output · axial")


def _view(page: Page) -> Locator:
    return picture(page, "Source · axial").locator("..")


def _write_ct(folder: Path) -> list[Path]:
    """Nested ellipsoids in air. Their noise makes a slice as costly to encode as a real one."""
    x, y, z = np.meshgrid(
        *(np.linspace(-1, 1, n, dtype=np.float32) for n in SIZE), indexing="ij", sparse=True
    )
    radius = x**2 + (1.3 * y) ** 2 + (0.8 * z) ** 2
    mask = (radius < 0.9).astype(np.uint8) + (radius < 0.4) + (radius < 0.1)
    image = np.array([-1000, 40, -700, 900], np.int16)[mask]
    image += np.random.default_rng(0).integers(-24, 25, SIZE, dtype=np.int16)
    files = {folder / "ct.nii": image, folder / "ct_mask.nii": mask}
    for path, voxels in files.items():
        nib.save(nib.Nifti1Image(voxels, np.diag([*SPACING, 1.0])), path)
    return list(files)


if __name__ == "__main__":
    main()
