"""Resampling: the source and its two resizes, above the tabs that explain them."""

from vizaug.ui.regions import region, two_columns

controls, pictures = two_columns()
with controls:
    region("data")
    region("controls")
with pictures:
    region("results")
