"""Class labels: one-hot encoding, and masks from polygons, run lengths and colour codes."""
