"""The Playground: the data and the recipe at the left, and the pictures over their tabs."""

from vizaug.ui.regions import region, two_columns

controls, pictures = two_columns()
with controls:
    region("data")
    region("controls")
with pictures:
    region("panels")
    region("tabs")
