"""Finds each image's annotations: a file of its own, or its entry in a file that many images share."""

from collections import defaultdict

from vizaug.io.annotations import SHARED_FORMATS, AnnotationFile, ImageAnnotations
from vizaug.io.annotations.model import FORMAT_NAMES, upload_stem
from vizaug.io.datasets.entries import Layout, Problem, SampleFiles
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.path_hints import folder_of, split_in_name, split_of
from vizaug.io.datasets.shared_files import MAX_SHARED_FILES, group_by_extension, sniff_format
from vizaug.io.pairing import common_prefix_length, pair_names, stem_of


def pair_annotations(tree: FileTree, layout: Layout, texts: list[str]) -> None:
    """Pairs annotations of one format. Beside masks, only Pascal VOC is used without a labels file."""
    shared, layout.shared_files = layout.shared_files, []
    # Each format that was found, with one of its files.
    examples: dict[str, str] = {file.format: file.name for file in reversed(shared)}
    own_files = {}
    for extension, names in group_by_extension(texts).items():
        # Pairing 100,000 images takes seconds, so do not start it for a few unrelated files.
        is_few = extension != "txt" and len(names) <= MAX_SHARED_FILES
        may_pair = not is_few or any(sniff_format(tree, [name]) for name in names)
        pairs = pair_names([entry.name for entry in layout.entries], names) if may_pair else {}
        if len(layout.entries) == len(names) == 1:
            pairs = {0: 0}
        paired = sorted(names[index] for index in pairs.values())
        format_ = sniff_format(tree, paired)
        if format_ and format_ not in SHARED_FORMATS:
            examples[format_], own_files[format_] = paired[0], (names, pairs)
    has_masks = any(entry.mask for entry in layout.entries)
    for kind in filter(examples.__contains__, FORMAT_NAMES):
        is_linked = kind == "voc" or (kind in SHARED_FORMATS and "labels" in layout.class_files)
        if layout.annotation_format or (has_masks and not is_linked):
            layout.notes.append(
                f"Annotations such as {examples[kind]} are not used. To use them, name them in the masks "
                "pattern."
            )
            continue
        layout.annotation_format = kind  # type: ignore[assignment]
        if kind in own_files:
            _add_own_files(layout, *own_files[kind])
        else:
            _add_shared_files(layout, [file for file in shared if file.format == kind])


def _add_own_files(layout: Layout, names: list[str], pairs: dict[int, int]) -> None:
    for entry_index, index in pairs.items():
        layout.entries[entry_index].annotation = names[index]
    paired = {names[index] for index in pairs.values()}
    folders = set(map(folder_of, paired))
    reason = "No picture has a matching name, or several files fit it. Add the picture, or rename it."
    unpaired = [name for name in names if name not in paired and folder_of(name) in folders]
    layout.problems += [Problem(name, reason) for name in unpaired]


def _add_shared_files(layout: Layout, files: list[AnnotationFile]) -> None:
    by_stem = defaultdict(list)
    for entry in layout.entries:
        by_stem[stem_of(entry.name)].append(entry)
    # Stems repeat across folders (every video has a frame 0001), so index those by folder too.
    by_folder = defaultdict(list)
    for stem, entries in by_stem.items():
        for entry in entries if len(entries) > 1 else ():
            by_folder[_last_folder(entry.name), stem].append(entry)
    by_upload_stem = defaultdict(list)
    if any(picture.upload_name for file in files for picture in file.pictures):
        for entry in layout.entries:
            by_upload_stem[upload_stem(entry.name)].append(entry)
    for file in files:
        name = file.name
        layout.shared_files.append(file)
        layout.notes += [f"{name}: {note.removeprefix(f'{name}: ')}" for note in file.notes]
        split, repeated = split_in_name(name) or split_of(folder_of(name)), 0
        for picture in file.pictures:
            matches = by_stem.get(stem := stem_of(picture.name), [])
            if not matches and picture.upload_name:
                matches = by_upload_stem.get(upload_stem(picture.upload_name), [])
            if len(matches) > 1:
                if "/" in picture.name:
                    matches = by_folder.get((_last_folder(picture.name), stem), matches)
                scores = [_match_score(entry, picture, split) for entry in matches]
                best = max(scores)
                matches = [entry for entry, score in zip(matches, scores, strict=True) if score == best]
            if len(matches) != 1:
                candidates = " or ".join(entry.name for entry in matches[:2])
                where = f"could be {candidates}" if matches else "is not among the files"
                layout.problems.append(Problem(picture.name, f"{name} lists this picture, which {where}."))
                continue
            entry = matches[0]
            if isinstance(entry.annotation, ImageAnnotations):
                repeated += 1
                if _match_score(entry, picture, split) <= _match_score(entry, entry.annotation, entry.split):
                    continue
            entry.annotation, entry.split = picture, picture.split or split
        if repeated:
            layout.notes.append(
                f"{name}: {repeated:,} of its pictures were listed before, and each takes its labels from "
                "one listing only. To choose a file, name it in the masks pattern."
            )


def _last_folder(path: str) -> str:
    return folder_of(path).rpartition("/")[2].casefold()


def _match_score(entry: SampleFiles, picture: ImageAnnotations, split: str) -> tuple[int, ...]:
    """Scores a match: by the folders that the entry names, then by split, location and exact file name."""
    path, listed_path = entry.name.split("/"), picture.name.split("/")
    return (
        common_prefix_length([path[-2::-1], listed_path[-2::-1]]),
        split_of(folder_of(entry.name)) == split,
        common_prefix_length([path[:-1], picture.source.split("/")[:-1]]),
        path[-1] == listed_path[-1],
    )
