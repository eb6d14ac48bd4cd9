"""Patches: where they fall, by attention down a pyramid or by any crop sampler."""

from vizaug.ui.regions import region, two_columns

controls, pictures = two_columns()
with controls:
    region("data")
    region("controls")
with pictures:
    region("panels")
