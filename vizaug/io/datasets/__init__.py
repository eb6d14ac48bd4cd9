"""Opens a folder, a zip or uploaded files as a lazy sequence of samples.

`file_tree` lists the files, `layout` pairs them by name, `label_inference` reads an evenly spaced subset to
infer the `Labels`, and `Dataset` reads one sample at a time.
"""

from vizaug.io.datasets.dataset import Dataset
from vizaug.io.datasets.labels import Labels
from vizaug.io.datasets.labels_file import LABELS_FILE_NAME, read_labels
from vizaug.io.datasets.opening import open_dataset

__all__ = ["LABELS_FILE_NAME", "Dataset", "Labels", "open_dataset", "read_labels"]
