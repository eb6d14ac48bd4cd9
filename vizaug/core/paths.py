"""Where the files that ship beside the code are."""

from pathlib import Path

_PACKAGE_DIR = Path(__file__).resolve().parent.parent

# The folder with app.py, pages, .streamlit and sample_data: in the package in a wheel, else around it.
APP_DIR = _PACKAGE_DIR / "_app" if (_PACKAGE_DIR / "_app").is_dir() else _PACKAGE_DIR.parent
