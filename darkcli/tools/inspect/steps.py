"""What an owner does next, besides fixing faults: prepare and train, or improve and use."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from darkcli.common.wording import plural
from darkcli.darknet.bundled import is_bundled
from darkcli.darknet.dialects import PJ
from darkcli.darknet.findings import ERROR, NOTE
from darkcli.darknet.layers.head import AnchorHead
from darkcli.predict.records import thresh_text
from darkcli.project.data_file import is_inside
from darkcli.project.kinds import backbone_layers
from darkcli.project.locate import cfg_named_like
from darkcli.project.new_paths import new_file, new_folder, written_copy
from darkcli.project.pairing import project_folder
from darkcli.tools.check.grouping import Group
from darkcli.tools.cures import file_words, shell_command
from darkcli.tools.evaluate.records import Evaluation
from darkcli.tools.inspect.facts import scored_on_new_pictures
from darkcli.tools.inspect.fixing import fixing_steps, inspect_command
from darkcli.tools.inspect.parts import Parts
from darkcli.tools.inspect.records import Step
from darkcli.tools.inspect.sampling import likeliest_checkpoints

_USABLE = 0.1  # the least score at which trying and exporting a model is worth a step
_PERFECT = 0.99  # the score from which using it comes before improving it
_STARTER = "yolov4-tiny"


def next_steps(parts: Parts, groups: Sequence[Group]) -> list[Step]:
    cause = parts.scoring_fault
    steps = [Step(f"The scores are wrong: {cause.message}; {cause.hint}.")] if cause else []
    at_max_batches = [group for group in groups if group.first.code == "W106"]
    steps += fixing_steps(parts, [group for group in groups if group not in at_max_batches])
    has_score = parts.best is not None and scored_on_new_pictures(parts.best)
    if not has_score:
        steps += _completing(parts)
    broken = {group.first.file for group in groups if group.first.severity is ERROR}
    if parts.network and parts.files.cfg not in broken:
        steps += _training(parts)
        if parts.sound_checkpoints and "eval" not in parts.failures:
            steps += _after_training(parts)
    if has_score:  # so what it lacks matters only for more training
        steps += _completing(parts)
    if parts.has_labels:  # it matters only to someone who trains on from those weights
        steps += fixing_steps(parts, at_max_batches)
    if others := parts.choice.others:
        command = inspect_command(parts, others[0].cfg, others[0].data)
        if all(step.command != command for step in steps):
            steps.append(Step("If you meant another of this folder's projects, name it.", command))
    return steps


def _completing(parts: Parts) -> Iterator[Step]:
    """Supplying what the project lacks: labels, a .data file or a cfg."""
    files, info, source = parts.files, parts.dataset, parts.project.path
    is_outside = files.cfg and not is_inside(files.cfg, parts.choice.home)
    if files.cfg and is_outside and not (files.data or info or is_bundled(Path(files.cfg))):
        folder = file_words("data", os.path.relpath(project_folder(files.cfg)))
        yield Step("This is part of a project. Inspect it all.", shell_command("inspect", *folder))
    elif not parts.has_labels:
        is_absent = info and all(split.missing == split.pictures for split in info.splits)
        if "dataset" not in parts.failures and not is_absent and (info or files.cfg):
            need = "a score" if parts.checkpoints else "training"
            yield Step(f"Add labelled pictures, which {need} needs; any usual format will do.")
    elif info and source and info.dataset.has_boxes:
        has_valid = any(split.name == "valid" for split in info.splits[1:])
        if not (files.data and has_valid) and "dataset" not in parts.failures:
            yield from _writing_project(parts, source, has_valid)
    if files.cfg:
        return
    names = parts.project.names.files
    if files.weights:
        yield Step("Add the cfg that the weights were trained with; they cannot be run without it.")
    elif files.data and names and (not info or info.dataset.has_boxes):
        output = new_folder(files.data, "model")
        words = [_STARTER, "--to", str(names[0]), "--no-weights"]
        why = f"Training needs a cfg. Unless you have one, make {_STARTER}'s fit these classes."
        yield Step(why, shell_command("retarget", *words, "-o", output))


def _writing_project(parts: Parts, source: str, has_valid: bool) -> Iterator[Step]:
    data, info = parts.files.data, parts.dataset
    if any((found.command or "").startswith("darkcli dataset") for found in parts.checked):
        return  # that comes first
    original = data or parts.choice.home
    if copy := written_copy(original, "clean", "obj.data"):
        words = file_words("data", *filter(None, [os.path.dirname(copy), parts.files.cfg]))
        yield Step(f"Go on with the copy in {copy}.", shell_command("inspect", *words))
        return
    why = "Write the pictures and labels as a project that Darknet trains on"
    if data:
        why = "Only pictures that were not trained on give a true score, so train on a copy"
    if not has_valid:
        why += ", with a fifth set aside for validation"
    elif info and info.leaks:
        why += ", without the leaks between its splits"
    valid = [] if has_valid else ["--valid", "0.2"]
    words = [*file_words("data", source), *valid, "-o", new_folder(original, "clean")]
    yield Step(f"{why}.", shell_command("dataset", *words))


def _training(parts: Parts) -> Iterator[Step]:
    cfg, data, network, log = parts.files.cfg, parts.files.data, parts.network, parts.log
    if not (cfg and data and network and parts.has_labels and parts.project.data):
        return
    if parts.sound_checkpoints:
        last = [path for path in parts.sound_checkpoints if Path(path).stem.endswith("_last")]
        if last and log and log.state == "unfinished" and not parts.log_mismatch():
            why = "Training is unfinished. Unless it still runs, resume it"
            if any(Path(path).stem.endswith("_best") for path in parts.checkpoints):
                why += "; but first copy _best, which Darknet will overwrite"
            yield _darknet(parts, why, last)
        return
    if any(isinstance(head, AnchorHead) for head in network.heads):
        words = [*file_words("data", data), *file_words("cfg", cfg)]
        why = "Before training, see how well the anchors fit these labels."
        yield Step(why, shell_command("anchors", *words))
    if not parts.gpu:
        why = "See whether training fits your GPU; put its memory in place of 8GB."
        yield Step(why, shell_command("summary", *file_words("cfg", cfg), "--gpu", "8GB"))
    faults = [found for found in parts.checked if found.severity is not NOTE]
    if not any(found.command for found in faults):  # or else other files are to be trained with
        backbones = [path for path in parts.files.weights if backbone_layers(path) is not None]
        why = "Once the faults are fixed, train" if faults else "Train"
        why += "" if backbones else "; it goes faster with a backbone's weights after the cfg"
        yield _darknet(parts, why, backbones)


def _darknet(parts: Parts, why: str, weights: Sequence[str]) -> Step:
    """It has to be started where the paths of the .data file count from."""
    data, network = parts.project.data, parts.network
    assert data and network and parts.files.cfg
    paths = [str(data.path), parts.files.cfg, *weights[:1]]
    words = ["darknet", "detector" if network.finds_boxes else "classifier", "train"]
    words += [os.path.relpath(path, data.start) for path in paths]
    if network.dialect.fork is not PJ:
        words += ["-dont_show", *(["-map"] if network.finds_boxes and data.opened("valid") else [])]
    line = f"{shlex.join(words)} 2>&1 | tee -a train.log"
    if os.path.abspath(data.start) != os.getcwd():
        line = f"(cd {shlex.join(file_words('data', str(data.start)))} && {line})"
    return Step(f"{why}: {line}", brief=f"{why}.", darknet=line)


def _after_training(parts: Parts) -> list[Step]:
    best, steps = parts.best, []
    if parts.sample:
        named = parts.files[:2] if parts.choice.others else (None, None)
        why = "Only a sample was scored. Score everything before you choose."
        steps.append(Step(why, inspect_command(parts, *named, "--all")))
    weights = (best and best.weights) or likeliest_checkpoints(parts.sound_checkpoints, 1)[0]
    scored = _scoring_words(parts, weights)
    using = _using(parts, weights, scored)
    if not best or parts.scoring_fault:
        return [*steps, *using]
    improving = _improving(parts, best, scored)
    return [*steps, *using, *improving] if best.score >= _PERFECT else [*steps, *improving, *using]


def _improving(parts: Parts, best: Evaluation, scored: Sequence[str]) -> Iterator[Step]:
    """`scored` is the arguments with which `eval` scores the same."""
    log = None if parts.log_mismatch() else parts.log
    for found in log.diagnostics if log else ():
        if found.severity is NOTE:  # the others are among the faults
            yield Step(f"In training, {found.message}: {found.hint}.")
    if not best.errors:
        yield Step("See which classes it confuses.", shell_command("eval", *scored))
        return
    if scored_on_new_pictures(best):
        yield Step(best.errors.advice, shell_command("eval", *scored))
    fixes, data = str(Path(parts.choice.home, "fixes.csv")), parts.files.data
    if not best.errors.fixes:
        return
    if not os.path.lexists(fixes):
        count = plural(len(best.errors.fixes), "correction")
        why = f"The model proposes {count} of the labels. Write the list, and review it."
        output = new_file(parts.choice.home, "fixes.csv")
        yield Step(why, shell_command("eval", *scored, "--fixes", output))
    elif data and not written_copy(data, "clean", "obj.data"):
        why = f"Once you have deleted the wrong rows of {fixes}, apply the others to a copy."
        words = [*file_words("data", data), "--apply", fixes, "-o", new_folder(data, "clean")]
        yield Step(why, shell_command("dataset", *words))


def _using(parts: Parts, weights: str, scored: Sequence[str]) -> Iterator[Step]:
    best, network, home = parts.best, parts.network, parts.choice.home
    model, is_usable = _model_words(parts, weights), not best or best.score >= _USABLE
    tool = "detect" if network and network.finds_boxes else "classify"
    can_try, picture = is_usable and network and network.classes, _example(parts)
    if can_try and not picture:
        yield Step(f"To try it, put a picture into the folder, or give one to `darkcli {tool}`.")
    elif can_try and picture:
        why, words = "Try it on a picture.", [*model, *file_words("data", picture)]
        if best and (own := best.best_by_class):
            why = f"Use a threshold for each class, which adds {own.lead.lead:.1%} to F1."
            words += ["--thresh", thresh_text(own.thresh, own.class_thresh)]
        elif best and best.best:
            why = "Try it on a picture, at the threshold that gives the best F1."
            words += ["--thresh", thresh_text(best.best.thresh)]
        yield Step(why, shell_command(tool, *words))
    why, words = "See its layers and weights on one page.", model
    if best:
        why = "See the scores and the worst pictures on one page."
        words = [*scored, *(["--eval"] if scored[1:] else [])]
    yield Step(why, shell_command("report", *words, "-o", new_file(home, "report.html")))
    if is_usable and find_spec("onnx") and find_spec("onnxruntime"):
        words = [*model, "-o", new_file(home, f"{Path(weights).stem}.onnx")]
        yield Step("Export it, to run without Darknet.", shell_command("export", *words))
    elif is_usable:
        yield Step("To export it, install darkcli's extra `onnx`, `tflite` or `ncnn`.")


def _model_words(parts: Parts, weights: str) -> list[str]:
    """Without the cfg, if the weights lead to it."""
    cfg, found = parts.files.cfg or "", cfg_named_like(Path(weights))
    words = [] if found and os.path.samefile(found, cfg) else file_words("cfg", cfg)
    return [
        *words,
        *file_words("weights", weights),
        *file_words("data", *filter(None, [parts.names])),
    ]


def _scoring_words(parts: Parts, weights: str) -> list[str]:
    """Just the folder, if other commands would take the same files from it and score no more."""
    files, is_whole = parts.files, parts.sound_checkpoints == parts.checkpoints and not parts.sample
    if is_whole and files.data and files.is_paired and not parts.choice.others:
        return file_words("data", parts.choice.folder)
    source = file_words("data", parts.project.path or "")
    return list(dict.fromkeys([*_model_words(parts, weights), *source]))


def _example(parts: Parts) -> str | None:
    """A picture that is there; if it can be, one for validation that shows something."""
    splits = parts.dataset.dataset.splits if parts.dataset else []
    ordered = sorted(splits, key=lambda split: split.name != "valid")
    pictures = [own for split in ordered for own in split.pictures]
    failed = {own.input for own in parts.best.failed} if parts.best else set()
    pictures.sort(key=lambda own: not len(own.class_ids) or own.path in failed)
    return next((own.path for own in pictures if os.path.isfile(own.path)), None)
