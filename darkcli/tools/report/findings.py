"""What `check` says of the model's files, and the cfg's lines to show it beside."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from darkcli.common.files import PathLike
from darkcli.darknet.cfg.document import Document
from darkcli.errors import DarkcliError
from darkcli.model.darknet import DarknetModel
from darkcli.project.data_file import PATH_KEYS, as_meant, as_read, read_data
from darkcli.project.discovery import Bundle
from darkcli.project.kinds import is_archive
from darkcli.tools.check.model import ModelCheck
from darkcli.tools.check.records import Diagnostic
from darkcli.tools.check.subject import Setting
from darkcli.tools.report.folders import FolderHider
from darkcli.tools.report.page import Facts, first_within
from darkcli.tools.report.words import file_text

_RANKS = ["error", "warning", "note"]
_MOST_LINES, _LINES_BYTES = 20_000, 500_000
_MOST_FINDINGS, _FINDINGS_BYTES = 500, 200_000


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
    gravest = sorted(diagnostics, key=lambda found: _RANKS.index(found.severity.value))
    findings = (
        {
            "file": file_text(found.file),
            "line": found.line,
            "in_cfg": found.file == document.file,
            "severity": found.severity.value,
            "code": found.code,
            "message": hide.message(found.message),
            "hint": hide.message(found.hint),
        }
        for found in gravest[:_MOST_FINDINGS]
    )
    lines = (hide.line(line.rstrip("\r\n")) for line in document.lines[:_MOST_LINES])
    return {
        "lines": first_within(lines, _LINES_BYTES),
        "line_count": len(document.lines),
        "findings": first_within(findings, _FINDINGS_BYTES),
        "finding_counts": {rank: sum(d.severity == rank for d in diagnostics) for rank in _RANKS},
    }
