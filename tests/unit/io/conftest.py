import io
import zipfile

import pytest

from vizaug.io.source import MemoryFile


def as_bytes(content):
    return content.encode() if isinstance(content, str) else getattr(content, "data", content)


@pytest.fixture
def folder(tmp_path_factory):
    """Writes {path: text, bytes or MemoryFile} into a new folder."""

    def write(files):
        root = tmp_path_factory.mktemp("set")
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(as_bytes(content))
        return root

    return write


@pytest.fixture
def zipped():
    """Packs the same into an uploaded zip."""

    def pack(files, name="upload.zip", prefix="", method=zipfile.ZIP_DEFLATED):
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w", method) as archive:
            for path, content in files.items():
                archive.writestr(prefix + path, as_bytes(content))
        return MemoryFile(name, stream.getvalue())

    return pack


@pytest.fixture(params=["folder", "zip", "upload"])
def source(request, folder, zipped):
    """Gives the same files in each of the ways that a data set arrives."""
    return {
        "folder": folder,
        "zip": lambda files: zipped(files, prefix="my set/"),
        "upload": lambda files: [MemoryFile(name, as_bytes(content)) for name, content in files.items()],
    }[request.param]
