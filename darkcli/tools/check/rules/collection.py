"""The labelled pictures as a whole: what training learns from them, and what their score means."""

from __future__ import annotations

from contextlib import suppress

from darkcli.common.wording import listed, short
from darkcli.darknet.dialects import HK
from darkcli.darknet.findings import CURES, KEEPS, NOTE, WARNING, Finding, Findings, rule
from darkcli.dataset.classes import ClassMap
from darkcli.dataset.numbering import names_by_folder
from darkcli.errors import DarkcliError
from darkcli.project.names import MOST_CLASSES, ClassNames, name_of
from darkcli.project.record import Project
from darkcli.tools.check.labelled.list_file import Listed, PictureFile
from darkcli.tools.check.labelled.survey import DataSet, ListCounts

_FEW, _RARER = 10, 5  # examples; and times as many that the commonest class has

_FLATTERS = "so the score says too little of how the model does on new pictures"


@rule("C001", WARNING, copy=CURES)
def identical_pictures(entry: Listed) -> Findings:
    """A picture for validation is also used for training, under whatever name.

    It may have been saved again, resized, brightened or mirrored, or be a Roboflow variant of the
    same source. To tell, every picture is decoded at a reduced size, which `--ignore C001` saves.
    Identical files within one list are a note.
    """
    if entry.original is None:
        return
    other, line, identical = entry.original
    path, other_path = short(entry.path, 200), short(other.paths[line - 1], 200)
    same = f"identical to {other_path}" if identical else f"a near-copy of {other_path}"
    message = f"{path} is {'also' if path == other_path else same} on line {line}"
    if other is entry.list_file:
        message += ", so it counts twice"
        yield Finding(entry.line, message, "keep one of them", NOTE, copy=KEEPS)
    else:
        message += f" of {other.file}, {_FLATTERS}"
        hint = "validate only on pictures that are not trained on, so that none leaks"
        yield Finding(entry.line, message, hint)


@rule("C002", WARNING, copy=CURES)
def rotated_picture(entry: Listed) -> Findings:
    """A picture has an EXIF tag that turns or mirrors it, as photos from phones do.

    A Darknet built with OpenCV applies the tag, and one without does not. Labelling tools differ
    too, so the boxes may lie in the wrong places. The hank-ai fork always applies the tag, so for
    that fork this is a note.
    """
    if not isinstance(entry.picture, PictureFile) or entry.picture.orientation == 1:
        return
    expected = entry.expected
    what = f"{short(entry.path, 200)} is turned by its EXIF tag"
    hint = "save it upright"
    if expected.fork is not HK:
        yield Finding(entry.line, f"{what} in builds with OpenCV, and not in others", hint)
    elif expected.detector:
        yield Finding(entry.line, f"{what}, so its labels must be for it upright", hint, NOTE)


@rule("C101", WARNING, copy=CURES)
def validated_on_training_list(data: DataSet) -> Findings:
    """`valid` names the same list as `train`."""
    if data.one_list:
        hint = "move a tenth or a fifth of the pictures to a list of their own"
        yield Finding(_line(data, "valid"), f"valid is the training list, {_FLATTERS}", hint)


@rule("C102", WARNING)
def classes_from_one(data: DataSet) -> Findings:
    """The labels count classes from 1, where Darknet counts from 0.

    With three classes, for example, they use 1, 2 and 3, and never 0. Every object is then learnt
    under the next class's name, and the last class not at all.
    """
    if _counts_from_one(data):
        message = (
            f"the labels seem to count classes from 1, since they go up to {data.expected.classes} "
            "and none is 0; Darknet counts from 0, and gives each the next one's name"
        )
        yield Finding(_line(data, "classes"), message, "subtract 1 from the class of every box")


@rule("C103", NOTE)
def rare_class(data: DataSet) -> Findings:
    """A class has no examples for training, or very few; or it has none for validation.

    Very few means under 10, and also under a fifth of what the commonest class has. A class without
    validation examples counts as an AP of 0 in Darknet's mAP.
    """
    train, valid = data.counts_by_list.get("train"), data.counts_by_list.get("valid")
    known = data.expected.detector or (data.expected.classifier and data.expected.names)
    if not train or not _is_telling(train) or not known or _counts_from_one(data):
        return
    if _has_no_objects(data):
        return
    classes = range(min(data.expected.classes or 0, MOST_CLASSES))
    counts, line = train.examples, _line(data, "train")
    most = max(counts.values(), default=0)
    if absent := [_title(data, i) for i in classes if not counts[i]]:
        message = f"training has no example of {listed(absent)}, which it cannot learn"
        yield Finding(line, message, "add pictures, or check the classes' numbers")
    if rare := [i for i in classes if 0 < counts[i] < min(_FEW, most / _RARER)]:
        few = listed([f"{counts[i]} of {_title(data, i)}" for i in rare])
        message = f"training has very few examples: {few}, against {most:,} of the commonest"
        yield Finding(line, message, "add pictures of them")
    if valid and _is_telling(valid) and data.expected.detector:
        unscored = [_title(data, i) for i in classes if counts[i] and not valid.examples[i]]
        if unscored:
            message = f"validation has no example of {listed(unscored)}, which lowers Darknet's mAP"
            yield Finding(_line(data, "valid"), message, "validate on every class")


@rule("C104", WARNING)
def nothing_to_learn(data: DataSet) -> Findings:
    """Every label file for training is empty, so the model learns to find nothing."""
    if _has_no_objects(data):
        message = "every label file for training is empty, so the model learns to find nothing"
        hint = "label the objects; if that was done, export the labels again"
        yield Finding(_line(data, "train"), message, hint)


@rule("C105", WARNING)
def other_numbering(data: DataSet) -> Findings:
    """A folder of labels has its own names file, which numbers the classes in another way.

    Labelling tools keep a `classes.txt` or the like with each folder. Darknet reads only the
    numbers, so it mixes up the classes of that folder.
    """
    expected, said = data.expected, set()
    file = data.subject.names_path()
    known = ClassNames(expected.names, (file,) if file else ())
    project = Project(source=str(data.subject.data.path), names=known)
    for key, counts in data.counts_by_list.items():
        by_folder = {}
        with suppress(DarkcliError):  # Darknet does not read those files
            by_folder = names_by_folder(project, counts.folders)
        for folder, own in by_folder.items():
            known = known if known.named else own
            ids = ClassMap(own.names, known.names, None).ids
            mixed = [i for i in sorted(counts.folders[folder]) if 0 <= i < len(ids) and ids[i] != i]
            if not mixed or own.files in said:
                continue
            said.add(own.files)
            meant, taken = (name_of(names, mixed[0]) for names in (own.names, known.names))
            message = (
                f'class {mixed[0]} is "{short(meant or "")}" in {own.files[0]}, but Darknet takes '
                f'it for "{short(taken or "no class")}", and so mixes up the classes'
            )
            hint = "unless that file is out of date, renumber that folder's labels"
            is_known = all(ids[i] is not None for i in mixed) and project.names.named
            yield Finding(_line(data, key), message, hint, copy=CURES if is_known else KEEPS)


def _has_no_objects(data: DataSet) -> bool:
    train = data.counts_by_list.get("train")
    if not data.expected.detector or not train or not train.pictures:
        return False
    return not train.spoilt and not train.examples


def _is_telling(counts: ListCounts) -> bool:
    """With many labels out of reach, the counts would only echo that fault."""
    return counts.spoilt * 10 < counts.pictures


def _counts_from_one(data: DataSet) -> bool:
    used = {class_id for counts in data.counts_by_list.values() for class_id in counts.examples}
    return bool(used) and min(used) == 1 and max(used) == data.expected.classes


def _line(data: DataSet, key: str) -> int | None:
    entry = data.subject.data.entries.get(key)
    return entry.line if entry else None


def _title(data: DataSet, class_id: int) -> str:
    names = data.expected.names
    name = names[class_id] if class_id < len(names) else ""
    return f"class {class_id} ({short(name)})" if name else f"class {class_id}"
