"""The roles that a group of files can have in a sample."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from vizaug.core.text import format_list

Role = Literal[
    "image", "channel", "extra_image", "values", "flow",
    "mask", "instance_ids", "class_mask", "object_mask", "extra_mask", "unused",
]  # fmt: skip

# What the app calls each role.
ROLE_NAMES: dict[Role, str] = {
    "image": "The picture",
    "channel": "A band or modality",
    "extra_image": "A second picture",
    "values": "Depth or other values",
    "flow": "Optical flow",
    "mask": "The mask",
    "instance_ids": "A number for each object",
    "class_mask": "One class's mask",
    "object_mask": "One object's mask",
    "extra_mask": "A second mask",
    "unused": "Not used",
}
MASK_ROLES = ("mask", "instance_ids", "class_mask", "object_mask")
# The roles that become a `Sample.extras`, with their kind.
EXTRA_KINDS: dict[Role, Literal["image", "values", "flow", "ids"]] = {
    "extra_image": "image",
    "values": "values",
    "flow": "flow",
    "extra_mask": "ids",
}


@dataclass(frozen=True)
class GroupRole:
    """A row of `Dataset.roles`: files that play the same part, each in its own sample.

    Attributes:
        group: The files' folder or a pattern for their names, such as "depth" or "*_mask".
            It is the key in `Labels.roles`.
        role: What they are read as.
        count: How many files there are.
        reason: Why they have this role, as a sentence.
        is_settled: False if the files allow another reading, so that the user should check it.
    """

    group: str
    role: Role
    count: int
    reason: str
    is_settled: bool = True


@dataclass(frozen=True, eq=False)
class FileGroup:
    """A `GroupRole` with its files.

    Attributes:
        name: Its key in `Sample.extras`, or the name of its class or channel.
        files: Each file's sample, which is known by the file that was inferred to be its picture.
    """

    pattern: str
    name: str
    role: Role
    reason: str
    is_settled: bool
    files: dict[str, str] = field(repr=False)

    @property
    def row(self) -> GroupRole:
        return GroupRole(self.pattern, self.role, len(self.files), self.reason, self.is_settled)


def describe_doubts(groups: list[FileGroup]) -> list[str]:
    """A note for each reason for which roles are not settled."""
    patterns = defaultdict(list)
    for group in groups:
        if not group.is_settled:
            patterns[group.role, group.reason].append(group.pattern)
    return [
        f"Check the role of {format_list(names)} ({role}). {why}" for (role, why), names in patterns.items()
    ]
