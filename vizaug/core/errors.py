"""The errors that bad input raises."""


class InputError(ValueError):
    """Bad input, as a `ValueError`. The message names the file or step, the cause, and the remedy.

    Example:
        >>> try:
        ...     va.one_hot(torch.zeros(2, 2), [])
        ... except va.InputError as error:
        ...     print(error)
        One-hot encoding needs at least one class.
    """


class StepError(InputError):
    """An `InputError` from a step that cannot run on this sample.

    Attributes:
        key: The step's key, or its path if it is nested.
        reason: The message without the key.

    Example:
        >>> try:
        ...     va.ColorJitter(0.2)(torch.zeros(3, 4, 4, dtype=torch.int16))  # its value range is unknown
        ... except va.StepError as error:
        ...     print(error.key)
        ColorJitter-1
    """

    def __init__(self, key: str, reason: str = "") -> None:
        # `reason` is optional since DataLoader rebuilds a worker's error from a single string.
        super().__init__(key, reason)
        self.key = key
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.key}: {self.reason}" if self.reason else self.key


def format_size(size: tuple[int, ...]) -> str:
    """A size as messages show it, such as "480 × 640"."""
    return " × ".join(str(side) for side in size)
