"""Text from the author's files as the page has it: short, printable, and without any folder."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from darkcli.common.files import path_of
from darkcli.common.text import printable
from darkcli.common.wording import short
from darkcli.darknet.companions import Names, name_of

_LONGEST_LINE, _LONGEST_NAME = 300, 60
_HIDDEN = "…"
_PART = r"""[^\s/\\'"`=,;:()<>]+"""  # of a path
_START = r"(?<![\w/\\.<…-])(?!(?<=:)//)"  # not inside a word, an HTML tag or a URL
_ROOTED = re.compile(rf"{_START}(?:[A-Za-z]:|~|\.\.|file:)?(?:[/\\]+{_PART})+[/\\]?")
_RELATIVE = re.compile(rf"{_START}(?:{_PART}[/\\])+{_PART}")
_FILE_NAME = re.compile(r".+\.[A-Za-z]\w*(\.\d+)?\.?")  # my.cfg or my.conv.137, and a full stop
_CUT_SHORT = re.compile(r"(?<=[/\\])([^/\\]*?)\.\.\.")
_PLAIN = re.compile(r"[\w~-]*:?|\.+")  # a folder's name that needs no help
_BEFORE_FOLDER = "(?:(?<=started in )|(?<=works from )|(?<=backup=))"  # in `check`'s messages


def line_text(text: str, longest: int = _LONGEST_LINE) -> str:
    return printable(short(text, longest).expandtabs(4))


def class_text(names: Names, class_id: int) -> str:
    return printable(short(name_of(names, class_id), _LONGEST_NAME)) or f"class {class_id}"


def file_name(path: object) -> str:
    """Without its folders, which are nobody's business once the page is handed over."""
    return printable(re.split(r"[/\\]", str(path))[-1])


class FolderHider:
    """Turns `/home/ann/my.cfg` into `…/my.cfg`, and a folder alone into `…`, anywhere in a text.

    A path is known by its look. The folders of `paths` are known by name too, since one with a
    blank in it looks like two words, and one with a dot like a file.
    """

    def __init__(self, paths: Iterable[object]) -> None:
        self._folders = {_HIDDEN}
        for path in filter(None, map(path_of, [os.curdir, *paths])):
            for spelling in (path, os.path.abspath(path)):
                *parents, last = re.split(r"[/\\]", spelling)
                self._folders.update(parents if _FILE_NAME.fullmatch(last) else [*parents, last])
        odd = _one_of(name for name in self._folders if not _PLAIN.fullmatch(name))
        known = _one_of(self._folders - {"", ".", ".."})
        self._by_name = re.compile(
            rf"(?<!\w){odd}(?=[/\\])|(?<=[/\\]){odd}(?!\.?\w)|{_BEFORE_FOLDER}{known}(?!\.?\w)"
        )

    def __call__(self, text: str) -> str:
        text = _CUT_SHORT.sub(self._cut_folder, short(text, 2 * _LONGEST_LINE))
        text = self._by_name.sub(_HIDDEN, text)
        text = _ROOTED.sub(lambda found: _ending(found[0]) or _HIDDEN, text)
        return line_text(_RELATIVE.sub(lambda found: self._relative(found[0]), text))

    def _cut_folder(self, found: re.Match[str]) -> str:
        """A message may have cut a long path short in the middle of a folder's name."""
        return _HIDDEN if any(name.startswith(found[1]) for name in self._folders) else found[0]

    def _relative(self, path: str) -> str:
        """It may be no path at all, as in `batch/subdivisions`."""
        is_folder = _HIDDEN in path or file_name(path).rstrip(".") in self._folders
        return _ending(path) or (_HIDDEN if is_folder else path)


def _ending(path: str) -> str | None:
    """None unless the path ends in what looks like a file."""
    name = file_name(path)
    return f"{_HIDDEN}/{name}" if _FILE_NAME.fullmatch(name) else None


def _one_of(names: Iterable[str]) -> str:
    return "(?:{})".format("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
