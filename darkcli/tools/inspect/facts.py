"""What a project is and how it stands, in words."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence

from darkcli.common.wording import bytes_text, listed, plural, short
from darkcli.darknet.findings import ERROR, WARNING
from darkcli.darknet.gpu_memory import training_of
from darkcli.predict.records import thresh_text
from darkcli.tools.check.grouping import Group
from darkcli.tools.dataset.counts import SplitCounts
from darkcli.tools.dataset.dividing import leaks_text
from darkcli.tools.evaluate.records import Evaluation
from darkcli.tools.inspect.parts import Parts


def verdict(parts: Parts, groups: Sequence[Group]) -> str:
    """Such as `a detector with an mAP of 95.6%; 1 error and 2 warnings`."""
    counts = Counter(group.first.severity for group in groups)
    faults = [plural(counts[kind], kind.value) for kind in (ERROR, WARNING) if counts[kind]]
    if faults or parts.files.cfg or parts.files.data:
        return f"{_subject(parts)}; {listed(faults) or 'no faults found'}"
    return _subject(parts)


def _subject(parts: Parts) -> str:
    files, network, best = parts.files, parts.network, parts.best
    if not files.cfg:
        if parts.has_labels:
            return "labelled pictures without a cfg"
        if files.data or files.weights:
            return "a .data file without a cfg" if files.data else "weights without a cfg"
        return "pictures without a cfg" if parts.failures else "pictures without labels"
    what = "a network"
    if network and network.classes:
        what = "a detector" if network.finds_boxes else "a classifier"
    if not best:
        return f"{what}, not scored" if parts.checkpoints else f"{what} without trained weights"
    if not scored_on_new_pictures(best) or parts.scoring_fault:
        return f"{what} with no score to trust"
    metric = "a top-1" if best.metric == "top" else "an mAP"
    about = "about " if parts.sample and parts.sample.pictures < parts.sample.of_pictures else ""
    return f"{what} with {metric} of {about}{best.score:.1%}"


def scored_on_new_pictures(scores: Evaluation) -> bool:
    return not scores.leaked or scores.without_leaked is not None


def facts(parts: Parts) -> dict[str, str]:
    found = {
        "Network": _network(parts),
        "Classes": _classes(parts),
        "Pictures": _pictures(parts),
        "Data": _state_of_data(parts),
        "Training": _training(parts),
        "Checkpoints": _checkpoints(parts),
        "Best": _best(parts),
        "Also here": _others(parts),
    }
    return {heading: "; ".join(said) for heading, own in found.items() if (said := list(own))}


def _network(parts: Parts) -> Iterator[str]:
    cfg, network = parts.files.cfg, parts.network
    if not (cfg and network):
        yield f"{cfg} gives no network" if cfg else "no cfg found"
        return
    shape = network.input_shape
    size = f"{shape.w}x{shape.h}, {plural(len(network.layers), 'layer')}"
    yield f"{cfg}: {size}, {network.flops / 1e9:.3g} BFLOPs"
    training = training_of(network)
    batch = f" with batch={training.batch}" if training.batch_assumed else ""
    needed = bytes_text(training.bytes + training.allowance)
    yield f"training{batch} takes about {needed} of GPU memory"


def _classes(parts: Parts) -> Iterator[str]:
    names = parts.dataset.dataset.names if parts.dataset else parts.project.names.names
    names = names if any(names) else parts.model_names or names
    if named := [short(name, 24) for name in names if name]:
        yield f"{len(names):,}: {listed(named, limit=5)}"
    elif count := (parts.network and parts.network.classes) or len(names):
        yield f"{count:,}"


def _pictures(parts: Parts) -> Iterator[str]:
    source = f"{parts.files.data}: " if parts.files.data else ""
    if parts.dataset:
        has_boxes = parts.dataset.dataset.has_boxes
        yield source + ", ".join(_split(split, has_boxes) for split in parts.dataset.splits)
    if "dataset" in parts.failures:
        yield "the rest cannot be read" if parts.dataset else f"{source}they cannot be read"
    elif not parts.dataset:
        yield "none found"


def _split(split: SplitCounts, has_boxes: bool) -> str:
    objects = f" ({plural(split.objects, 'object')})" if has_boxes and split.objects else ""
    return f"{split.pictures:,} in {split.name}{objects}"


def _state_of_data(parts: Parts) -> Iterator[str]:
    if not (info := parts.dataset):
        return
    pictures = [own for split in info.dataset.splits for own in split.pictures]
    missing = sum(split.missing for split in info.splits)
    if missing == len(pictures):
        yield "none of these pictures is here"
        return
    if missing:
        yield f"{plural(missing, 'picture is', 'pictures are')} missing"
    if bare := sum(own.unlabelled and os.path.isfile(own.path) for own in pictures):
        yield f"{plural(bare, 'picture has', 'pictures have')} no labels"
    if info.leaks:
        yield f"another split has copies of {leaks_text(info.leaks)}"
    if info.duplicates:
        yield f"{plural(len(info.duplicates), 'group')} of duplicates"
    elif not info.leaks:
        yield "no duplicates or leaks" if info.splits[1:] else "no duplicates"
    if small := sum(split.too_small or 0 for split in info.splits):
        yield f"{plural(small, 'object is', 'objects are')} smaller than a cell of the finest grid"


def _training(parts: Parts) -> Iterator[str]:
    if log := parts.log:
        yield f"{log.file}: {log.account() if log.passed() else log.progress()}"
        yield from filter(None, [parts.log_mismatch()])
    elif parts.files.cfg:
        yield "its log cannot be read" if "log" in parts.failures else "no log found"


def _checkpoints(parts: Parts) -> Iterator[str]:
    paths = parts.checkpoints
    if not paths:
        if any(own.weights for own in parts.choice.others):
            yield "none that was trained with these files"
        elif parts.files.cfg:
            yield "none found"
        return
    folders = list(dict.fromkeys(os.path.dirname(path) or "." for path in paths))
    yield paths[0] if len(paths) == 1 else f"{len(paths):,} in {listed(folders, limit=2)}"
    if spoilt := len(paths) - len(parts.sound_checkpoints):
        yield f"{spoilt:,} cannot be run"
    if parts.sample and parts.sample.checkpoints < parts.sample.of_checkpoints:
        yield f"only the {parts.sample.checkpoints:,} likeliest were scored"
    if not parts.best and parts.sound_checkpoints and parts.network:
        yield "scoring failed" if "eval" in parts.failures else "no labelled pictures to score on"


def _best(parts: Parts) -> Iterator[str]:
    if not (parts.ranking and (best := parts.best)):
        return
    score = f"{'top-1' if best.metric == 'top' else 'mAP'} {best.score:.1%}"
    thresh = f", threshold {thresh_text(best.best.thresh)}" if best.best else ""
    yield f"{best.weights}: {score}{thresh}"
    pictures = f"{plural(best.pictures, 'picture')} of {best.split}"
    if parts.sample and parts.sample.pictures < parts.sample.of_pictures:
        pictures = f"a sample of {best.pictures:,} of {best.split}'s {parts.sample.of_pictures:,}"
    if not scored_on_new_pictures(best):
        yield f"scored on {pictures} that it was trained on, so new ones will score less"
    elif best.leaked:
        yield f"scored on {pictures}, less {best.leaked:,} that it was trained on"
    else:
        yield f"scored on {pictures}"
    if best.lead and not best.lead.significant:
        second = next(own for own in parts.ranking.evaluations if own.rank == 2)
        yield f"its lead over {second.weights} may be chance"


def _others(parts: Parts) -> Iterator[str]:
    ours = parts.files
    titles = (
        " with ".join(path for path in own[:2] if path and path not in ours[:2])
        for own in parts.choice.others
    )
    if others := list(filter(None, dict.fromkeys(titles))):
        yield f"{listed(others, limit=3)}, not inspected"
