"""Masks: from the file as stored to ids, one-hot planes and back."""

from vizaug.ui.regions import region, two_columns

controls, pictures = two_columns()
with controls:
    region("data")
    region("controls")
with pictures:
    region("panels")
    region("tabs")
