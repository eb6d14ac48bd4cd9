"""How much vizaug agrees to read or allocate. An environment variable raises each limit."""

import math
import os
from dataclasses import dataclass

from vizaug.core.errors import InputError, format_size


@dataclass(frozen=True)
class Limit:
    """A maximum that an environment variable can override. A `default` of 0 means that there is none.

    `default` and the variable are in `unit`s, such as MB. `scale` is the number of bytes or pixels in one.
    """

    variable: str
    default: float
    unit: str
    scale: int

    @property
    def is_set(self) -> bool:
        return self.value > 0

    @property
    def value(self) -> int:
        """The maximum in single bytes, pixels, entries or milliseconds."""
        setting = os.environ.get(self.variable)
        if not setting:
            return int(self.default * self.scale)
        try:
            amount = float(setting) * self.scale
        except ValueError:
            amount = math.nan
        if not 0 < amount < math.inf:
            raise InputError(f"{self.variable} must be a positive number of {self.unit}, not {setting!r}.")
        return max(int(amount), 1)

    def check(self, amount: int, what: str) -> None:
        ceiling = self.value
        if amount > ceiling:
            raise InputError(
                f"{what} is too large: {self._format(amount)}, and the limit is {self._format(ceiling)}. "
                f"Make it smaller, or raise the limit with the environment variable {self.variable}."
            )

    def _format(self, amount: int) -> str:
        # A damaged header can claim more than a float holds.
        return f"{min(amount, 10**300) / self.scale:,.7g} {self.unit}"


UPLOAD_BYTES = Limit("VIZAUG_MAX_UPLOAD_MB", 1000, "MB", 10**6)
PICTURE_PIXELS = Limit("VIZAUG_MAX_MEGAPIXELS", 250, "megapixels", 10**6)
ARRAY_BYTES = Limit("VIZAUG_MAX_ARRAY_GIB", 2, "GiB", 2**30)
ZIP_ENTRIES = Limit("VIZAUG_MAX_ZIP_ENTRIES", 500_000, "entries", 1)
# For each visitor of the app.
KEPT_UPLOAD_BYTES = Limit("VIZAUG_MAX_KEPT_UPLOADS_MB", 4000, "MB", 10**6)
CACHE_BYTES = Limit("VIZAUG_CACHE_MB", 256, "MB", 10**6)
DOWNSCALE_PIXELS = Limit("VIZAUG_SHRINK_TO_MEGAPIXELS", 0, "megapixels", 10**6)
RUN_MILLISECONDS = Limit("VIZAUG_MAX_RUN_SECONDS", 0, "seconds", 1000)

CLASSROOM_LIMITS = {
    UPLOAD_BYTES: 50,
    PICTURE_PIXELS: 35,
    ARRAY_BYTES: 0.1,
    ZIP_ENTRIES: 5000,
    KEPT_UPLOAD_BYTES: 100,
    CACHE_BYTES: 24,
    DOWNSCALE_PIXELS: 1,
    RUN_MILLISECONDS: 2,
}


def use_classroom_limits() -> None:
    """Makes the limits small, except those that the environment sets."""
    for limit, amount in CLASSROOM_LIMITS.items():
        os.environ[limit.variable] = os.environ.get(limit.variable) or str(amount)


def check_allocation(nbytes: int, what: str) -> None:
    """Raises before too large an array is made. `what` starts the message: "The padded image"."""
    ARRAY_BYTES.check(nbytes, what)


def check_picture_size(height: int, width: int, bytes_per_pixel: int) -> None:
    """Raises if the size that an image's header declares is empty or too large."""
    what = f"A picture of {format_size((height, width))} pixels"
    if height <= 0 or width <= 0:
        raise InputError(f"{what} is empty. Export it again.")
    PICTURE_PIXELS.check(height * width, what)
    check_allocation(height * width * bytes_per_pixel, what)
