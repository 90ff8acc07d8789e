"""What `check` gives back."""

from __future__ import annotations

from typing import NamedTuple

from darkcli.darknet.findings import Severity


class Diagnostic(NamedTuple):
    """One finding of `darkcli check`. `source` is the text of its line."""

    file: str
    line: int | None
    severity: Severity
    code: str
    message: str
    hint: str = ""
    source: str = ""
    fixable: bool = False
