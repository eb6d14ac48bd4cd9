"""Puts each sample's files together from the groups, according to their roles."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from vizaug.core.errors import InputError
from vizaug.io.datasets.entries import Part, Problem, SampleFiles
from vizaug.io.datasets.name_groups import natural_key
from vizaug.io.datasets.roles import EXTRA_KINDS, FileGroup, Role

_UNUSED = "It is not used, like the other files of {}. {}"


def assemble_samples(
    groups: list[FileGroup], cases: Mapping[str, str]
) -> tuple[list[SampleFiles], list[Problem]]:
    """Returns the samples by name, and a problem for each file that is in none."""
    problems = [
        Problem(file, _UNUSED.format(group.pattern, group.reason))
        for group in groups
        if group.role == "unused"
        for file in group.files
    ]
    pictures, bands = _files_by_sample(groups, "image"), _files_by_sample(groups, "channel")
    band_groups = [group for group in groups if group.role == "channel"]
    # A picture that is stacked with bands in other samples must have them too.
    stacked = [g for g in groups if g.role == "image" and not bands.keys().isdisjoint(g.files.values())]
    needed = [(group, set(group.files.values())) for group in (*stacked, *band_groups)]
    entries: dict[str, list[SampleFiles]] = {}
    for sample in {**pictures, **bands}:
        if not needed or not any(sample in samples for _, samples in needed):
            entries[sample] = [SampleFiles((file,)) for file in pictures[sample]]
            continue
        files = (*pictures.get(sample, ()), *bands.get(sample, ()))
        if missing := [group.name for group, samples in needed if sample not in samples]:
            reason = f"Its case lacks the channel {missing[0]}, so it is left out. Add that file."
            problems += [Problem(file, reason) for file in files]
        else:
            entries[sample] = [SampleFiles(files, case=cases.get(sample, ""))]
    numbers = class_numbers(groups)
    for group in sorted(groups, key=lambda group: group.role != "mask"):
        if group.role not in ("image", "channel", "unused"):
            problems += _add_group(group, entries, numbers)
    return sorted((e for same in entries.values() for e in same), key=lambda entry: entry.name), problems


def merge_groups(groups: list[FileGroup]) -> list[FileGroup]:
    """Makes the patterns unique: groups of one pattern and role are joined, and others are numbered."""
    merged: dict[str, FileGroup] = {}
    for group in groups:
        pattern, count = group.pattern, 1
        while pattern in merged and not _can_merge(merged[pattern], group):
            count += 1
            pattern = f"{group.pattern} ({count})"
        earlier = merged.get(pattern)
        merged[pattern] = (
            replace(earlier, files=earlier.files | group.files)
            if earlier
            else replace(group, pattern=pattern)
        )
    return list(merged.values())


def _can_merge(one: FileGroup, other: FileGroup) -> bool:
    return one.role == other.role and set(one.files.values()).isdisjoint(other.files.values())


def class_numbers(groups: list[FileGroup]) -> dict[str, int]:
    """The value that each class's masks are painted with: from 1, by name."""
    names = sorted({group.name for group in groups if group.role == "class_mask"}, key=natural_key)
    return {name: number for number, name in enumerate(names, 1)}


def correct_roles(groups: list[FileGroup], roles: Mapping[str, Role]) -> list[FileGroup]:
    """Sets the user's roles. A group that becomes the mask takes the place of the inferred one."""
    chosen = [group for group in groups if roles.get(group.pattern) == "mask"]
    masked = {sample for group in chosen for sample in group.files.values()}
    corrected = []
    for group in groups:
        if (role := roles.get(group.pattern)) is not None:
            reason = group.reason if role == group.role and group.is_settled else "It is set in the labels."
            corrected.append(replace(group, role=role, reason=reason, is_settled=True))
        elif group.role in ("mask", "class_mask") and not masked.isdisjoint(group.files.values()):
            corrected.append(replace(group, role="unused", reason=f"The mask is {chosen[0].pattern}."))
        else:
            corrected.append(group)
    return corrected


def _files_by_sample(groups: list[FileGroup], role: Role) -> dict[str, list[str]]:
    files = defaultdict(list)
    for group in groups:
        for file, sample in group.files.items() if group.role == role else ():
            files[sample].append(file)
    return dict(files)


def _add_group(
    group: FileGroup, entries: dict[str, list[SampleFiles]], numbers: Mapping[str, int]
) -> list[Problem]:
    problems, role = [], group.role
    for file, sample in group.files.items():
        if sample not in entries:
            problems.append(Problem(file, "Its sample has no picture, or is left out. Add what it lacks."))
        for entry in entries.get(sample, ()):
            if role == "mask" and entry.mask is None:
                entry.mask = file
            elif role in EXTRA_KINDS:
                if any(part.name == group.name for part in entry.extras):
                    raise InputError(
                        f"{entry.name} has several files of {group.pattern}. Choose another role."
                    )
                entry.extras += (Part(file, role, group.name),)
            else:
                _add_mask_part(entry, Part(file, role, group.name, numbers.get(group.name, 0)))
    if role in EXTRA_KINDS:
        having = set(group.files.values())
        reason = f"It has no file in {group.pattern}, unlike other samples."
        lacking = [entry for sample, same in entries.items() if sample not in having for entry in same]
        problems += [Problem(entry.name, reason) for entry in lacking]
    return problems


def _add_mask_part(entry: SampleFiles, part: Part) -> None:
    parts = entry.mask_parts or ((Part(entry.mask, "mask"),) if entry.mask else ())
    if parts and parts[0].role == "mask" and part.role in ("mask", "class_mask"):
        raise InputError(
            f"{entry.name} cannot take its classes from both {parts[0].file} and {part.file}. Give one of "
            "them another role."
        )
    entry.mask, entry.mask_parts = entry.mask or part.file, (*parts, part)
