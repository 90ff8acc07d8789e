"""The rules of `darkcli check`. They are imported when first run, so other commands start fast."""

from __future__ import annotations

from darkcli.cfg.document import Document
from darkcli.diagnostics import Diagnostic
from darkcli.lint.registry import diagnose, find
from darkcli.lint.subject import Setting, examine

__all__ = ["Setting", "check_document"]


def check_document(document: Document, setting: Setting | None = None) -> list[Diagnostic]:
    """Everything that is wrong with a cfg, in the order of its lines. Any document will do."""
    return diagnose(find(examine(document, setting or Setting())), document.file, document.source)
