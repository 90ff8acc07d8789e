"""The one way to write a file: whole or not at all, and never over something that a user made.

A file that is there already is replaced only if the caller says `overwrite`, or if darkcli can
make it again: its own drawings, and the kinds of file in `_REMADE`. An input is never replaced.
"""

from __future__ import annotations

import errno
import filecmp
import itertools
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from darkcli.common.files import File, PathLike, failure, path_of, reading
from darkcli.common.wording import listed, option, plural
from darkcli.errors import ConflictError, DarkcliError, note

# Every drawing has this in its metadata, which lies within 4 KiB of the file's start or end.
DRAWING_MARK = "Drawn by darkcli, which may draw over it"
_MARK_WITHIN = 4096
_REMADE = (".onnx", ".npz", ".npy", ".html", ".htm", ".bin", ".raw", ".f32")
_WEIGHTS_VERSIONS = (b"\0\0\0\0\1\0\0\0", b"\0\0\0\0\2\0\0\0")  # how a model.bin may start


class Outputs:
    """The files that one job writes. `inputs` may hold anything; its paths are never replaced."""

    def __init__(self, inputs: Iterable[object] = (), overwrite: bool = False) -> None:
        self.overwrite = overwrite
        self._inputs: set[tuple[int, int]] = set()
        self._unexamined: list[str] = []  # inputs are looked at only once an output exists
        self._waiting: dict[Path, Path] | None = None  # by target, inside `together`
        self._unchanged: set[Path] = set()  # targets that had the right bytes already
        self._new_folders: list[Path] = []
        self.add_inputs(inputs)

    def add_inputs(self, inputs: Iterable[object]) -> None:
        self._unexamined += filter(None, map(path_of, inputs))

    def claim(self, *outputs: File | None) -> None:
        """Refuse now, before long work, what could not be written after it.

        This is not for a file that may turn out to have the bytes that are there already.
        """
        paths = list(filter(None, map(path_of, outputs)))
        if len(set(map(os.path.realpath, paths))) < len(paths):
            raise DarkcliError("two outputs have the same name", hint="give each its own")
        for path in paths:
            self._refuse_input(path)
            self._refuse_original(path)

    def claim_folder(self, folder: PathLike) -> None:
        """Refuse now a folder that could not be made, so that no other output comes before that."""
        nearest = next(filter(os.path.exists, (Path(folder), *Path(folder).parents)), Path())
        if not nearest.is_dir():
            raise DarkcliError("it is a file, and a folder is needed", file=nearest)
        if nearest != Path(folder) and not os.access(nearest, os.W_OK):
            raise failure(_denied(), "create", folder)

    def make_folder(self, folder: PathLike) -> None:
        """Inside `together`, it is removed again if nothing is written."""
        missing = [path for path in (Path(folder), *Path(folder).parents) if not path.exists()]
        try:
            os.makedirs(folder, exist_ok=True)
        except FileExistsError:
            raise DarkcliError("it is a file, and a folder is needed", file=folder) from None
        except OSError as error:
            raise failure(error, "create", folder) from None
        self._new_folders += reversed(missing)

    def write(self, output: File, data: bytes) -> None:
        with self.open(output) as file:
            file.write(data)

    @contextmanager
    def open(self, output: File) -> Iterator[BinaryIO]:
        """A temporary file, which takes the place of `output` only if the block succeeds.

        Streams, devices and pipes cannot be replaced, so they are written directly.
        """
        if not isinstance(output, str | os.PathLike):
            yield output
            return
        self._refuse_input(output)
        with _explained(output):
            if os.path.exists(output) and not os.path.isfile(output):
                with open(output, "wb") as file:
                    yield file
                return
            target = Path(os.path.realpath(output))
            temporary = target.with_name(f".darkcli-{os.urandom(6).hex()}.tmp")
            try:
                with open(temporary, "xb") as file:
                    yield file
                self._finish(output, temporary, target)
            except BaseException:
                _remove(temporary)
                raise

    @contextmanager
    def together(self, *, keep_partial: bool = False) -> Iterator[None]:
        """No file takes its place until all are written, so that a conflict leaves none.

        With `keep_partial`, those so far are kept if anything else ends the block, such as Ctrl-C.
        """
        waiting = self._waiting = {}
        keep = True
        try:
            yield
        except BaseException as error:
            keep = keep_partial and not isinstance(error, ConflictError)
            raise
        finally:
            self._waiting = None
            try:
                for target, temporary in waiting.items() if keep else ():
                    with _explained(target):
                        _put_in_place(temporary, target)
            finally:
                for path in [*waiting.values(), *([] if keep else reversed(self._new_folders))]:
                    _remove(path)

    def set_aside(self, older: Iterable[Path], root: Path) -> None:
        """The last step inside `together`, for files below `root` that make way for the new ones.

        None is lost: it goes to a hidden folder, unless a new file has its name and its bytes.
        """
        new = {target: target for target in self._unchanged} | (self._waiting or {})
        namesakes = defaultdict(list)
        for target, file in new.items():
            namesakes[target.name].append(file)
        staying = set(map(_identity, self._unchanged))
        older = [path for path in older if path.is_file() and _identity(path) not in staying]
        for path in older:
            self.claim(path)
        folders = (root / f".older-{number}" for number in itertools.count(1))
        aside = next(itertools.filterfalse(os.path.lexists, folders))
        for path in older:
            with _explained(path):
                if not any(filecmp.cmp(path, own, shallow=False) for own in namesakes[path.name]):
                    copy = aside / path.relative_to(root)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(path, copy)
        for path in older:  # only now, so that a full disk leaves them all in place
            if path.resolve() not in new:
                with _explained(path):
                    path.unlink(missing_ok=True)
        if aside.exists():
            note(f"the files that were replaced or removed are kept in {aside}")

    def _finish(self, output: PathLike, temporary: Path, target: Path) -> None:
        if self._waiting and target in self._waiting:
            raise ConflictError("two outputs have this name", hint="give each its own", file=output)
        if target.exists() and filecmp.cmp(temporary, target, shallow=False):
            temporary.unlink()
            self._unchanged.add(target)
            return
        self._refuse_original(output)
        if self._waiting is None:
            _put_in_place(temporary, target)
        else:
            self._waiting[target] = temporary

    def _refuse_input(self, path: PathLike) -> None:
        if identity := _identity(path):
            self._inputs.update(filter(None, map(_identity, self._unexamined)))
            self._unexamined.clear()
            if identity in self._inputs:
                message = "it is also an input, and inputs are never overwritten"
                raise ConflictError(message, hint="choose another name", file=path)

    def _refuse_original(self, path: PathLike) -> None:
        if not os.path.isfile(path):
            return
        if not self.overwrite and _is_original(path):
            hint = f"choose another name, or replace it with {option('overwrite', True)}"
            raise ConflictError("it is there already, and would be lost", hint=hint, file=path)
        if not os.access(path, os.W_OK):  # renaming alone would not heed it
            raise failure(_denied(), "write", path)


def note_written(*outputs: File | None) -> None:
    if paths := list(filter(None, map(path_of, outputs))):
        note(f"wrote {listed(paths)}")


def drawings_below(folder: PathLike, paths: Sequence[str]) -> set[str]:
    """Those of the `paths` that an earlier run drew into a subfolder, and that are no inputs.

    Only a subfolder that starts with a drawing is looked through. If `folder` holds nothing but
    drawings, they are what was meant.
    """
    by_folder: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        by_folder[os.path.dirname(path)].append(path)
    drawn: set[str] = set()
    for inner, own in by_folder.items():
        if Path(inner) != Path(folder) and _is_drawing(own[0]):
            drawn.update(filter(_is_drawing, own))
    if not drawn or drawn == set(paths):
        return set()
    note(f"passed over {plural(len(drawn), 'drawing')} that darkcli made, such as {min(drawn)}")
    return drawn


def _is_drawing(path: PathLike) -> bool:
    with suppress(DarkcliError):  # which whoever reads the file will report
        return os.path.isfile(path) and any(DRAWING_MARK.encode() in end for end in _ends(path))
    return False


def _ends(path: PathLike) -> tuple[bytes, bytes]:
    with reading(path) as file:
        head = file.read(_MARK_WITHIN)
        file.seek(max(0, os.path.getsize(path) - _MARK_WITHIN))
        return head, file.read()


def _is_original(path: PathLike) -> bool:
    """Whether a file may hold what darkcli cannot make again."""
    suffix = Path(path).suffix.lower()
    head, _ = _ends(path)
    if not head:  # as mktemp leaves it; but an empty label file says that its picture is empty
        return suffix == ".txt"
    if suffix in _REMADE:
        return head.startswith(_WEIGHTS_VERSIONS)
    is_npz = head.startswith(b"PK") and b".npy" in head
    if not suffix and (is_npz or head.lower().startswith((b"\x93numpy", b"<!doctype html"))):
        return False
    return not _is_drawing(path)


def _denied() -> PermissionError:
    return PermissionError(errno.EACCES, os.strerror(errno.EACCES))


def _identity(path: PathLike) -> tuple[int, int] | None:
    """What is the same under all of a file's names and links."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return found.st_dev, found.st_ino


def _put_in_place(temporary: Path, target: Path) -> None:
    if target.exists():
        old = target.stat()
        with suppress(OSError, AttributeError):  # only root may, and Windows cannot
            os.chown(temporary, old.st_uid, old.st_gid)
        temporary.chmod(old.st_mode)
    temporary.replace(target)


def _remove(path: Path) -> None:
    """A file, or a folder that is empty."""
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()


@contextmanager
def _explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise failure(error, "write", path) from None
