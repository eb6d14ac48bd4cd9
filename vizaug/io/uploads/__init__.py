"""Handles files uploaded in several batches and without folders: images, and labels for them.

`store` routes new files, `label_files` classifies them, `matching` finds each label file's image, `attach`
checks the pair, and `upload` holds an upload's images and labels.
"""

from vizaug.io.uploads.label_files import LabelFile, is_labels_file
from vizaug.io.uploads.store import UploadStore
from vizaug.io.uploads.upload import Upload, load_with_fallback, stored_bytes

__all__ = ["LabelFile", "Upload", "UploadStore", "is_labels_file", "load_with_fallback", "stored_bytes"]
