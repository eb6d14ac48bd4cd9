"""Patches as a ZIP, with a CSV of their positions."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterable, Mapping

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.limits import check_allocation
from vizaug.core.sample import Sample
from vizaug.io.writing import encode_npy, encode_png
from vizaug.views.downloads import download_button, file_stem

PatchRecords = Iterable[tuple[Sample, Mapping[str, object]]]


def patches_button(label: str, picture: str, kind: str, patches: Callable[[], PatchRecords]) -> None:
    """A download button that extracts the patches only when it is pressed."""
    download_button(
        label,
        lambda: patches_zip(patches()),
        file_name=f"{file_stem(picture)}_patches_{kind}.zip",
        mime="application/zip",
        key=f"download-patches-{kind}",
    )


def patches_zip(patches: PatchRecords) -> bytes:
    """Each patch and its mask with their exact values, and `positions.csv` with a row for each.

    A download cannot show a message, so if a patch is refused, `incomplete.txt` says why.
    """
    stream, rows = io.BytesIO(), []
    with zipfile.ZipFile(stream, "w") as archive:
        try:
            for number, (patch, record) in enumerate(patches, start=1):
                check_allocation(stream.tell(), "The download")
                rows.append({"patch": number, **record, **_add_patch(archive, number, patch)})
        except InputError as error:
            archive.writestr("incomplete.txt", f"Patches from {len(rows) + 1} on are left out. {error}\n")
        if rows:
            table = io.StringIO()
            writer = csv.DictWriter(table, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
            archive.writestr("positions.csv", table.getvalue())
    return stream.getvalue()


def _add_patch(archive: zipfile.ZipFile, number: int, patch: Sample) -> dict[str, str]:
    """Writes a patch's image and mask, and returns their file names by kind."""
    names = {}
    for kind, tensor in (("image", patch.image), ("mask", patch.mask)):
        if tensor is not None:
            suffix, content = _encode(tensor)
            names[kind] = f"{kind}s/{number:04d}.{suffix}"
            archive.writestr(names[kind], content)
    return names


def _encode(tensor: Tensor) -> tuple[str, bytes]:
    if tensor.dtype in (torch.uint8, torch.uint16) and (tensor.ndim == 2 or len(tensor) in (1, 3)):
        return "png", encode_png(tensor)
    return "npy", encode_npy(tensor)
