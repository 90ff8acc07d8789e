"""What `check` says of the model's files, and the cfg's lines to show it beside.

The author's folders are taken out of both. A path with blanks has no end that can be seen. So it
is hidden up to something that is sure to end it, such as `/my.cfg`, or else with all that follows.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from darkcli.common.files import PathLike, path_of
from darkcli.common.paths import file_name
from darkcli.common.text import printable
from darkcli.common.wording import short
from darkcli.darknet.cfg.document import Document
from darkcli.errors import DarkcliError
from darkcli.model.darknet import DarknetModel
from darkcli.project.data_file import PATH_KEYS, as_meant, as_read, read_data
from darkcli.project.discovery import Bundle
from darkcli.project.kinds import is_archive
from darkcli.tools.check.grouping import group_diagnostics
from darkcli.tools.check.model import ModelCheck
from darkcli.tools.check.records import Diagnostic
from darkcli.tools.check.subject import Setting
from darkcli.tools.report.page import LONGEST_LINE, Facts, file_text, first_within, line_text

_RANKS = ["error", "warning", "note"]
_MOST_LINES, _LINES_BYTES = 20_000, 500_000
_MOST_FINDINGS, _FINDINGS_BYTES = 500, 200_000

_LONGEST_PARAGRAPH = 1200

_HIDDEN = "…"
_ENDINGS = "cfg|weights|backup|names|labels|list|data|tree|map|txt|json|ya?ml|npz|npy|png|jpe?g"
_PART = r"""[^\s/\\'"`=,;:()<>]+"""  # of a path
_FILE = rf"[^\s/\\]+\.(?i:{_ENDINGS}|conv\.\d+)"  # ann.lee is a folder
_START = r"(?<![\w/\\.…)-])(?!(?<=http:)//|(?<=https:)//|(?<=<)/\w+>)"  # in no word, URL or tag
_ROOT = (
    rf"(?:{_START}(?:[A-Za-z]:|~[\w.-]*|\.\.?|…|\$\w+|file:)?"
    r"|(?<![\x00-\x7f])(?:~\w*|(?=/[A-Za-z]+/|\\\\)))"  # Chinese puts no blank before a path
    r"(?=[/\\]+[^\s/\\])(?!/\d[^/\\]*$)"  # `416 / 32` and `416 /32` are sums
)
_LAST = r"(?![^/\\]*[^\s/\\=:][/\\])"  # the next slash, if there is one, starts another path
_RELATIVE = re.compile(rf"{_START}(?:{_PART}[/\\])+{_PART}")
_DEEP = re.compile(r"[/\\][^\W\d].*[/\\]")  # `from/home/AnnLee`, as Darknet drops a line's blanks
_PLAIN = re.compile(r"[A-Za-z0-9_~-]*:?|\.+")  # a folder's name that needs no help
_BEFORE_FOLDER = "(?:(?<=started in )|(?<=works from )|(?<=backup=))"  # in `check`'s messages


def diagnose(model: DarknetModel, data: PathLike | None) -> list[Diagnostic]:
    files = model.files
    weights = None if model.path is None or is_archive(model.path) else model.path
    companions = ([str(path)] if path else [] for path in (weights, files.names_path, data))
    bundle = Bundle(files.document.file, *companions)
    return ModelCheck(bundle, files.document, Setting(files.dialect)).diagnostics()


def paths_of(model: DarknetModel, data: PathLike | None) -> Iterator[object]:
    """Those that a finding may quote: the model's files, and the paths that are written in them."""
    files = model.files
    yield from (files.document.path, model.path, files.names_path, data)
    entries = [entry for section in files.document.sections for entry in section.entries]
    entries = [entry for entry in entries if entry.key in ("tree", "map")]
    if data:
        with suppress(DarkcliError):  # which is a finding
            entries += [e for key, e in read_data(data).entries.items() if key in PATH_KEYS]
    for entry in entries:
        yield from (as_meant(entry), as_read(entry))


def cfg_facts(document: Document, diagnostics: Sequence[Diagnostic], hide: FolderHider) -> Facts:
    """The cfg's first lines, and the findings; the gravest ones if there are too many."""
    lines = (hide.line(line.rstrip("\r\n")) for line in document.lines[:_MOST_LINES])
    return {
        "lines": first_within(lines, _LINES_BYTES),
        "line_count": len(document.lines),
        "findings": finding_facts(diagnostics, hide, document.file),
        "finding_counts": {rank: sum(d.severity == rank for d in diagnostics) for rank in _RANKS},
    }


def finding_facts(
    diagnostics: Sequence[Diagnostic], hide: FolderHider, cfg: str | None = None
) -> list[Facts]:
    """Each has the number of its group. Repeats come last, so they crowd out no other fault."""
    groups = group_diagnostics(diagnostics)
    counts = [len(group.diagnostics) for group in groups]
    firsts = [(number, group.first) for number, group in enumerate(groups)]
    repeats = [(n, found) for n, group in enumerate(groups) for found in group.diagnostics[1:]]
    findings = (
        {
            "group": number,
            "places": counts[number],
            "file": _HIDDEN if os.path.isdir(found.file) else file_text(found.file),
            "line": found.line,
            "in_cfg": found.file == cfg,
            "severity": found.severity.value,
            "code": found.code,
            "message": hide.message(found.message),
            "hint": hide.message(found.hint),
        }
        for number, found in (firsts + repeats)[:_MOST_FINDINGS]
    )
    return first_within(findings, _FINDINGS_BYTES)


class FolderHider:
    """Turns `/home/ann/my.cfg` into `…/my.cfg`, and a folder alone into `…`.

    The names in `paths` show where a path ends in a message, so that the rest of it is kept, and
    where a relative path starts. With the `home` of a project, messages name what lies in that
    folder from there, and so keep their relative paths.
    """

    def __init__(self, paths: Iterable[object], home: str | None = None) -> None:
        self._home = home
        self._folders = {_HIDDEN}
        files: set[str] = set()
        for path in filter(None, map(path_of, [os.curdir, *paths])):
            for spelling in (path, os.path.abspath(path)):
                *parents, last = re.split(r"[/\\]", spelling)
                self._folders.update(parents)
                is_file = re.search(rf"{_FILE}$", last[-20:]) and not os.path.isdir(path)
                (files if is_file else self._folders).add(last)
        odd = _one_of(name for name in self._folders if not _PLAIN.fullmatch(name))
        known = _one_of(self._folders - {"", ".", ".."})
        self._by_name = re.compile(
            rf"(?<!\w){odd}(?=[/\\])|(?<=[/\\]){odd}(?!\.?\w)|{_BEFORE_FOLDER}{known}(?!\.?\w)"
        )
        file = rf"(?P<file>{_one_of(files)}|{_FILE})"
        self._in_line = _rooted(file + _LAST)
        self._in_message = _rooted(rf"(?:{known}|(?=,)|[^/\\]*\.\.\.(?=\s)){_LAST}|{file}")

    def line(self, text: str) -> str:
        """Of a cfg, whose comments may hold any path at all."""
        return self._hide(self._in_line, text)

    def message(self, text: str) -> str:
        if self._home is None:
            return self._hide(self._in_message, text)
        home = rf"(?<![\w/\\]){re.escape(self._home)}"
        text = re.sub(rf"{home}(?=[;,:)]|\.?$|\. | and )", "the project's folder", text)
        text = re.sub(rf"{home}[/\\]", "", text)
        text = self._by_name.sub(_HIDDEN, short(text, _LONGEST_PARAGRAPH))
        return printable(self._in_message.sub(lambda found: _hidden(found["file"]), text))

    def _hide(self, rooted: re.Pattern[str], text: str) -> str:
        # The patterns take quadratic time, so the text is cut first.
        text = self._by_name.sub(_HIDDEN, short(text, 2 * LONGEST_LINE))
        text = rooted.sub(lambda found: _hidden(found["file"]), text)
        return line_text(_RELATIVE.sub(lambda found: self._relative(found[0]), text))

    def _relative(self, path: str) -> str:
        """It may be no path at all, as in `batch/subdivisions`."""
        name = file_name(path)
        if path.startswith(_HIDDEN):
            return path  # it is done
        if re.fullmatch(rf"{_FILE}\.?", name):
            return _hidden(name)
        is_folder = _HIDDEN in path or _DEEP.search(path) or name.rstrip(".") in self._folders
        return _HIDDEN if is_folder else path


def _rooted(last_name: str) -> re.Pattern[str]:
    """A path up to such a name; or else to the quote that closes it, or to the end of the text."""
    ended = rf".*?[/\\](?:{last_name})(?![\w/\\-]|\.\w)"
    quoted = r'(?<=").*(?=")|(?<=`).*(?=`)'
    return re.compile(rf"(?={_ROOT})(?:{ended}|{quoted}|.*)", re.DOTALL)


def _hidden(file: str | None) -> str:
    return f"{_HIDDEN}/{file}" if file else _HIDDEN


def _one_of(names: Iterable[str]) -> str:
    """With no names it matches nothing."""
    return "(?:{})".format("|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)")
