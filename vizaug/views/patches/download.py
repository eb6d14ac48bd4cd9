"""Patches as a ZIP, with a CSV of their positions."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterable, Mapping

import torch

from vizaug.core.errors import InputError
from vizaug.core.limits import check_allocation
from vizaug.core.sample import Sample
from vizaug.io.writing import encode_npy, encode_png
from vizaug.render.display import DisplaySettings
from vizaug.views.dataset_store import STAND_IN_NOTE
from vizaug.views.display import current_display
from vizaug.views.downloads import file_stem
from vizaug.views.widgets import Download
from vizaug.views.workspace import Workspace

PatchRecords = Iterable[tuple[Sample, Mapping[str, object]]]


def patches_download(
    workspace: Workspace, label: str, kind: str, patches: Callable[[], PatchRecords]
) -> Download:
    """A button that extracts the patches only when it is pressed."""
    sample, note = workspace.sample(), STAND_IN_NOTE if workspace.store.shows_stand_in() else ""
    name, display = f"{file_stem(sample.name)}_patches_{kind}.zip", current_display(workspace, sample)
    return Download(f"download-patches-{kind}", label, name, lambda: patches_zip(patches(), display, note))


def patches_zip(patches: PatchRecords, display: DisplaySettings, mask_note: str = "") -> bytes:
    """Each patch and its mask with their exact values, and `positions.csv` with a row for each.

    If the user has set a display window or bands, `previews` has the patches as they are shown.
    A download cannot show a message, so if a patch is refused, `incomplete.txt` says why.
    """
    stream, rows = io.BytesIO(), []
    with zipfile.ZipFile(stream, "w") as archive:
        if mask_note:
            archive.writestr("masks/README.txt", f"{mask_note}.\n")
        try:
            for number, (patch, record) in enumerate(patches, start=1):
                check_allocation(stream.tell(), "The download")
                rows.append({"patch": number, **record, **_add_patch(archive, number, patch, display)})
        except InputError as error:
            archive.writestr("incomplete.txt", f"Patches from {len(rows) + 1} on are left out. {error}\n")
        if rows:
            table = io.StringIO()
            writer = csv.DictWriter(table, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
            archive.writestr("positions.csv", table.getvalue())
    return stream.getvalue()


def _add_patch(
    archive: zipfile.ZipFile, number: int, patch: Sample, display: DisplaySettings
) -> dict[str, str]:
    """Writes a patch's files, and returns their names by kind."""
    names, tensors = {}, {"image": patch.image, "mask": patch.mask}
    if display != DisplaySettings():
        tensors["preview"] = torch.tensor(display.to_rgb(patch)).permute(2, 0, 1)
    for kind, tensor in tensors.items():
        if tensor is not None:
            is_png = tensor.dtype in (torch.uint8, torch.uint16) and (
                tensor.ndim == 2 or len(tensor) in (1, 3)
            )
            names[kind] = f"{kind}s/{number:04d}.{'png' if is_png else 'npy'}"
            archive.writestr(names[kind], encode_png(tensor) if is_png else encode_npy(tensor))
    return names
