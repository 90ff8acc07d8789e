"""Proposals as people get them: records that name their pictures and classes, and the file."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from darkcli.common.files import HEAD, PathLike, path_of, reading
from darkcli.common.outputs import Outputs
from darkcli.common.wording import plural
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.classes import ClassMap
from darkcli.dataset.fixes_file import HEADER, Fix, checksum_of, class_names, fixes_bytes
from darkcli.dataset.records import Dataset, LabelledPicture, Split
from darkcli.errors import DarkcliError, note
from darkcli.model.base import Model
from darkcli.project.kinds import file_type
from darkcli.project.record import Project
from darkcli.tensor import Array
from darkcli.tools.cures import file_words
from darkcli.tools.evaluate.matching import Truth
from darkcli.tools.evaluate.proposals import Proposal
from darkcli.tools.evaluate.records import ClassName, LabelFault, Mistakes, Place

MOST_FIXES = 50_000  # rows of a file, which keeps it within the limit for reading


def names_in_labels(dataset: Dataset) -> Names:
    """What the labels call each of the model's classes, such as motorbike for motorcycle."""
    own = dataset.project.names.names
    by_class = dict(zip(ClassMap(own, dataset.names, None).ids, own))
    return tuple(by_class.get(class_id) or name for class_id, name in enumerate(dataset.names))


def dataset_words(project: Project, split: Split, model: Model | None) -> tuple[str, ...]:
    """The arguments with which `dataset` reads the same labels by the same names, in all splits."""
    label_file = next(filter(None, (own.label_file for own in split.pictures)), None)
    kinds = set(map(file_type, [project.path, label_file]))
    has_names = kinds & {"data", "yaml", "json", "xml"}
    names = project.names_source or (None if has_names else path_of(model and model.names_path))
    words = file_words("data", *project.sources)
    for flag, path in {"--names": names, "--labels": project.labels}.items():
        if path and path != project.path:
            words += [flag, path]
    return (*words, "--negatives") if project.negatives else tuple(words)


def once_each(split: Split, proposals: Sequence[Proposal]) -> list[Proposal]:
    """A picture may be listed twice. Its proposals count once."""
    places = sorted({own.picture for own in proposals})
    entries = {os.path.abspath(split.pictures[place].path): place for place in places}
    kept = set(entries.values())
    return [own for own in proposals if own.picture in kept]


def as_fixes(split: Split, names: Names, truth: Truth, proposals: Sequence[Proposal]) -> list[Fix]:
    """`names` is what the labels call the classes."""
    called, checksum, fixes = class_names(names), cache(checksum_of), []
    for own in proposals:
        path = split.pictures[own.picture].path
        fix = Fix(
            action=own.action,
            picture=path,
            name=called[own.class_id],
            box=_rounded(truth.box[own.label] if own.action == "relabel" else own.box),
            checksum=checksum(path),
            confidence=own.sureness,
        )
        if own.label is not None:
            fix.old_name = called[truth.class_id[own.label]]
            fix.old_box = _rounded(truth.box[own.label])
        fixes.append(fix)
    return fixes


def as_fault(split: Split, names: Names, truth: Truth, proposal: Proposal, fix: Fix) -> LabelFault:
    label = proposal.label
    return LabelFault(
        **vars(place_of(split.pictures[proposal.picture], np.array(fix.old_box or fix.box))),
        labelled=None if label is None else ClassName.of(names, truth.class_id[label]),
        detected=ClassName.of(names, proposal.class_id),
        confidence=proposal.score,
        fix=fix,
    )


def place_of(picture: LabelledPicture, box: Array) -> Place:
    try:
        x, y = np.clip(box[:2] * picture.size, 0, np.subtract(picture.size, 1)).tolist()
        at = round(x), round(y)
    except DarkcliError:  # stored results are scored without their pictures
        at = None
    return Place(picture=picture.path, label_file=picture.label_file, xywhn=_rounded(box), at=at)


def _rounded(box: Array) -> list[float]:
    return [round(value, 6) for value in box.tolist()]


class FixesOutput:
    """Refuses a path now, and not after a long run; but earlier fixes may turn out the same."""

    def __init__(self, path: PathLike, inputs: Iterable[object], overwrite: bool) -> None:
        self._path, self._outputs = path, Outputs(inputs, overwrite)
        if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
            hint = "name a .csv file in a folder that is there"
            raise DarkcliError("cannot write a file of this name", hint=hint, file=path)
        if not (os.path.isfile(path) and _has_header(path)):
            self._outputs.claim(path)

    def write(self, mistakes: Mistakes) -> None:
        fixes = mistakes.fixes[:MOST_FIXES]
        self._outputs.write(self._path, fixes_bytes(fixes))
        count = plural(len(fixes), "proposed fix", "proposed fixes")
        if mistakes.cause:
            count += ", since one cause explains most errors"
        elif len(fixes) < len(mistakes.fixes):
            count += f", the surest of {len(mistakes.fixes):,}"
        note(f"wrote {os.fspath(self._path)} with {count}")


def _has_header(path: PathLike) -> bool:
    with reading(path) as file:
        return HEADER.encode() in file.read(HEAD)
