"""The names of the classes. This is the one place that looks for them.

They are those given, or else those of the .data or YAML file, or the cfg's, or those that lie with
the labels. Any others that lie near are only pointed out.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from darkcli.common.arguments import as_list, wrong
from darkcli.common.files import PathLike
from darkcli.common.wording import listed, option, plural
from darkcli.darknet.bundled import COCO_NAMES, is_bundled
from darkcli.darknet.cfg.sidecars import Names, read_names
from darkcli.darknet.network import Network
from darkcli.darknet.network.purpose import Signature
from darkcli.errors import DarkcliError, note
from darkcli.project.data_file import DataFile, read_data
from darkcli.project.kinds import beside, file_type

MOST_CLASSES = 100_000  # of a data set
NAMES_FILES = ("classes.txt", "classes.names", "obj.names", "_darknet.labels")  # of labelling tools
_YAML_FILES = ("data.yaml", "dataset.yaml")
PLAIN_NAMES = ("classes.txt", "labels.txt", "names.txt")
_MOST_ENTRIES, _MOST_FILES = 10_000, 30  # of a folder that are looked at; of all that are read
_IMAGENET = 1000, 21_842  # Darknet's imagenet1k.data takes the first names of the whole list

NamesSource = PathLike | Sequence[str | None] | None


class ClassNames(NamedTuple):
    """`names` is empty if nothing is known of them, and all None if only their count is."""

    names: Names = ()
    files: tuple[Path, ...] = ()  # that they came from, or were compared with

    @property
    def named(self) -> bool:
        return any(self.names)

    def or_else(self, found: ClassNames) -> ClassNames:
        """Names that were found serve where there are none, unless they are another count's."""
        serve = not self.named and len(self.names) in (0, len(found.names))
        return ClassNames(found.names if serve else self.names, self.files + found.files)


def read_class_names(source: NamesSource) -> ClassNames:
    """From a names, .data or YAML file, or from the names themselves."""
    if source is None:
        return ClassNames()
    if not isinstance(source, str | os.PathLike):
        given = as_list("names", source, "a names file or a list of names")
        if not all(name is None or isinstance(name, str) for name in given):
            raise wrong("names", "a names file or a list of names", source)
        check_class_count(len(given))
        return ClassNames(tuple(given))
    if file_type(source) == "data":
        return names_of_data(read_data(source))
    names = read_names(source)
    check_class_count(len(names), source)
    return ClassNames(tuple(name or None for name in names), (Path(source),))


def names_of_data(data: DataFile) -> ClassNames:
    if path := data.names_path():
        if file_type(path) == "data":
            raise DarkcliError(f"{data.names_key}= gives a .data file, not names", file=data.path)
        return read_class_names(path)
    check_class_count(data.classes or 0, data.path)
    return ClassNames((None,) * (data.classes or 0))


def check_class_count(count: int, file: object = None) -> None:
    if count > MOST_CLASSES:
        message = f"{count:,} classes are over the limit of {MOST_CLASSES:,}"
        raise DarkcliError(message, file=file)


def name_of(names: Names, class_id: int) -> str | None:
    return names[class_id] if class_id < len(names) else None


def given_names_file(given: PathLike | None) -> Path | None:
    """`given` is a names file, or a .data file that may point to one."""
    if given is None:
        return None
    return read_data(Path(given)).names_path() if file_type(given) == "data" else Path(given)


def names_file(network: Network, given: PathLike | None = None) -> Path | None:
    """A model's: the one given, the one named like its cfg, or COCO's for a bundled detector."""
    path = given_names_file(given)
    cfg = network.document.path
    coco = COCO_NAMES if is_bundled(cfg) and network.heads else None
    return path or beside(cfg, ".names") or coco


def class_names(path: Path | None) -> Names:
    return tuple(name or None for name in read_names(path)) if path else ()


def one_for_each_class(network: Signature, names: Names, path: Path | None) -> Names:
    """With a name too many or too few, every one after it would be another class's."""
    classes = network.classes
    if (classes, len(names)) == _IMAGENET:
        return names[:classes]
    if path and names and classes and len(names) != classes:
        message = f"it has {plural(len(names), 'name')} for {plural(classes, 'class', 'classes')}"
        hint = f"give it one line for each class, or name the right file with {option('names')}"
        raise DarkcliError(f"{message}, so which is which is not known", hint=hint, file=path)
    return names


def names_file_of_labels(folder: str, top: str | None = None) -> Path | None:
    """The one that a labelling tool keeps among the labels in `folder`; or else the nearest.

    `top` is the folder that was given, if one was.
    """
    parent = os.path.normpath(os.path.join(folder, os.pardir))
    for own in [folder, parent, *filter(None, [top])]:
        if path := _names_in(own) or _first_file(own, _YAML_FILES):
            return path
    above = os.path.normpath(os.path.join(parent, os.pardir))
    return _first_file(above, _YAML_FILES)  # as above labels/train


def is_labelling_tools(path: Path) -> bool:
    """Any other names file near the labels may as well be some model's."""
    return path.name in (*NAMES_FILES, *_YAML_FILES)


def _names_in(folder: str) -> Path | None:
    if path := _first_file(folder, NAMES_FILES):
        return path
    others = list(Path(folder).glob("*.names"))
    return others[0] if len(others) == 1 else None


def _first_file(folder: str, names: Sequence[str]) -> Path | None:
    return next(filter(os.path.isfile, (Path(folder, name) for name in names)), None)


def agreed_names(paths: Sequence[Path]) -> ClassNames:
    """Where nothing else says how the classes are numbered, these must agree as far as they go.

    The first of the result's files is the one with all the names.
    """
    found = {path: read_class_names(path).names for path in paths}
    longest, *others = sorted(found, key=lambda path: -len(found[path]))
    for path in others:
        if found[path] != found[longest][: len(found[path])]:
            message = f"it numbers the classes differently from {longest}"
            hint = f"say which order is meant with {option('names')}"
            raise DarkcliError(message, hint=hint, file=path)
    return ClassNames(found[longest], (longest, *others))


def note_nearby_names(classes: int, files: Iterable[Path]) -> None:
    """Say which files have one name for each class, here or near the model's own `files`."""
    fitting: dict[str, Path] = {}  # by the names file, which a .data file may lead to as well
    for path in islice(_candidates(files), _MOST_FILES):
        with suppress(DarkcliError):
            names = given_names_file(path)
            if names and os.path.isfile(names) and len(read_names(names)) == classes:
                fitting.setdefault(os.path.realpath(names), path)
    if paths := list(map(str, fitting.values())):
        verb = "has" if len(paths) == 1 else "have"
        note(
            f"the classes have no names, but {listed(paths)} {verb} the right number; "
            f"add {option('names', paths[0])}"
        )


def _candidates(files: Iterable[Path]) -> Iterator[Path]:
    """Projects keep their files together, or in cfg/, data/ and backup/ side by side."""
    homes = [*(file.parent for file in files), Path()]
    homes += [home.parent for home in homes if home.name in ("cfg", "backup", "weights")]
    folders: dict[str, Path] = {}
    for folder in (home / inner for inner in ("", "data", "cfg") for home in homes):
        folders.setdefault(os.path.realpath(folder), folder)
    for folder in folders.values():
        found = []
        with suppress(OSError), os.scandir(folder) as entries:
            found = [e.name for e in islice(entries, _MOST_ENTRIES) if _may_name_classes(e)]
        yield from (
            folder / name for name in sorted(found, key=lambda n: (file_type(n) == "data", n))
        )


def _may_name_classes(entry: os.DirEntry[str]) -> bool:
    by_name = file_type(entry.name) in ("names", "data") or entry.name.lower() in PLAIN_NAMES
    return by_name and not entry.name.startswith(".") and entry.is_file()
