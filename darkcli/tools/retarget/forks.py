"""Keeping a cfg loadable in the forks that loaded it, though it is edited in one dialect."""

from __future__ import annotations

from darkcli.common.wording import option
from darkcli.darknet.cfg.document import Document
from darkcli.darknet.dialects import FORK_NAMES, Fork
from darkcli.darknet.findings import Severity
from darkcli.darknet.misreadings.view import fork_titles
from darkcli.darknet.network import Network
from darkcli.errors import warn
from darkcli.tools.check.records import Diagnostic
from darkcli.tools.check.subject import Setting, check_document

_LOADS_ALL_THE_SAME = "F004"  # a head from which the fork reports no boxes


def check_other_forks(old: Network, as_asked: Document, new: Document) -> None:
    """`as_asked` has only the caller's own edits, and `new` those of the classes too.

    A fork that the caller's edits rule out gets a warning. One that ours would is an error.
    """
    for fork, name in FORK_NAMES.items():
        if fork is old.dialect.fork or not (found := _refusal(new, fork)):
            continue
        if _refusal(old.document, fork):
            continue
        lost = f"{fork_titles(fork)} loads the old cfg, but not the new"
        if _refusal(as_asked, fork):
            warn(f"{lost}: line {found.line}: {found.message} ({found.hint})")
        else:
            hint = f"it reads the text otherwise: give {option('dialect', name)}, or fix the cfg"
            raise new.error(found.line, f"{lost}: {found.message}", hint)


def _refusal(document: Document, fork: Fork) -> Diagnostic | None:
    found = check_document(document, Setting(target=fork))
    errors = (d for d in found if d.severity is Severity.ERROR and d.code != _LOADS_ALL_THE_SAME)
    return next(errors, None)
