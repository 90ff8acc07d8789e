"""Applying the fixes that findings carry."""

from __future__ import annotations

from collections.abc import Collection
from difflib import diff_bytes, unified_diff
from io import BytesIO

from darkcli.common.text import printable
from darkcli.darknet.cfg.document import Document
from darkcli.darknet.cfg.edit import Edit, apply_edits
from darkcli.errors import note
from darkcli.tools.check.registry import find
from darkcli.tools.check.subject import Setting, examine

_MOST_ROUNDS = 10  # one fix can bring another to light, but no chain of them is this long


def fix_document(
    document: Document, setting: Setting, codes: Collection[str]
) -> tuple[Document, int]:
    """The document once nothing with one of `codes` is left to fix, and the number of fixes."""
    count = 0
    for _ in range(_MOST_ROUNDS):
        found = find(examine(document, setting))
        fixes = [finding.fix for by, finding in found if finding.fix and by.code in codes]
        if not fixes:
            break
        if rewrite := next((fix for fix in fixes if callable(fix)), None):
            document, count = rewrite(document), count + 1
            continue
        edits: dict[int, Edit] = {}  # a second fix of the same line waits for the next round
        for fix in fixes:
            if not callable(fix) and not any(edit.line in edits for edit in fix):
                edits.update((edit.line, edit) for edit in fix)
                count += 1
        document = apply_edits(document, edits.values())
    return document, count


def patch_of(before: Document, after: Document) -> bytes:
    """A unified diff of the files' bytes."""
    old, new = (BytesIO(bytes(document)).readlines() for document in (before, after))
    if before.encoding.wide or before.lines[0].endswith("\r"):
        note(f"{before.file} would be saved as UTF-8 with LF endings, which no patch can show")
        old, new = ([f"{x.rstrip()}\n".encode() for x in d.lines] for d in (before, after))
    name = printable(before.file).encode()
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in diff_bytes(unified_diff, old, new, name, name)
    )
