"""Giving findings the commands that cure them. One command cures all that it can of a file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from darkcli.common.wording import either
from darkcli.darknet.cfg.document import Document
from darkcli.darknet.dialects import FORK_NAMES
from darkcli.darknet.findings import CURES, ERROR, FAILS, NOTE, Finding, Rule
from darkcli.project.discovery import Bundle
from darkcli.project.new_paths import new_folder
from darkcli.tools.check.labelled.list_file import expectations_of
from darkcli.tools.check.labelled.survey import Outcome
from darkcli.tools.check.records import Diagnostic
from darkcli.tools.check.rules.data import DataSubject
from darkcli.tools.check.subject import Cfg, Setting
from darkcli.tools.cures import file_words, retarget_command, shell_command

Found = list[tuple[Rule, Finding]]
_OTHER_CLASSES = "H011"
_LEAKS = ("C001", "C101")


def with_fix_command(found: Found, cfg: Document, bundle: Bundle, setting: Setting) -> Found:
    """It names the other files too, since they decide what is right; but one of each size."""
    if cfg.path is None or not any(finding.fix for _, finding in found):
        return found
    weights = dict(zip(setting.payloads, bundle.weights)).values()
    words = ["check", *file_words("cfg", cfg.file), *file_words("data", *bundle.data)]
    words += [*file_words("names", *bundle.names), *file_words("weights", *weights)]
    if setting.target:
        words += ["--target", FORK_NAMES[setting.target]]
    elif setting.dialect != "auto":
        words += ["--dialect", setting.dialect]
    command = shell_command(*words, "--fix")
    return [(by, f._replace(command=command) if f.fix else f) for by, f in found]


def with_retarget_command(found: Found, cfg: Cfg, names: str | None) -> Found:
    """`names` is the file of the classes that the cfg should have. Other errors must go first."""

    def is_cured(by: Rule, finding: Finding) -> bool:
        return bool(finding.settings or (by.code == _OTHER_CLASSES and names))

    cured = [(by, f) for by, f in found if is_cured(by, f)]
    errors = [f for by, f in found if (f.severity or by.severity) is ERROR and not is_cured(by, f)]
    if not cured or errors or not cfg.network:
        return found
    settings = [text for _, finding in cured for text in finding.settings]
    classes = []
    if names and any(by.code == _OTHER_CLASSES for by, _ in cured):
        classes = ["--to", names]  # which writes a schedule of its own
        settings = [text for text in settings if not text.startswith(("net.steps", "net.scales"))]
    command = retarget_command(cfg.document, cfg.setting.dialect_name, settings, *classes)
    return [(by, f._replace(command=command) if is_cured(by, f) else f) for by, f in found]


def with_dataset_command(
    of_model: Sequence[Diagnostic], survey: Outcome, subject: DataSubject, trained: bool
) -> list[Diagnostic]:
    """What was found in a model's files, and then in the pictures of its .data file.

    Splitting anew would move pictures that `trained` weights have seen into valid, and flatter
    them. A plain copy ends the leaks too, by moving them to train.
    """
    data, found = subject.data.document.file, survey.diagnostics
    if not survey.pictures or not _can_be_copied(subject, found):
        return [*of_model, *found]
    resplit = not trained and any(d.code in _LEAKS and d.copy is CURES for d in found)
    flags, output = ["--resplit", "--valid", "0.2"] if resplit else [], new_folder(data, "clean")
    command = shell_command("dataset", *file_words("data", data), *flags, "-o", output)
    options = "resplit=True, valid=0.2, " if resplit else ""
    call = either(
        shell=f"`{command}`",
        python=f"darkcli.inspect_dataset({data!r}, {options}output={output!r})",
    )

    def cured(d: Diagnostic) -> Diagnostic:
        hint = f"{d.hint}; or {call} writes a project that trains as it stands"
        return replace(d, hint=hint, command=command)

    def is_rewritten(d: Diagnostic) -> bool:
        return d.copy is CURES and d.file in (data, str(subject.names_path()))

    return [
        *(replace(d, command=command) if is_rewritten(d) else d for d in of_model),
        *(cured(d) if d.copy is CURES else d for d in found),
    ]


def _can_be_copied(subject: DataSubject, found: Sequence[Diagnostic]) -> bool:
    """`dataset` refuses what it could only guess the meaning of, so that must be fixed first."""
    lists = [key for key in ("train", "valid") if key in subject.data.entries]
    if not (expectations_of(subject).detector and all(map(subject.meant, lists))):
        return False
    blocked = any(d.copy is FAILS and d.severity is not NOTE for d in found)
    return bool(subject.names_path()) and not blocked
