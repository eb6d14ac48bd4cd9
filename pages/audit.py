"""Audit: the pipeline and the data on the left, and the report on the right."""

from vizaug.ui.regions import region, two_columns

controls, pictures = two_columns()
with controls:
    region("data")
    region("controls")
with pictures:
    region("results")
