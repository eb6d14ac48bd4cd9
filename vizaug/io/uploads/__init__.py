"""Files that arrive in several uploads, without folders: pictures as data sets, and labels that join them.

`store` has the rule. `label_files` sorts what arrives, `matching` says which picture a label file is for,
`joining` checks it against that picture, and `upload` holds each picture's labels.
"""

from vizaug.io.uploads.label_files import LabelFile, is_labels_file
from vizaug.io.uploads.store import UploadStore
from vizaug.io.uploads.upload import Upload, load_with_fallback, stored_bytes

__all__ = ["LabelFile", "Upload", "UploadStore", "is_labels_file", "load_with_fallback", "stored_bytes"]
