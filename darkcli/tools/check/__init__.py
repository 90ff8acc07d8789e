"""The rules of `darkcli check`. They are imported when first run, so other commands start fast."""

from __future__ import annotations

from darkcli.darknet.cfg.document import Document
from darkcli.tools.check.records import Diagnostic
from darkcli.tools.check.registry import diagnose, find
from darkcli.tools.check.subject import Setting, examine

__all__ = ["Setting", "check_document"]


def check_document(document: Document, setting: Setting | None = None) -> list[Diagnostic]:
    """Everything that is wrong with a cfg, in the order of its lines. Any document will do."""
    return diagnose(find(examine(document, setting or Setting())), document.file, document.source)
