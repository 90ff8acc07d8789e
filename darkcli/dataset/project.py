"""Writing a data set as a clean project, which every fork of Darknet reads as it stands."""

from __future__ import annotations

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from darkcli.common.files import PathLike, failure, is_missing, make_folder, reading
from darkcli.common.hints import option
from darkcli.common.progress import tracked
from darkcli.common.text import UNREADABLE
from darkcli.common.units import plural
from darkcli.common.wording import short
from darkcli.darknet.label_paths import PJREDDIE_WORDS
from darkcli.dataset.classes import one_line
from darkcli.dataset.picture_ends import is_cut_short
from darkcli.dataset.records import Dataset, LabelledPicture, Split
from darkcli.errors import DarkcliError, note, warn
from darkcli.predict.boxes import to_centres, to_corners
from darkcli.predict.formats import label_line
from darkcli.runtime.inputs.pictures import read_header, read_picture
from darkcli.tensor import Array

_KEPT = {"JPEG": ".jpg", "PNG": ".png"}  # the formats that every fork and build reads
_SLACK = 1e-5  # by which rounding may put a box over the edge


def write_project(dataset: Dataset, folder: PathLike) -> None:
    """Whole or not at all, into a folder that is new or empty. Darknet is then run inside it."""
    if not dataset.has_boxes:
        raise DarkcliError("only a detector's labels can be written as a project")
    if not any(len(own.boxes) for split in dataset.splits for own in split.pictures):
        raise DarkcliError("there is not one labelled object, so there is nothing to train on")
    if damaged := next((name for name in dataset.names if name and UNREADABLE in name), None):
        message = f'the class name "{short(damaged)}" has bytes that are no letters'
        raise DarkcliError(message, hint="fix its file, and save that as UTF-8")
    with _new_folder(Path(folder)) as root:
        writer, settings = _Writer(root), {"classes": str(len(dataset.names))}
        for place, split in enumerate(dataset.splits):
            role = split.name if place and split.name in ("valid", "test") else "train"
            if role != split.name and split.name in ("valid", "test"):
                note(f"the {split.name} split was written as train, which Darknet needs")
            settings |= writer.write_split(split, role)
        names = (one_line(name or "") or f"class_{i}" for i, name in enumerate(dataset.names))
        _write_lines(root / "obj.names", names)
        settings |= {"names": "obj.names", "backup": "backup"}
        _write_lines(root / "obj.data", (f"{key} = {value}" for key, value in settings.items()))
        (root / "backup").mkdir()
    writer.say_changes()
    _warn_of_overlap(dataset)
    note(f"wrote {os.path.join(folder, 'obj.data')}; Darknet is to be run in {folder}")


class _Writer:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._changes: Counter[str] = Counter()
        self._left_out: list[DarkcliError] = []

    def write_split(self, split: Split, role: str) -> dict[str, str]:
        """Returns its lines of the .data file."""
        (self._root / role).mkdir()
        written: dict[str, LabelledPicture] = {}
        originals, stems = set(), Counter[str]()
        for picture in tracked(split.pictures, f"writing {role}"):
            if (original := os.path.realpath(picture.path)) in originals:
                self._changes["repeated lines of a list were written once"] += 1
                continue
            originals.add(original)
            stem = f"{role}/{_free_stem(picture.path, stems)}"
            if path := self._write_picture(picture.path, stem):
                written[path] = picture
                if picture.label_file is None:
                    self._changes["pictures without labels were written as negatives"] += 1
                self._write_labels(f"{stem}.txt", picture, picture.counted)
        if not written:
            raise self._left_out[-1] if split.pictures else DarkcliError(f"{split.name} is empty")
        _write_lines(self._root / f"{role}.txt", written)
        return {role: f"{role}.txt", **self._write_ignored(written, role)}

    def _write_picture(self, source: str, stem: str) -> str | None:
        """Its new path; None if it cannot be read."""
        try:
            with reading(source) as file:
                header = read_header(file, source)
                cut_short = is_cut_short(file, header.format)
            as_it_is = header.format in _KEPT and header.orientation == 1 and not cut_short
            image = None if as_it_is else _upright(source)  # fails if pixels are missing
        except DarkcliError as error:
            self._left_out.append(error)
            return None
        path = stem + (".png" if image else _KEPT[header.format])
        if image:
            fault = "no proper end" if cut_short else "a rotation or a rare format"
            self._changes[f"pictures with {fault} were saved as PNG"] += 1
            image.save(self._root / path)
        else:
            _link_or_copy(source, self._root / path)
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
        _write_lines(self._root / path, dict.fromkeys(lines))

    def _write_ignored(self, written: Mapping[str, LabelledPicture], role: str) -> dict[str, str]:
        """Darknet knows difficult objects only in scoring, from a second list with other labels."""
        count = sum(int((~picture.counted).sum()) for picture in written.values())
        if role != "valid" or not count:
            self._changes[f"difficult objects and crowds were left out of {role}"] += count
            return {}
        (self._root / "difficult").mkdir()
        twins = [path.replace("valid/", "difficult/", 1) for path in written]
        for twin, (path, picture) in zip(twins, written.items()):
            _link_or_copy(self._root / path, self._root / twin)
            self._write_labels(f"{os.path.splitext(twin)[0]}.txt", picture, ~picture.counted)
        _write_lines(self._root / "difficult.txt", twins)
        return {"difficult": "difficult.txt"}

    def say_changes(self) -> None:
        for change, count in self._changes.items():
            if count:
                note(f"{change}: {count:,}")
        if self._left_out:
            pictures = plural(len(self._left_out), "picture")
            warn(f"left out {pictures} that cannot be read, such as {self._left_out[0].headline}")


def _warn_of_overlap(dataset: Dataset) -> None:
    files = {s.name: {os.path.realpath(own.path) for own in s.pictures} for s in dataset.splits}
    if both := files.get("train", set()) & files.get("valid", set()):
        cure = f"{option('split', 'train')} with {option('valid', 0.2)} divides them anew"
        warn(f"train and valid share {plural(len(both), 'picture')}, which flatters scores; {cure}")


def _upright(path: str) -> Image.Image:
    with reading(path) as file:
        return Image.fromarray(read_picture(file, path))


def _link_or_copy(source: PathLike, target: Path) -> None:
    try:
        os.link(os.path.realpath(source), target)
    except OSError:  # another disk, or one without links
        shutil.copyfile(source, target)


def _free_stem(path: str, taken: Counter[str]) -> str:
    """The picture's own, but for what a fork would misread in it, and unlike any before it."""
    stem = re.sub(r"[^\w()+=,@-]", "_", Path(path).stem)[:200]
    for word in PJREDDIE_WORDS:
        stem = stem.replace(word, word.title())
    free = stem
    while taken[free.casefold()]:
        taken[stem.casefold()] += 1
        free = f"{stem}-{taken[stem.casefold()]}"
    taken[free.casefold()] = 1
    return free


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())


@contextmanager
def _new_folder(folder: Path) -> Iterator[Path]:
    """A temporary one beside it, which takes its place only if the block succeeds."""
    if not is_missing(folder) and not (folder.is_dir() and not any(folder.iterdir())):
        raise DarkcliError("it is there already", hint="name a new or empty folder", file=folder)
    target = folder.resolve()
    temporary = make_folder(target.parent / f".darkcli-{os.urandom(6).hex()}.tmp")
    try:
        yield temporary
        if target.exists():  # it may be the working directory, so it stays
            for entry in list(temporary.iterdir()):
                shutil.move(entry, target)
        else:
            temporary.rename(target)
    except OSError as error:
        raise failure(error, "write", folder) from None
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
