"""Tells whose files are whose in a folder of people, by their names and, in doubt, their faces.

"Sales/Ann" and "Ann/Holiday" are laid out alike. A folder whose parts show different people is a
group, and any other is one person.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from canthus.gallery.enrol.file_names import name_key, names_in, names_nobody, without_remark
from canthus.gallery.enrol.intake import SUFFIXES
from canthus.gallery.media.folders import belongings, entries, usable_files
from canthus.models.errors import InputError

type AreDifferent = Callable[[Sequence[Sequence[Path]]], bool]
"""Whether several lots of files show different people."""
type _Named = tuple[str, str, Path]
"""A person's name, the same with the file's number, and the file."""
MOST_DEPTH = 8
"""Of groups within groups. It also ends a link that leads back up."""
OWN_LOTS = 2
"""How many of a folder's unnamed files have a say in whether it is one person's."""
_BY_NAME = "enrol them with `canthus enroll NAME FILE...`"


@dataclass
class Layout:
    people: dict[str, list[Path]] = field(default_factory=dict)
    """Each one's files and folders, by name."""
    strays: list[Path] = field(default_factory=list)
    """Files that lie beside people's folders, and are named for nobody."""
    refused: list[InputError] = field(default_factory=list)


def read_layout(folder: Path, are_different: AreDifferent, enrolled: Iterable[str] = ()) -> Layout:
    """A file's name takes the spelling of a person's folder, else of someone `enrolled`."""
    reader = _Reader(are_different)
    reader.read_group(folder, 0)
    layout = reader.layout
    known = {name_key(name): name for name in [*enrolled, *layout.people]}
    for name, files in reader.people_of_files(known).items():
        layout.people.setdefault(name, []).extend(files)
    if not (layout.people or layout.refused):
        fix = "name each file or folder for the person it shows"
        raise InputError(folder, "there is no photo, scan, video or person's folder in it", fix)
    return layout


class _Reader:
    def __init__(self, are_different: AreDifferent) -> None:
        self.layout, self._are_different = Layout(), are_different
        self._named: dict[str, list[_Named]] = defaultdict(list)
        """By the key of their name."""

    def read_group(self, folder: Path, depth: int) -> bool:
        """Whether it has anyone new in it."""
        if depth > MOST_DEPTH:
            raise InputError(folder, "the folders go too deep", "remove the link that loops")
        kinds: dict[Path, bool | None] = {}
        before, has_groups = len(self.layout.people) + len(self._named), False
        for subfolder in _subfolders(folder):
            try:
                kinds[subfolder] = self._is_group(subfolder)
                if kinds[subfolder]:
                    has_groups |= self.read_group(subfolder, depth + 1)
            except InputError as error:
                self.layout.refused.append(error)
        has_people = False in kinds.values()
        for subfolder, is_group in kinds.items():
            if is_group is None and has_groups and not has_people:
                self.read_group(subfolder, depth + 1)
            elif (
                is_group is None
                and has_groups == has_people
                and (has_groups or _holds_fuller_name(subfolder))
            ):
                cause = "it is not clear whether this is a person, or a group with one member"
                self.layout.refused.append(InputError(subfolder, cause, _BY_NAME))
            elif not is_group:
                self.layout.people.setdefault(subfolder.name, []).append(subfolder)
        self._read_files(folder, [path for path, is_group in kinds.items() if not is_group])
        return len(self.layout.people) + len(self._named) > before

    def _read_files(self, folder: Path, people: list[Path]) -> None:
        beside = {name_key(path.name) for path in people}
        for file in _own_files(folder):
            names = names_in(file)
            if names and (not people or name_key(names[0]) in beside or _is_full(names[0])):
                self._named[name_key(names[0])].append((*names, file))
            elif people:
                self.layout.strays.append(file)
            else:
                fix = "name it for the person it shows, or put it in a folder of their name"
                self.layout.refused.append(InputError(file, "its name is nobody's", fix))

    def _is_group(self, folder: Path) -> bool | None:
        """None if all that it holds is under one other name, and its neighbours have to tell."""
        if names_nobody(folder.name) and not _is_numbered(folder.name):
            return True
        own, parts, has_names = _parts(folder)
        if len(parts) > 1 and self._are_different([*own[:OWN_LOTS], *parts]):
            if has_names:
                return True
            fix = f"if they are named for them, give this folder to --from; else {_BY_NAME}"
            raise InputError(folder, "its files show different people", fix)
        return None if len(parts) == 1 and has_names and not own else False

    def people_of_files(self, known: dict[str, str]) -> dict[str, list[Path]]:
        """A number counts someone's pictures, unless the faces show that it counts people."""
        people = defaultdict[str, list[Path]](list)
        keys, named = {*known, *self._named}, defaultdict[str, list[_Named]](list)
        for key, files in self._named.items():
            for name, numbered, file in files:
                if key not in known and (shorter := without_remark(name, keys)) != name:
                    named[name_key(shorter)].append((shorter, shorter, file))
                else:
                    named[key].append((name, numbered, file))
        for key, files in named.items():
            by_number = defaultdict[str, list[Path]](list)
            for _, numbered, file in files:
                by_number[numbered].append(file)
            spelling = known.get(key) or max((name for name, *_ in files), key=_care)
            numbers_people = key not in {*known, *map(name_key, by_number)} and (
                any(name_key(numbered) in known for numbered in by_number)
                or (len(by_number) > 1 and self._are_different([*by_number.values()]))
            )
            for numbered, paths in by_number.items():
                name = known.get(name_key(numbered), numbered if numbers_people else spelling)
                people[name] += paths
        return people


def _parts(folder: Path) -> tuple[list[list[Path]], list[list[Path]], bool]:
    """Its files in lots: those under no other name than its own, and those under each other one.

    Last, whether any of those other names could well be a person's.
    """
    own: list[list[Path]] = []
    others, has_names = defaultdict[str, list[Path]](list), False
    for subfolder in _subfolders(folder):
        if not (files := usable_files(subfolder, SUFFIXES, nested=True)):
            continue
        if names_nobody(subfolder.name) and not _is_numbered(subfolder.name):
            own.append(files)
        else:
            others[name_key(subfolder.name)] += files
            has_names |= not names_nobody(subfolder.name)
    for file in _own_files(folder):
        name, numbered = names_in(file) or (folder.name, folder.name)
        if name_key(name) in name_key(folder.name) or name_key(folder.name) in name_key(name):
            own.append([file])
        else:
            others[name_key(numbered)].append(file)
            has_names |= _is_full(name)
    return own, [*others.values()], has_names


def _is_numbered(name: str) -> bool:
    """Such a name may be anyone's, as "id 7" and "2001" are."""
    return any(letter.isdigit() for letter in name)


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if path.is_dir()]


def _own_files(folder: Path) -> list[Path]:
    """Without the textures of its scans."""
    files = usable_files(folder, SUFFIXES)
    textures = belongings(files)
    return [file for file in files if file not in textures]


def _is_full(name: str) -> bool:
    """One word in small letters, such as "beach", is too little to go by where there is doubt."""
    return not (name.islower() and name.isalpha())


def _holds_fuller_name(folder: Path) -> bool:
    """As "Legal/Cy Oh" does, and "Ann Lee/New York" does not."""
    inner = [path.name for path in _subfolders(folder)]
    inner += [names[0] for names in map(names_in, _own_files(folder)) if names]
    return " " not in folder.name and any(" " in name and name.istitle() for name in inner)


def _care(spelling: str) -> tuple[bool, bool]:
    return not (spelling.islower() or spelling.isupper()), " " in spelling
