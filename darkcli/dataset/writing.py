"""Making a clean project of a data set, which Ultralytics and every fork of Darknet read."""

from __future__ import annotations

import io
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from darkcli.common.files import PathLike, is_missing, reading
from darkcli.common.outputs import Outputs
from darkcli.common.progress import tracked
from darkcli.common.wording import option, plural
from darkcli.darknet.cfg.sidecars import name_line, names_bytes
from darkcli.dataset.records import Dataset, LabelledPicture, Split
from darkcli.errors import DarkcliError, note, warn
from darkcli.media.headers import read_header
from darkcli.media.picture_ends import is_cut_short
from darkcli.media.pictures import read_picture
from darkcli.predict.boxes import to_centres, to_corners
from darkcli.predict.formats import label_line
from darkcli.project.kinds import file_type
from darkcli.project.label_paths import PJREDDIE_WORDS
from darkcli.tensor import Array

FOLDERS = ("train", "valid", "test", "difficult")  # of a project's pictures
_KEPT = {"JPEG": ".jpg", "PNG": ".png"}  # the formats that every fork and build reads
_SLACK = 1e-5  # by which rounding may put a box over the edge


def write_project(dataset: Dataset, folder: PathLike, outputs: Outputs) -> None:
    """Into a folder that is new, empty or an earlier project. Darknet is then run inside it."""
    if not dataset.has_boxes:
        raise DarkcliError("only a detector's labels can be written as a project")
    if not any(len(own.boxes) for own in dataset.pictures):
        raise DarkcliError("there is not one labelled object, so there is nothing to train on")
    root = Path(folder)
    if not outputs.overwrite and any(root.glob("*")) and not (root / "obj.data").exists():
        hint = f"name a new or empty folder, or write into it with {option('overwrite', True)}"
        raise DarkcliError("it is there already, and holds other files", hint=hint, file=folder)
    names = [name_line(name, class_id) for class_id, name in enumerate(dataset.names)]
    writer, settings = _Writer(root, outputs), {"classes": str(len(names))}
    with outputs.together():
        outputs.make_folder(root)
        outputs.write(root / "obj.names", names_bytes(names, dataset.project.names.files))
        for place, split in enumerate(dataset.splits):
            role = split.name if place and split.name in ("valid", "test") else "train"
            if role != split.name and split.name in ("valid", "test"):
                note(f"the {split.name} split was written as train, which Darknet needs")
            settings |= writer.write_split(split, role)
        settings |= {"names": "obj.names", "backup": "backup"}
        writer.write_lines("obj.data", (f"{key} = {value}" for key, value in settings.items()))
        outputs.write(root / "data.yaml", _yaml(names, settings))
        outputs.make_folder(root / "backup")
        outputs.set_aside(_project_files(root), root)
    writer.say_changes()
    if "images" in root.resolve().parts:
        warn(f"Ultralytics finds no labels below a folder called images; move {folder} out of it")
    note(f"wrote {os.path.join(folder, 'obj.data')}; Darknet is to be run in {folder}")


class _Writer:
    def __init__(self, root: Path, outputs: Outputs) -> None:
        self._root, self._outputs = root, outputs
        self._changes: Counter[str] = Counter()
        self._left_out: list[DarkcliError] = []

    def write_lines(self, path: str, lines: Iterable[str]) -> None:
        self._outputs.write(self._root / path, "".join(f"{line}\n" for line in lines).encode())

    def write_split(self, split: Split, role: str) -> dict[str, str]:
        """Returns its lines of the .data file."""
        self._outputs.make_folder(self._root / role)
        written: dict[str, LabelledPicture] = {}
        originals, stems = set(), Counter[str]()
        for picture in tracked(split.pictures, f"writing {role}"):
            if (original := os.path.realpath(picture.path)) in originals:
                self._changes["repeated lines of a list were written once"] += 1
                continue
            originals.add(original)
            if picture.unlabelled and not is_missing(picture.path):
                self._changes["pictures without labels were left out"] += 1
                continue
            stem = f"{role}/{_free_stem(picture.path, stems)}"
            if path := self._write_picture(picture.path, stem):
                written[path] = picture
                self._write_labels(f"{stem}.txt", picture, picture.counted)
        if not written:
            empty = DarkcliError(f"{split.name} has no labelled picture")
            raise self._left_out[-1] if self._left_out else empty
        self.write_lines(f"{role}.txt", written)
        return {role: f"{role}.txt", **self._write_ignored(written, role)}

    def _write_picture(self, source: str, stem: str, *, again: bool = False) -> str | None:
        """Its new path; None if it cannot be read. It is a copy, so that editing it is safe."""
        try:
            with reading(source) as file:
                header = read_header(file, source)
                cut_short = is_cut_short(file, header.format)
                as_it_is = header.format in _KEPT and header.orientation == 1 and not cut_short
                file.seek(0)
                data = file.read() if as_it_is else _as_png(read_picture(file, source))
        except DarkcliError as error:
            self._left_out.append(error)
            return None
        if not (as_it_is or again):
            fault = "no proper end" if cut_short else "a rotation or a rare format"
            self._changes[f"pictures with {fault} were saved as PNG"] += 1
        path = stem + (_KEPT[header.format] if as_it_is else ".png")
        self._outputs.write(self._root / path, data)
        return path

    def _write_labels(self, path: str, picture: LabelledPicture, rows: Array) -> None:
        corners = to_corners(picture.boxes[rows])
        over = np.any((corners < -_SLACK) | (corners > 1 + _SLACK), axis=1, keepdims=True)
        boxes = np.where(over, to_centres(np.clip(corners, 0, 1)), picture.boxes[rows])
        seen = np.asarray((boxes[:, 2:].round(6) > 0).all(axis=1))
        lines = list(map(label_line, picture.class_ids[rows][seen].tolist(), boxes[seen].tolist()))
        self._changes["boxes of no size were left out"] += int((~seen).sum())
        self._changes["boxes were clipped to their picture"] += int(over.sum())
        self._changes["repeated boxes were written once"] += len(lines) - len(set(lines))
        self.write_lines(path, dict.fromkeys(lines))

    def _write_ignored(self, written: Mapping[str, LabelledPicture], role: str) -> dict[str, str]:
        """Darknet knows difficult objects only in scoring, from a second list with other labels."""
        count = sum(picture.ignored for picture in written.values())
        if role != "valid" or not count:
            self._changes[f"difficult objects and crowds were left out of {role}"] += count
            return {}
        self._outputs.make_folder(self._root / "difficult")
        twins = [path.replace("valid/", "difficult/", 1) for path in written]
        for twin, picture in zip(twins, written.values()):
            stem = os.path.splitext(twin)[0]
            self._write_picture(picture.path, stem, again=True)
            self._write_labels(f"{stem}.txt", picture, ~picture.counted)
        self.write_lines("difficult.txt", twins)
        return {"difficult": "difficult.txt"}

    def say_changes(self) -> None:
        for change, count in self._changes.items():
            if count:
                note(f"{change}: {count:,}")
        if self._left_out:
            pictures = plural(len(self._left_out), "picture")
            warn(f"left out {pictures} that cannot be read, such as {self._left_out[0].headline}")


def _project_files(root: Path) -> list[Path]:
    """Of an earlier project. Ultralytics trains on all in a split's folder, so none can stay."""
    inside = (path for name in FOLDERS for path in (root / name).rglob("*"))
    names = ["obj.data", "obj.names", "data.yaml", *(f"{name}.txt" for name in FOLDERS)]
    found = [path for path in inside if file_type(path) in ("picture", "text")]
    return found + [root / name for name in names]


def _yaml(names: Sequence[str], roles: Collection[str]) -> bytes:
    """For Ultralytics. Without `path`, it starts from this file's folder, wherever that is moved.

    It needs `val`, so train stands in for a lacking valid split, as it does in Darknet. Folders
    are named, since it would look for the pictures of our lists in its working directory.
    """
    import yaml  # which most commands never need

    document: dict[str, object] = {"train": "train", "val": "valid"}
    if "valid" not in roles:
        document["val"] = "train"
    if "test" in roles:
        document["test"] = "test"
    document["names"] = dict(enumerate(names))
    return yaml.safe_dump(document, allow_unicode=True, sort_keys=False).encode()


def _as_png(pixels: Array) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def _free_stem(path: str, taken: Counter[str]) -> str:
    """The picture's own, but for what a fork would misread in it, and unlike any before it."""
    parts = re.split(r"\.rf\.(?!(?i:jp|png))", Path(path).stem)  # marks Roboflow's variants
    stem = ".rf.".join(re.sub(r"[^\w()+=,@-]", "_", part) for part in parts)[:200]
    for word in PJREDDIE_WORDS:
        stem = stem.replace(word, word.title())
    free = stem
    while taken[free.casefold()]:
        taken[stem.casefold()] += 1
        free = f"{stem}-{taken[stem.casefold()]}"
    taken[free.casefold()] = 1
    return free
