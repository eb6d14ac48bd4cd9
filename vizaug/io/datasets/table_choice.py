"""Chooses the tables that label a data set. Many that come with one hold something else."""

from vizaug.io.annotations import AnnotationFile
from vizaug.io.datasets.entries import Layout, Problem
from vizaug.io.datasets.path_hints import lie_in_class_folders
from vizaug.io.pairing import stem_of


def choose_tables(layout: Layout, files: list[AnnotationFile]) -> list[AnnotationFile]:
    """Returns `files` without the tables that are not used, and adds a problem for each of those."""
    if not (tables := [file for file in files if file.format == "table"]):
        return files
    stems = [stem_of(entry.name) for entry in layout.entries]
    known = set(stems)
    listed = {table: {stem_of(picture.name) for picture in table.pictures} & known for table in tables}
    reasons = {}
    for table in tables:
        if not listed[table]:
            example = f", such as {table.pictures[0].name}" if table.pictures else ""
            reasons[table] = f"None of the pictures that it labels is here{example}, so it is not used."
    if usable := [table for table in tables if table not in reasons]:
        best = max(usable, key=_detail)
        for table in usable:
            if _detail(table) < _detail(best):
                reasons[table] = (
                    f"A data set takes one kind of table, and {best.name} says more. To use this one, name "
                    "it in the masks pattern."
                )
        labelled = set().union(*(listed[table] for table in usable))
        rest = [entry.name for entry, stem in zip(layout.entries, stems, strict=True) if stem not in labelled]
        if not best.has_objects and 2 * len(rest) > len(stems) and lie_in_class_folders(rest):
            reason = "It labels few of the pictures, so the folders are used as classes instead."
            reasons = dict.fromkeys(usable, reason) | reasons
    layout.problems += [Problem(table.name, reason) for table, reason in reasons.items()]
    return [file for file in files if file not in reasons]


def _detail(table: AnnotationFile) -> tuple[bool, bool]:
    return table.has_outlines, table.has_objects
