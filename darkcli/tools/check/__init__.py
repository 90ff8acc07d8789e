"""Finding what is wrong with a model's files, as Darknet would open them."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

from darkcli.common.arguments import as_list, check_choice, check_path
from darkcli.common.files import File, PathLike, is_missing, label, path_of
from darkcli.common.outputs import Outputs
from darkcli.common.text import warn_of_guess
from darkcli.common.wording import command, listed, option, plural
from darkcli.darknet.bundled import is_bundled, open_cfg
from darkcli.darknet.cfg.document import Document, read_document
from darkcli.darknet.dialects import FORK_NAMES
from darkcli.darknet.gpu_memory import gpu_bytes
from darkcli.darknet.network.purpose import needs_cfg
from darkcli.engines import is_exported
from darkcli.errors import DarkcliError, note
from darkcli.project.discovery import Bundle, bundles_of, cfg_of_data, is_foreign
from darkcli.project.kinds import backbone_layers, is_checkpoint
from darkcli.project.locate import cfg_named_like
from darkcli.project.record import sort_files
from darkcli.tools.check.commands import with_dataset_command
from darkcli.tools.check.labelled.survey import Surveyor
from darkcli.tools.check.model import ModelCheck
from darkcli.tools.check.records import CheckResult, Diagnostic
from darkcli.tools.check.registry import chosen_codes
from darkcli.tools.check.subject import Setting, patch_of

FORKS = {name: fork for fork, name in FORK_NAMES.items()}


def check(
    *paths: PathLike,
    cfg: File | None = None,
    weights: PathLike | None = None,
    names: PathLike | None = None,
    target: str | None = None,
    dialect: str = "auto",
    gpu: int | str | None = None,
    select: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
    fix: bool = False,
    diff: bool = False,
    skip_foreign: bool = False,
) -> CheckResult:
    """Check cfgs, weights, names and .data files, and folders of them.

    `cfg`, `weights` and `names` take files under any other name. `target` is the fork that must
    run them: "alexeyab", "pjreddie" or "hank-ai". `select` and `ignore` take rules' codes or their
    beginnings. `fix` corrects cfgs in place; `diff` gives the changes as a patch instead. A single
    model that cannot be read raises; of several, such ones are the result's `failures`.
    `skip_foreign` passes over given cfgs that are other programs', as is always done in folders.
    `gpu` is the memory of the card that training must fit, in bytes or like "8GB".
    """
    for path in paths:
        check_path("each of paths", path)
    check_path("cfg", cfg, optional=True, stream=True)
    check_path("weights", weights, optional=True)
    check_path("names", names, optional=True)
    setting = _setting(target, dialect, gpu)
    codes = chosen_codes(_codes("select", select), _codes("ignore", ignore))
    streamed = open_cfg(cfg) if cfg is not None and not path_of(cfg) else None
    if streamed and fix and not diff:
        raise DarkcliError("a stream cannot be fixed in place", hint=f"use {option('diff', True)}")
    named = {
        "cfg": label(cfg) if cfg else None,
        "weights": path_of(weights),
        "names": path_of(names),
    }
    files, folders = _sort_paths(list(map(label, paths)), named)
    foreign = dict.fromkeys(filter(is_foreign, files["cfg"] if skip_foreign else ()))
    files["cfg"] = [path for path in files["cfg"] if path not in foreign]
    if len(files["data"]) == 1 and not (files["cfg"] or folders or fix or diff):
        files["cfg"] += filter(None, [cfg_of_data(files["data"][0], setting.dialect_name)])
    bundles, skipped = bundles_of(files, folders, setting.dialect_name)
    checkpoints = {path for bundle in bundles for path in bundle.weights if is_checkpoint(path)}
    checkpoints -= set(files["weights"])
    if gpu is not None and not any(bundle.cfg for bundle in bundles):
        raise DarkcliError(f"{option('gpu')} needs a cfg", hint="name the one that is trained")
    found, checked, failures, patches, unmatched = [], [], [], [], []
    surveyor = Surveyor(codes)
    for bundle in bundles:
        try:
            document = streamed if streamed and bundle.cfg == streamed.file else _read_cfg(bundle)
            model = ModelCheck(bundle, document, setting, checkpoints)
            diagnostics, patch = _check(model, codes, fix, diff)
            diagnostics, pictures = _with_pictures(diagnostics, model, surveyor)
        except DarkcliError as error:
            if len(bundles) == 1:
                raise
            failures.append(error)
        else:
            found += [diagnostic for diagnostic in diagnostics if diagnostic.code in codes]
            checked.append(replace(model.checked(), pictures=pictures))
            patches.append(patch)
            unmatched += [bundle] if model.unmatched else []
    _note_unmatched(unmatched)
    return CheckResult(
        diagnostics=list(dict.fromkeys(found)),
        checked=checked,
        unpaired=[path for b in bundles if not b.cfg for path in (*b.weights, *b.names, *b.data)],
        skipped=[*foreign, *skipped],
        failures=failures,
        patch=b"".join(patches),
    )


def check_bundle(bundle: Bundle, gpu: int | str | None = None) -> list[Diagnostic]:
    """What a check of their folder finds in the files of one model."""
    checkpoints = set(filter(is_checkpoint, bundle.weights))
    model = ModelCheck(bundle, _read_cfg(bundle), _setting(None, "auto", gpu), checkpoints)
    found, _ = _with_pictures(model.diagnostics(), model, Surveyor(chosen_codes((), ())))
    return list(dict.fromkeys(found))


def _with_pictures(
    found: list[Diagnostic], model: ModelCheck, surveyor: Surveyor
) -> tuple[list[Diagnostic], int]:
    """Adds what is wrong in the lists of its .data files; and counts their pictures."""
    surveys = [surveyor.follow(data) for data in model.judged]
    trained = any(backbone_layers(path) is None for path in model.bundle.weights)
    for data, survey in zip(model.judged, surveys):
        found = with_dataset_command(found, survey, data, trained)
    return found, sum(survey.pictures for survey in surveys)


def _sort_paths(
    paths: Sequence[str], named: Mapping[str, str | None]
) -> tuple[dict[str, list[str]], list[str]]:
    """The files by kind, among them those that are `named` as one, and the folders."""
    for given in filter(is_exported, [*paths, *named.values()]):
        raise needs_cfg(given, command("check"))
    for path in filter(is_missing, paths):
        raise DarkcliError("there is no such file", file=path)
    files = sort_files(paths)
    folders = files.pop("input")
    for path in filterfalse(os.path.isdir, folders):
        ways = listed([option("cfg", path), option("weights"), option("names")], "or")
        hint = f"say what it is with {ways}"
        raise DarkcliError("its name does not say what it is", hint=hint, file=path)
    files = {kind: [*filter(None, [named.get(kind)]), *own] for kind, own in files.items()}
    if not folders and not any(files.values()):
        raise DarkcliError("there is nothing to check", hint="name a cfg, other files or a folder")
    return files, folders


def _setting(target: str | None, dialect: str, gpu: int | str | None) -> Setting:
    check_choice("target", target, FORKS)
    check_choice("dialect", dialect, ["auto", *FORKS])
    computes_as = "alexeyab" if target == "hank-ai" else target
    if target and dialect not in ("auto", target, computes_as):
        raise DarkcliError(f"{option('dialect', dialect)} contradicts {option('target', target)}")
    card = None if gpu is None else gpu_bytes(gpu)
    return Setting(dialect, FORKS[target] if target else None, gpu=card)


def _codes(name: str, codes: str | Iterable[str]) -> list[str]:
    texts = [codes] if isinstance(codes, str) else as_list(name, codes, "codes such as 'H,W101'")
    return [code for text in texts for code in str(text).replace(",", " ").split()]


def _read_cfg(bundle: Bundle) -> Document | None:
    if bundle.cfg is None:
        return None
    document = read_document(bundle.cfg)
    if document.sections:
        warn_of_guess(document.text, document.encoding, document.file)
    return document


def _check(
    model: ModelCheck, codes: Collection[str], fix: bool, diff: bool
) -> tuple[list[Diagnostic], bytes]:
    """What is left after fixing; but with `diff`, what is in the files as they are, and a patch."""
    before, patch = model.document, b""
    found = model.diagnostics() if diff or not fix else None
    count = model.fix(codes) if fix or diff else 0
    if count and before and model.document:
        if diff:
            patch = patch_of(before, model.document)
        else:
            Outputs(overwrite=True).write(before.file, bytes(model.document))
            note(f"fixed {plural(count, 'fault')} in {before.file}")
    return model.diagnostics() if found is None else found, patch


def _note_unmatched(bundles: Iterable[Bundle]) -> None:
    by_reason: dict[str, list[str]] = {}
    for bundle in bundles:
        for path in bundle.weights:
            why = f"{bundle.cfg} gives no network" if bundle.cfg else "no cfg goes with it"
            if not bundle.cfg and (cfg := cfg_named_like(Path(path))):
                why += f"; add {cfg.name if is_bundled(cfg) else cfg} to check it all"
            by_reason.setdefault(why, []).append(path)
    for why, (path, *others) in by_reason.items():
        more = f" (likewise {listed(others, limit=2)})" if others else ""
        note(f"only the header of {path} was checked, since {why}{more}")
