"""Volumes: the data and a mode's controls, beside the slices."""

from vizaug.ui.regions import region, two_columns

controls, pictures = two_columns()
with controls:
    region("data")
    region("controls")
with pictures:
    region("panels")
