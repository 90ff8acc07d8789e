"""Giving each picture its labels, from whichever kind of file holds them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TypeVar

from darkcli.common.progress import tracked
from darkcli.common.wording import listed, plural, short
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.annotations import Annotation
from darkcli.dataset.classes import LEFT_OUT, Classes, ClassMap, all_names, in_order_of_name
from darkcli.dataset.coco import CocoFile
from darkcli.dataset.finding import Pairs
from darkcli.dataset.records import Label, LabelledPicture
from darkcli.dataset.text_labels import read_text_labels
from darkcli.errors import DarkcliError, note, warn
from darkcli.project.names import check_class_count

S = TypeVar("S")
T = TypeVar("T")
Labelled = tuple[Names, list[LabelledPicture]]


def from_text(
    pairs: Pairs, names: Names, maps: Mapping[str, ClassMap], difficult: Mapping[str, str | None]
) -> Labelled:
    """`maps` are for folders of labels that have names of their own. `difficult` has, for some
    pictures, a further file with their difficult objects.
    """
    classes, quirks = Classes(names), Counter[str]()

    def labels_in(path: str | None) -> list[Label]:
        if path is None:
            return []
        labels, found = read_text_labels(path, maps.get(os.path.dirname(path), classes))
        quirks.update(found)
        return labels

    def labelled(pair: tuple[str, str | None]) -> LabelledPicture:
        picture, path = pair
        hard = [label._replace(difficult=True) for label in labels_in(difficult.get(picture))]
        return LabelledPicture.of(picture, path, labels_in(path) + hard)

    pictures = read_each(pairs, labelled)
    for own in dict.fromkeys(maps.values()):
        own.tell()
    if quirks:
        kinds = listed([f"{kind} in {plural(n, 'file')}" for kind, n in sorted(quirks.items())])
        note(f"the labels were read as meant, but Darknet would stumble on {kinds}")
    highest = max((int(p.class_ids.max()) for p in pictures if len(p.class_ids)), default=-1)
    return names or (None,) * (highest + 1), pictures


def from_annotations(
    annotations: Mapping[str, Annotation],
    names: Names,
    others: Callable[[], Iterable[Annotation]],
    may_leave_out: bool,
) -> Labelled:
    """Labels that name their classes, by picture. Of the `others`, only the names are taken.

    With `may_leave_out`, they may have further classes once they have every one of `names`.
    """
    if not any(names):
        names = _own_classes([*annotations.values(), *others()], len(names))
    classes, left_out = Classes(names), Counter[str]()
    found = set(map(classes.find, _names_in(annotations.values())))
    if may_leave_out and None in found and len(found) <= len(names):
        found.update(map(classes.find, _names_in(others())))
    may_leave_out = may_leave_out and found >= {classes.find(name) for name in names if name}

    def class_of(name: str) -> int:
        if may_leave_out and classes.find(name) is None:
            left_out[short(name)] += 1
            return LEFT_OUT
        return classes.by_name(name)

    def labelled(picture: str) -> LabelledPicture:
        return annotations[picture].labelled(picture, class_of, len(names))

    pictures = read_each(list(annotations), labelled)
    if left_out:
        objects, lacking = plural(left_out.total(), "object"), listed(sorted(left_out))
        warn(f"left out {objects} of {lacking}, which the model has no class for")
    _tell_of_other_marks(annotations.values())
    return names, pictures


def _names_in(annotations: Iterable[Annotation]) -> tuple[str, ...]:
    """Those that are declared, in their order, and then the others by the alphabet."""
    declared, used = {}, set[str]()
    for own in annotations:
        declared[own.file] = own.classes
        used.update(shape.name for shape in own.shapes if shape.name)
    names = chain(*declared.values(), in_order_of_name(used))
    return tuple(dict.fromkeys(filter(None, names)))


def _own_classes(annotations: Sequence[Annotation], count: int) -> Names:
    """`count` is that of the unnamed classes, or 0 if that is not known."""
    names = _names_in(annotations)
    check_class_count(len(names))
    if count and len(names) != count:
        message = f"the labels name {len(names)} classes, but there are {count} unnamed ones"
        raise DarkcliError(message, hint="give the names file too")
    if not any(own.classes for own in annotations):
        note("no names were given, so the classes are those of the labels, in alphabetical order")
    return names


def _tell_of_other_marks(annotations: Collection[Annotation]) -> None:
    if skipped := Counter(short(kind) for own in annotations for kind in own.skipped):
        kinds = listed([f"{kind} ({count:,})" for kind, count in skipped.most_common()])
        example = next(own.file for own in annotations if own.skipped)
        warn(f"left out {plural(skipped.total(), 'mark')} with no box, as in {example}: {kinds}")
    if again := [own for own in annotations if own.versions > 1]:
        count = f"{plural(len(again), 'picture')}, such as {short(again[0].picture, 200)}"
        warn(f"there are several annotations for {count}; the ground truth or the latest is used")
    if regions := sum(shape.name is None for own in annotations for shape in own.shapes):
        note(f"the labels mark {plural(regions, 'region')} to ignore, as a crowd of every class")


def from_coco(pictures: Sequence[str], coco: CocoFile, whole: bool) -> Labelled:
    """If `whole`, the pictures are the file's own images, in its order."""
    keys = coco.images.names if whole else coco.images.keys_of(pictures)
    pairs = tracked(list(zip(pictures, keys)), "reading labels")
    labelled = [coco.labelled(picture, key) for picture, key in pairs]
    coco.tell()
    return coco.classes.names, labelled


def from_coco_files(
    pictures: Sequence[str], files: Mapping[str, str], names: Names, may_leave_out: bool
) -> Labelled:
    """`files` has a COCO file for some of the pictures' folders."""
    cocos = {folder: CocoFile(path) for folder, path in files.items()}
    first, *rest = cocos.values()
    other = next((coco for coco in rest if coco.names != first.names), None)
    if other and names and not any(names):
        message = f"it has other categories than {first.path}"
        raise DarkcliError(message, hint="give a names file with those of both", file=other.path)
    names = names or all_names([coco.names for coco in cocos.values()])
    for coco in cocos.values():
        coco.use(names, may_leave_out)
    note(f"using the labels in {listed(list(files.values()))}")
    labelled = []
    for picture in tracked(pictures, "reading labels"):
        if own := cocos.get(os.path.dirname(picture)):
            labelled.append(own.labelled(picture, own.images.key_of(picture)))
        else:
            labelled.append(LabelledPicture.of(picture, None, []))
    for coco in cocos.values():
        coco.tell()
    return first.classes.names, labelled


def from_paths(pictures: Sequence[str], names: Names, source: str | None) -> Labelled:
    """A classifier's: as in Darknet, a picture's class is the first whose name is in its path.

    The folders that lead to `source` do not count, or a project in cats/ would be all cats.
    """
    if not any(names):
        raise DarkcliError("a classifier's labels are names in paths", hint="give the names file")
    home = os.path.abspath(Path(source).parent) if source else None
    classes, labelled, ambiguous = Classes(names), [], []
    for picture in pictures:
        telling = _below(picture, home) if home else picture
        found = classes.in_path(telling)
        if len(found) > 1:
            ambiguous.append(f"{picture} is {names[found[0]]}")
        labels = [Label(class_id, (0.5, 0.5, 1, 1)) for class_id in found[:1]]
        labelled.append(LabelledPicture.of(picture, picture if labels else None, labels))
    if ambiguous:
        several = f"several class names occur in {plural(len(ambiguous), 'path')}"
        warn(f"{several}; Darknet takes the first class, so {ambiguous[0]}")
    return names, labelled


def _below(path: str, folder: str) -> str:
    """`path` without the leading folders that it shares with `folder`."""
    whole = Path(os.path.abspath(path))
    shared = next(filter(whole.is_relative_to, [Path(folder), *Path(folder).parents]), whole.anchor)
    return f"/{whole.relative_to(shared).as_posix()}"


def read_each(items: Sequence[S], read: Callable[[S], T]) -> list[T]:
    """Reads on past a bad file, so that the error can name the others."""
    results, first, others = [], None, []
    for item in tracked(items, "reading labels"):
        try:
            results.append(read(item))
        except DarkcliError as error:
            if first and error.file != first.file:
                others.append(error.file)
            first = first or error
    if first and others:
        more = f"{plural(len(others), 'more file')} cannot be read either"
        more += f": {listed(others, limit=3)}"
        joint = " " if first.hint and first.hint.endswith("?") else "; "
        first.hint = f"{first.hint}{joint}{more}" if first.hint else more
    if first:
        raise first
    return results
