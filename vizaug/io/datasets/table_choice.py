"""Chooses the tables that label a data set. Many that come with one hold something else."""

from vizaug.io.annotations import AnnotationFile
from vizaug.io.datasets.entries import Layout, Problem
from vizaug.io.pairing import stem_of


def choose_tables(layout: Layout, has_class_folders: bool) -> list[AnnotationFile]:
    """Returns the shared files without the tables that are not used, and adds a problem for each of those."""
    files = layout.shared_files
    if not (tables := [file for file in files if file.format == "table"]):
        return files
    known = {stem_of(entry.name) for entry in layout.entries}
    reasons = {}
    for table in tables:
        if not any(stem_of(picture.name) in known for picture in table.pictures):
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
        if has_class_folders and not best.has_objects:
            reason = (
                "The folders are the classes, so it is not used. To use it, open it by name, name it in the "
                "masks pattern, or upload it as labels."
            )
            reasons |= dict.fromkeys(usable, reason)
    layout.problems += [Problem(table.name, reason) for table, reason in reasons.items()]
    return [file for file in files if file not in reasons]


def _detail(table: AnnotationFile) -> tuple[bool, bool]:
    return table.has_outlines, table.has_objects
