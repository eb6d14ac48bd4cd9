"""`vizaug.resize` is in `functions`. `metrics`, `patterns` and `ranking` serve the app's Resampling page."""
