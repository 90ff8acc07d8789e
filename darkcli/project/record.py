"""`find_project`: from files in any order, or a folder, to the one record of where things are."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import TypeAlias

from darkcli.common.arguments import as_list, check_path
from darkcli.common.files import PathLike, path_of
from darkcli.common.wording import listed
from darkcli.darknet.bundled import bundled_cfg
from darkcli.errors import DarkcliError
from darkcli.project.choosing import only_project
from darkcli.project.data_file import DataFile, read_data
from darkcli.project.kinds import file_type
from darkcli.project.logs import find_logs
from darkcli.project.names import ClassNames, NamesSource, names_of_data, read_class_names
from darkcli.project.splits import (
    Splits,
    pictures_of,
    splits_of_data,
    splits_of_path,
    yaml_places,
)

DatasetSource: TypeAlias = "PathLike | Iterable[PathLike] | Project"
NOUNS = {"cfg": "cfg", "weights": "weights file", "names": "names file", "data": ".data file"}
_ROLES = {role: role for role in NOUNS} | {"archive": "weights", "exported": "weights"}


@dataclass(frozen=True)
class Project:
    """The files of one model and of its labelled pictures. Any of them may be lacking."""

    cfgs: tuple[str, ...] = ()  # several, if a folder has more than one for these pictures
    checkpoints: tuple[str, ...] = ()
    # A .data, YAML or COCO file, a list or a folder; or several paths, which make one split.
    source: str | tuple[str, ...] | None = None
    data: DataFile | None = None  # the source, if that is a .data file
    labels: str | None = None  # their folder or COCO file, or the ending of their files
    negatives: bool = False  # whether the caller says that pictures without labels are empty
    names: ClassNames = field(default_factory=ClassNames)
    names_source: str | None = None  # the names, .data or YAML file that was given for them
    folder: str | None = None  # in which files were looked for

    def cfg(self) -> str | None:
        """For a caller that needs one, and cannot choose."""
        if len(self.cfgs) > 1:
            message = f"it has several cfgs: {listed(self.cfgs)}"
            raise DarkcliError(message, hint="name one", file=self.folder)
        return self.cfgs[0] if self.cfgs else None

    @cached_property
    def logs(self) -> list[str]:
        """The training logs in its folder, the newest first. They are looked for when asked."""
        return find_logs(self.folder) if self.folder else []

    @property
    def path(self) -> str | None:
        """The source, if it is one path."""
        return path_of(self.source)

    @property
    def sources(self) -> tuple[str, ...]:
        """The source, as however many paths it is."""
        return (self.source,) if isinstance(self.source, str) else self.source or ()

    @property
    def is_listed(self) -> bool:
        """Whether the pictures are those of a .data file or of lists, as Darknet takes them."""
        others = ("picture", "yaml", "json")
        kinds = [os.path.isdir(path) or file_type(path) in others for path in self.sources]
        return bool(kinds) and not any(kinds)

    def splits(self) -> Splits:
        """Of any source but a COCO file, whose pictures are known once its labels are read."""
        if self.data:
            return splits_of_data(self.data)
        if self.source is None:
            hint = "name a .data file, a folder of pictures, or a list"
            raise DarkcliError("no labelled pictures were given", hint=hint)
        if isinstance(self.source, str):
            return splits_of_path(self.source)
        return {"given": partial(pictures_of, self.source)}

    def picture_folders(self) -> list[str]:
        """Those in which every picture, at any depth, is taken for one of its own."""
        places = list(self.sources)
        if self.path and file_type(self.path) == "yaml" and os.path.isfile(self.path):
            places += chain.from_iterable(yaml_places(self.path).values())
        return list(filter(os.path.isdir, places))

    def paths(self) -> list[PathLike]:
        """All that it was given or leads to, except each picture and label file, for `Outputs`."""
        found: list[PathLike | None] = [*self.cfgs, *self.checkpoints, self.labels]
        found += [self.names_source, *self.names.files, *self.sources]
        if self.data:
            found += map(self.data.locate, self.data.entries.values())
        elif self.path and file_type(self.path) == "yaml" and os.path.isfile(self.path):
            found += chain.from_iterable(yaml_places(self.path).values())
        return list(filter(None, found))


def find_project(
    *paths: PathLike,
    cfg: PathLike | None = None,
    names: NamesSource = None,
    labels: PathLike | None = None,
    dialect: str = "auto",
) -> Project:
    """Each path is taken for what its ending says; `cfg` and `names` may have any ending.

    One folder stands for the project that `check` finds in it, or else for its pictures. What is
    given wins over what is found. Beside other pictures, a .data file gives only the names.
    """
    files = sort_files(paths)
    cfg = only_one("cfg", [*files["cfg"], *filter(None, [path_of(cfg)])])
    data, inputs = only_one("data", files["data"]), files["input"]
    if names is None:
        names = only_one("names", files["names"]) or (data if inputs else None)
    source = inputs if len(inputs) > 1 else next(iter(inputs), data)
    folder, cfgs, checkpoints = None, [], []
    if isinstance(source, str) and os.path.isdir(source) and file_type(names) != "data":
        folder = source
        data, models = only_project(folder, cfg, dialect)
        source, cfgs = data or folder, list(dict.fromkeys(own.cfg for own in models if own.cfg))
        if len(cfgs) == 1:
            checkpoints = models[0].weights
            if data and names is None and models[0].names_source != data:
                names = models[0].names_source
    return replace(
        project_of(source, labels, names),
        cfgs=(cfg,) if cfg else tuple(cfgs),
        checkpoints=tuple(files["weights"] or checkpoints),
        folder=folder,
    )


def project_of(
    source: PathLike | Iterable[PathLike] | None, labels: PathLike | None, names: NamesSource
) -> Project:
    """Of labelled pictures alone, with no search of a folder."""
    check_path("labels", labels, optional=True)
    own: str | tuple[str, ...] | None
    if source is None or isinstance(source, str | os.PathLike):
        check_path("path", source, optional=True)
        own = path_of(source)
    else:
        paths = as_list("path", source, "a .data file, a list, a folder, or paths of pictures")
        for path in paths:
            check_path("each of path", path)
        own = tuple(os.fspath(path) for path in paths)
    known = read_class_names(names)
    data = read_data(own) if isinstance(own, str) and file_type(own) == "data" else None
    if not known.named and data:
        known = known.or_else(names_of_data(data))
    elif not known.named and file_type(own) == "yaml":
        known = known.or_else(read_class_names(own))
    return Project(
        source=own, data=data, labels=path_of(labels), names=known, names_source=path_of(names)
    )


def data_file(*sources: object) -> DataFile | None:
    """The first of these that is the path of a .data file."""
    paths = (path for path in map(path_of, sources) if path and file_type(path) == "data")
    return next(map(read_data, paths), None)


def sort_files(paths: Iterable[PathLike]) -> dict[str, list[str]]:
    """By their role: cfg, weights, names, data or input. An exported file counts as weights."""
    found: dict[str, list[str]] = {role: [] for role in (*NOUNS, "input")}
    for path in paths:
        role = "cfg" if bundled_cfg(path) else _ROLES.get(file_type(path), "input")
        found["input" if os.path.isdir(path) else role].append(os.fspath(path))
    return found


def only_one(role: str, paths: Sequence[str]) -> str | None:
    if len(paths) > 1:
        raise DarkcliError(f"one {NOUNS[role]} is needed, not {' and '.join(paths)}")
    return paths[0] if paths else None
