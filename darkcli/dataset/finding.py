"""Which pictures a source has, and which file holds the labels of each."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import PurePath

from darkcli.common.files import is_missing
from darkcli.common.wording import listed, option, plural
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.annotations import Annotation
from darkcli.dataset.coco import CocoFile
from darkcli.dataset.documents import read_json, read_xml
from darkcli.dataset.exports import Export, open_export
from darkcli.dataset.kitti import read_kitti
from darkcli.dataset.labelme import read_labelme
from darkcli.dataset.voc import read_voc
from darkcli.errors import DarkcliError, collecting_remarks, note
from darkcli.project.kinds import file_type
from darkcli.project.label_formats import label_format
from darkcli.project.label_paths import (
    LABEL_ENDINGS,
    LABEL_FOLDERS,
    any_label_file,
    exports_in,
    exports_near,
    is_of_a_picture,
)
from darkcli.project.pictures import files_in
from darkcli.project.record import Project
from darkcli.project.splits import Splits, splits_of_folder

Pairs = Sequence[tuple[str, str | None]]  # each picture, and its label file if it has one


class Finder:
    """`names` and `may_leave_out` are for a COCO file, which is numbered as it is read."""

    def __init__(self, project: Project, names: Names = (), may_leave_out: bool = False) -> None:
        self.project, self._open = project, cache(open_export)
        self._lone: dict[str, str] = {}  # label files by picture, if their folder was given
        path = _one_file(project)
        self.export = open_export(path, names, may_leave_out) if path else None

    def splits(self) -> Splits:
        """A folder without pictures stands for those that the labels in it are of."""
        folder = self.project.path
        if self.export and self.export.path == folder:
            return self.export.splits()
        splits = self.project.splits()
        if not (folder and os.path.isdir(folder)) or any(own() for own in splits.values()):
            return splits
        if self.project.labels not in (None, *LABEL_ENDINGS):
            return splits
        if exports := exports_in(folder):
            if len(exports) > 1:
                message = f"it holds several exports: {listed(exports)}"
                raise DarkcliError(message, hint="name one", file=folder)
            self.export = open_export(exports[0])
            return self.export.splits()
        files = _label_files_in(folder, self.project.labels)
        with collecting_remarks():  # they are given when the labels are read
            pairs = [(_picture_of(file, folder), file) for file in files]
        # A picture may have labels of two kinds, of which the later says more about its name.
        pairs.sort(key=lambda pair: file_type(pair[1]) != "text")
        self._lone = dict({os.path.splitext(pair[0])[0]: pair for pair in pairs}.values())
        if lost := sum(map(is_missing, self._lone)):
            cure = f"to use those, name their folder and add {option('labels', folder)}"
            note(f"{folder} has labels for {plural(lost, 'picture')} that it lacks; {cure}")
        return splits_of_folder(folder, list(self._lone))

    def own_files(self, pictures: Iterable[str]) -> Pairs:
        """The label file of each picture alone."""
        if self.export:
            return [(picture, None) for picture in pictures]
        labels = self.project.labels
        pairs = [(own, any_label_file(own, labels) or self._lone.get(own)) for own in pictures]
        _refuse_shared(pairs)
        return pairs

    def exported(self, pictures: Sequence[str]) -> dict[str, Annotation]:
        """By picture, from the export that was given or those that lie near."""
        if isinstance(self.export, Export):
            return self.export.annotations_of(pictures)
        found: dict[str, Annotation] = {}
        labels, near = self.project.labels, dict[str, list[str]]()
        if not labels:
            near = exports_near(pictures, self.project.path)
        elif labels not in LABEL_ENDINGS:
            near = {path: list(pictures) for path in exports_in(labels, pictures)}
        for path, own in near.items():
            export = self._open(path)
            annotations = {} if isinstance(export, CocoFile) else export.annotations_of(own)
            for picture, annotation in annotations.items():
                if (other := found.setdefault(picture, annotation).file) != path:
                    hint = f"choose with {option('labels', other)} or {option('labels', path)}"
                    raise DarkcliError(f"{other} and {path} both label it", hint=hint, file=picture)
        return found


def named_files(files: Sequence[str]) -> set[str]:
    """Those that are not Darknet's. A folder of .txt files goes by the first that has text."""
    formats: dict[str, str | None] = {}
    texts = [file for file in files if file_type(file) == "text"]
    for file in texts:
        if formats.get(folder := os.path.dirname(file), "empty") == "empty":
            formats[folder] = label_format(file)
    return set(files) - {file for file in texts if formats[os.path.dirname(file)] != "KITTI"}


def read_annotation(path: str) -> Annotation:
    """One of the `named_files`."""
    if file_type(path) == "xml":
        return read_voc(read_xml(path), path)
    return read_labelme(read_json(path), path) if file_type(path) == "json" else read_kitti(path)


def _one_file(project: Project) -> str | None:
    """The source or the labels, if that is one file for all pictures."""
    labels = None if project.labels in LABEL_ENDINGS else project.labels
    if labels and is_missing(labels):
        raise DarkcliError("there is no such file or folder", file=labels)
    if labels and os.path.isfile(labels) and file_type(labels) == "text":
        message = "one file of labels for all pictures has to be COCO's, CVAT's or Label Studio's"
        raise DarkcliError(message, hint="name a folder with a file for each picture", file=labels)
    path = project.path if file_type(project.path) in ("json", "xml") else labels
    return None if path is None or os.path.isdir(path) else path


def _label_files_in(folder: str, ending: str | None) -> list[str]:
    """Among labels, any file of their kind is one too: a negative, or damaged. Names are not."""
    paths = [path for path in files_in(folder, recursive=True) if path.endswith(ending or "")]
    kinds = {path: (os.path.dirname(path), os.path.splitext(path)[1]) for path in paths}
    labelled = set()
    for path, kind in kinds.items():
        if kind not in labelled and label_format(path) in ("Darknet", "KITTI", "VOC", "LabelMe"):
            labelled.add(kind)
    return [path for path in paths if kinds[path] in labelled and is_of_a_picture(path)]


def _picture_of(label_file: str, top: str) -> str:
    """Where LabelMe says that it is; or else where it would be, below the folder `top`."""
    stated = ""
    if file_type(label_file) != "text":
        with suppress(DarkcliError):
            stated = read_annotation(label_file).picture.replace("\\", "/")
    if file_type(stated) != "picture":
        stated = ".png" if label_format(label_file) == "KITTI" else ".jpg"
    path = os.path.normpath(os.path.join(os.path.dirname(label_file), stated))
    if file_type(label_file) == "json" and os.path.isfile(path):
        return path
    inner = PurePath(label_file).relative_to(top).with_suffix(stated[stated.rindex(".") :])
    return os.path.join(top, *("images" if own in LABEL_FOLDERS else own for own in inner.parts))


def _refuse_shared(pairs: Pairs) -> None:
    """a.jpg and a.png, or namesakes in two folders, can come to the same label file."""
    owners: dict[str, str] = {}
    for picture, path in pairs:
        other = owners.setdefault(path, picture) if path else picture
        if other != picture and os.path.realpath(other) != os.path.realpath(picture):
            message = f"it could hold the labels of {other} or of {picture}"
            raise DarkcliError(message, hint="give the pictures other names", file=path)
