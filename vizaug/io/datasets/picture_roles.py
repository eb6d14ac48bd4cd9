"""Gives roles to the files that are not named as masks: the picture, its bands, depth, a second picture.

Equal names prove little, since cat/1.jpg and dog/1.jpg are two samples. So files form one sample only if they
hold different kinds of data, share a mask, or have names that the field uses for such pairs. Folders that
may be classes must also show the same scenes.
"""

import re
from collections.abc import Collection, Mapping

from vizaug.core.errors import format_size
from vizaug.io.datasets.content import Content, read_content, show_same_scenes
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.name_groups import NameGroups, find_name_groups, find_numbered_channels
from vizaug.io.datasets.path_hints import folder_of, is_image_folder, is_visualisation
from vizaug.io.datasets.roles import FileGroup, Role
from vizaug.io.pairing import (
    folder_words,
    is_role_word,
    location_words,
    pair_names,
    split_extension,
    stem_of,
    stem_words,
)


def _any_word(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{words})(?![a-z])")


_VALUES = re.compile(r"depth|dispar|height|elevation|distance|density|normals|(?<![a-z])(n?d[est]m|disp)\b")
_FLOW = re.compile(r"flow(?!er)")
_BAND = re.compile(
    r"(b|band|c|ch|channel|w)[-_ ]?\d+a?|red|green|blue|yellow|nir|swir\d?|vv|vh|hh|hv|dapi|gfp|"
    r"t[12]\w{0,3}|flair|adc|dwi|pd|ct|pet|suv"
)
_MAIN = _any_word(r"images?|imgs?|rgb|rgbleft|colou?r|inputs?|raw|leftimg")
_FIRST = _any_word(r"a|before|pre|t0|t1|time_?1|im_?1|left|noisy|low|lq|lr|blur\w*|haz[ey]|rainy?|moving|src")
_SECOND = _any_word(
    r"b|after|post|t1|t2|time_?2|im_?2|right|clean|high|hq|hr|sharp|clear|norain|fixed|ref|reference|output"
)
# Words that no class is named by.
_NO_CLASS = re.compile(
    r"(?<![a-z])(images?|imgs?|rgb|inputs?|leftimg|gt|roi|depth|disp|disparity)(?![a-z])|^(rgb|gt)|mask|label"
)
_NUMBER = re.compile(r"\d+")

UNNAMED_MASKS = "They hold a few values in even areas."

# A role, why, and whether the files settle it.
Verdict = tuple[Role, str, bool]


def group_pictures(
    tree: FileTree, names: list[str], masks: list[str], stored: Mapping[str, Role], has_annotations: bool
) -> tuple[list[FileGroup], dict[str, str]]:
    """Returns the groups, and for each sample of several files, its path without the group's name.

    `stored` has the roles of a labels file, which show that its groups belong together.
    """
    separate = None
    for found in find_name_groups(names):
        judge = _GroupJudge(tree, found, masks, stored)
        if not judge.may_be_groups():
            continue
        if verdicts := judge.as_one_sample(has_annotations):
            return _build_groups(found, verdicts, names)
        verdicts = {} if masks or has_annotations else judge.as_separate_samples()
        if judge.is_stored and (verdicts := verdicts or judge.as_one_sample(has_annotations, is_known=True)):
            return _build_groups(found, verdicts, names)
        if verdicts and separate is None:
            separate = _build_groups(found, verdicts, names)
    return separate or (plain_pictures(names), {})


def group_nnunet_channels(
    names: list[str], masks: list[str]
) -> tuple[list[FileGroup], dict[str, str]] | None:
    """None unless the files are laid out for nnU-Net."""
    if not any("imagesTr" in folder.split("/") for folder in set(map(folder_of, names))):
        return None
    # In the Medical Segmentation Decathlon, masks are named like their volumes, and _0001 is a case.
    if not set(map(stem_of, names)).isdisjoint(map(stem_of, masks)):
        return None
    found = find_numbered_channels(names)
    verdict: Verdict = "channel", "nnU-Net numbers each case's channels in this way.", True
    return _build_groups(found, dict.fromkeys(found.files, verdict), names) if found else None


def plain_pictures(names: list[str]) -> list[FileGroup]:
    if not names:
        return []
    folders = [part for part in folder_of(names[0]).split("/") if part and is_image_folder(part)]
    files = dict(zip(names, names, strict=True))
    return [FileGroup(folders[-1] if folders else "*", "image", "image", "Each is a sample.", True, files)]


def suggest_pairs(folders: Collection[str]) -> bool:
    """Whether folders are named as a pair's are, such as LR and HR, or as depth or flow beside pictures."""
    names = [folder.casefold() for folder in folders]
    is_pair = any(map(_FIRST.search, names)) and any(map(_SECOND.search, names))
    return len(names) == 2 and (
        is_pair or sum(bool(_VALUES.search(n) or _FLOW.search(n)) for n in names) == 1
    )


def role_beside(name: str, content: Content, picture: Content) -> Verdict:
    """The role of files that are no masks and no bands, and that pair with pictures."""
    name = name.casefold()
    if content.size != picture.size:
        sizes = f"{format_size(content.size)}, but their pictures are {format_size(picture.size)}"
        return "unused", f"They are {sizes}. Resize them to use them together.", False
    is_flow = content.channels == len(content.size) and content.dtype.startswith("float")
    if _FLOW.search(name) and not is_flow:
        return "unused", "They are named as flow, but flow is read as two float channels, x and y.", False
    if is_flow and (_FLOW.search(name) or content.channels != picture.channels):
        return "flow", "They have a float channel for each axis.", bool(_FLOW.search(name))
    if _VALUES.search(name):
        return "values", "They are named as measurements.", True
    if (content.channels, content.dtype) == (picture.channels, picture.dtype) or content.channels >= 3:
        return "extra_image", "They are pictures with the names and size of the first.", True
    if _BAND.fullmatch(name):
        return "extra_image", "They are a further band, beside a picture that has several.", True
    reason = "They hold continuous values of another type than the picture's."
    return "values", reason, content.is_deep_grey


class _GroupJudge:
    def __init__(
        self, tree: FileTree, found: NameGroups, masks: list[str], stored: Mapping[str, Role]
    ) -> None:
        self.tree, self.found, self.masks = tree, found, masks
        self.folded = {name: name.casefold() for name in found.files}
        self.is_stored = any(found.pattern.format(name) in stored for name in found.files if name)
        self.contents: dict[str, Content] = {}
        self.is_doubtful = False  # names or content suggest one sample, but the scenes differ
        mask_words = {
            word
            for mask in masks[:: len(masks) // 200 + 1]
            for word in location_words(mask) + stem_words(mask)
        }
        words = [{word for word in folder_words(name) if not is_role_word(word)} for name in found.files]
        self.named_by_masks = sum(bool(own) and own <= mask_words for own in words)

    def may_be_groups(self) -> bool:
        """Rules out by name what it can, and reads a few files of each group otherwise."""
        names = list(self.folded.values())
        is_series = len({_NUMBER.sub("", name) for name in names}) == 1  # case_1, case_2
        is_hinted = self._are_bands(names) or self._is_pair(names) or all(map(_MAIN.search, names))
        if not self.is_stored and ((is_series and not is_hinted) or self.named_by_masks > 1):
            return False
        largest = max(self.found.files.values(), key=len)
        # Any few files in one folder differ in their names only, so these must say what they are.
        is_single_case = len(largest) == 1 and all(
            stem_of(*own.values()) in names for own in self.found.files.values()
        )
        is_named = is_hinted or any(_VALUES.search(name) or _FLOW.search(name) for name in names)
        if is_single_case and not (is_named or self.is_stored):
            return False
        for name, files in self.found.files.items():
            shared = [file for case, file in sorted(files.items()) if case in largest] or list(files.values())
            if content := read_content(self.tree, shared):
                self.contents[name] = content
        return bool(self.contents)

    def as_one_sample(self, has_annotations: bool, is_known: bool = False) -> dict[str, Verdict]:
        """Each group's role, the picture's first. Empty if nothing shows that they form one sample."""
        masks = [name for name in self.contents if self._is_mask(name)]
        pictures = sorted((name for name in self.contents if name not in masks), key=self._rank)
        if not pictures:
            pictures, masks = sorted(masks, key=self._rank)[:1], sorted(masks, key=self._rank)[1:]
            if not is_known:
                return {}
        first, *others = pictures
        main = self.contents[first]
        names = [self.folded[name] for name in pictures]
        alike = [name for name in others if self._is_like(name, first)]
        has_main = bool(_MAIN.search(names[0])) and self.found.pattern != "*.{}"
        # Among many class folders, some may hold drawings that look like masks.
        has_masks = any(self._has_size_of(name, first) for name in masks) and (
            has_main or (len(alike) < 2 and len(masks) < 3)
        )
        has_pairing_evidence = is_known or has_masks or self._shares_masks()
        is_pair = (self._is_pair(names) and not has_annotations) or (has_main and 0 < len(others) < 3)
        is_pair = is_pair and all(self._may_be_partner(name, first) for name in others)
        differs = any(self._is_other_data(name, first, has_main) for name in others)
        if not (has_pairing_evidence or is_pair or differs or self._are_bands(names)):
            return {}
        # Names and content agree if float files are called flow, say, or masks lie beside A/ and B/.
        has_measurements = any(
            self.contents[name].dtype != main.dtype
            and (has_main or _VALUES.search(name.lower()) or _FLOW.search(name.lower()))
            for name in others
        )
        if (
            not (is_known or has_measurements or (has_masks and self._is_pair(names)))
            and self._may_be_classes()
            and not self._match_scenes(first, [*others, *masks])
        ):
            self.is_doubtful = True
            return {}
        verdicts: dict[str, Verdict] = {first: ("image", "The other files pair with these by name.", True)}
        if bands := self._find_bands(pictures):
            reason = "They have one channel each, on the same grid."
            is_settled = self._are_bands([self.folded[name] for name in bands]) or len(main.size) == 3
            verdicts = dict.fromkeys(bands, ("channel", reason, is_settled))
            first = bands[0]
        for name in self.found.files:
            if name not in verdicts:
                verdicts[name] = self._judge(name, first, has_pairing_evidence)
        return verdicts

    def as_separate_samples(self) -> dict[str, Verdict]:
        """Lists a few groups with the same names and size as pictures, so that the user can join them."""
        reason = "Other files have the same names, but nothing shows that they form one sample."
        if self.is_doubtful:
            return dict.fromkeys(self.found.files, ("image", reason, False))
        first, *others = self.found.files
        cases = self.found.files[first].keys()
        if len(others) > 2 or len(cases) < 2 or len(self.contents) <= len(others):
            return {}
        if not all(self.found.files[name].keys() == cases and self._is_like(name, first) for name in others):
            return {}
        return dict.fromkeys(self.found.files, ("image", reason, False))

    def _may_be_classes(self) -> bool:
        is_named = any(map(_NO_CLASS.search, self.folded.values()))
        return self.found.pattern == "{}" and not is_named and not self._shares_masks()

    def _match_scenes(self, first: str, others: list[str]) -> bool:
        """Whether most of the first few groups show what the pictures do. Far bands may look unlike them."""
        pictures, votes = self.found.files[first], []
        for name in others[:3]:
            pairs = [
                (pictures[case], file) for case, file in self.found.files[name].items() if case in pictures
            ]
            votes.append(show_same_scenes(self.tree, pairs))
        return 2 * sum(votes) > len(votes)

    def _judge(self, name: str, first: str, has_pairing_evidence: bool) -> Verdict:
        if (content := self.contents.get(name)) is None:
            return "unused", "They cannot be read.", False
        if is_visualisation(self.folded[name]):
            return "unused", "They are named as a visualisation.", True
        if self._is_mask(name) and self._has_size_of(name, first):
            return "mask", UNNAMED_MASKS, content.channels == 1
        role, reason, is_settled = role_beside(name, content, self.contents[first])
        if role == "extra_image" and not has_pairing_evidence:
            return role, "Only their names suggest that they are second pictures, and not samples.", False
        return role, reason, is_settled

    def _find_bands(self, pictures: list[str]) -> list[str]:
        """The groups that are the channels of one picture. Bands of a coarser grid are left out."""
        if self.contents[pictures[0]].channels > 1:
            return []
        grey = [name for name in self.found.files if name in pictures and self.contents[name].channels == 1]
        grey = [name for name in grey if not _VALUES.search(self.folded[name])]
        size = max((self.contents[name].size for name in grey), default=())
        most = max(len(files) for files in self.found.files.values())
        bands = [n for n in grey if self.contents[n].size == size and 2 * len(self.found.files[n]) > most]
        names = [self.folded[name] for name in bands]
        is_stack = self._are_bands(names) or len(bands) > 2 or (len(size) == 3 and not self._is_pair(names))
        return bands if len(bands) > 1 and is_stack else []

    def _rank(self, name: str) -> tuple[bool, ...]:
        """A sort key, the likeliest to be the picture first."""
        folded, content = self.folded[name], self.contents[name]
        return (
            bool(_VALUES.search(folded) or _FLOW.search(folded) or is_visualisation(folded)),
            not (_MAIN.search(folded) or not name),
            not _FIRST.search(folded),
            content.channels < 3,
            content.dtype != "uint8",
            bool(_SECOND.search(folded)),
        )

    def _is_mask(self, name: str) -> bool:
        folded, content = self.folded[name], self.contents[name]
        return content.is_mask and not (
            _VALUES.search(folded) or _FLOW.search(folded) or _BAND.fullmatch(folded)
        )

    def _has_size_of(self, name: str, other: str) -> bool:
        return self.contents[name].size == self.contents[other].size

    def _is_like(self, name: str, other: str) -> bool:
        one, two = self.contents[name], self.contents[other]
        return (one.channels, one.size, one.dtype) == (two.channels, two.size, two.dtype)

    def _may_be_partner(self, name: str, first: str) -> bool:
        """Whether nearly all names pair up, and the size is the same or, for super-resolution, scaled."""
        cases, others = self.found.files[first].keys(), self.found.files[name].keys()
        sizes = self.contents[name].size, self.contents[first].size
        factors = {max(sides) / min(sides) for sides in zip(*sizes, strict=False)}
        is_scaled = self._is_pair([self.folded[name], self.folded[first]]) and factors in ({2}, {3}, {4}, {8})
        return len(cases & others) >= 0.9 * len(cases | others) and (sizes[0] == sizes[1] or is_scaled)

    def _is_other_data(self, name: str, first: str, has_main: bool) -> bool:
        """Whether it is depth or flow, say. A grey photo is not, nor is a class named "high_flow"."""
        one, two = self.contents[name], self.contents[first]
        if _VALUES.search(self.folded[name]) or _FLOW.search(self.folded[name]):
            return has_main or (one.channels, one.dtype) != (two.channels, two.dtype)
        is_grey_twin = self.found.pattern == "*.{}" and one.channels < two.channels  # 1.png beside 1.jpg
        return one.size == two.size and one.channels < 3 and (one.dtype != two.dtype or is_grey_twin)

    def _are_bands(self, names: list[str]) -> bool:
        are_grey = all(
            self.contents[name].channels == 1 for name in self.contents if self.folded[name] in names
        )
        return are_grey and len(names) > 1 and 2 * sum(bool(_BAND.fullmatch(n)) for n in names) > len(names)

    def _is_pair(self, names: list[str]) -> bool:
        """Outside folders, left and right are more often two eyes, and a and b any two pictures."""
        if len(names) != 2 or (self.found.pattern != "{}" and {"left", "a"} & set(names)):
            return False
        return any(_FIRST.search(one) and _SECOND.search(two) for one, two in (names, names[::-1]))

    def _shares_masks(self) -> bool:
        """Whether there is one mask for the files of a case, and not one for each."""
        if not self.masks or self.named_by_masks:
            return False
        cases = sorted({f"{case}.png" for files in self.found.files.values() for case in files})
        return 2 * len(pair_names(cases, self.masks)) >= min(len(cases), len(self.masks))


def _build_groups(
    found: NameGroups, verdicts: dict[str, Verdict], names: list[str]
) -> tuple[list[FileGroup], dict[str, str]]:
    """A sample is known by its file in the first group that has one."""
    samples: dict[str, str] = {}
    groups = []
    for name, (role, reason, is_settled) in verdicts.items():
        files = {file: samples.setdefault(case, file) for case, file in found.files[name].items()}
        pattern = found.pattern.format(name) if name else "*"
        groups.append(FileGroup(pattern, name or "image", role, reason, is_settled, files))
    rest = [name for name in names if not any(name in group.files for group in groups)]
    return [*groups, *plain_pictures(rest)], {
        file: case + split_extension(file)[1] for case, file in samples.items()
    }
