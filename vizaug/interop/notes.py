"""How a converter says that it cannot convert a step, and the notes on differences that several share."""

NO_ANTIALIAS_NOTE = "It shrinks without antialiasing."
CUBIC_KERNEL_NOTE = "Its bicubic kernel and rounding differ a little."
NO_CUBIC_NOTE = "It interpolates linearly, having no cubic."
SINGLE_FILL_NOTE = "All channels take the first channel's fill."
BOX_GROWTH_NOTE = "A box grows with every rotation, since it is enclosed again after each."


class NoEquivalentError(Exception):
    """A transform with these arguments cannot be converted. The message tells the user why."""
