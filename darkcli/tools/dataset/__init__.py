"""What labelled pictures hold, counted and measured; and the same repaired, drawn or written."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from darkcli.common.arguments import check_number, check_path
from darkcli.common.files import File, PathLike, path_of
from darkcli.common.outputs import Outputs
from darkcli.common.records import NOT_IN_JSON, Record
from darkcli.common.wording import listed, option
from darkcli.darknet.network.build import Size
from darkcli.darknet.shape import Shape
from darkcli.dataset.call import Call
from darkcli.dataset.changing import ClassChange, Keep, Rename, change_classes
from darkcli.dataset.duplicates import find_duplicates
from darkcli.dataset.fixes import apply_fixes
from darkcli.dataset.geometry import finest_cell
from darkcli.dataset.joining import join
from darkcli.dataset.reading import chosen_splits, dataset_for, dataset_source
from darkcli.dataset.records import Dataset
from darkcli.dataset.thumbnails import read_thumbnails
from darkcli.dataset.writing import FOLDERS, write_project
from darkcli.draw.folders import mirroring
from darkcli.errors import DarkcliError, note, warn
from darkcli.project.locate import ModelFiles
from darkcli.project.record import DatasetSource, Project
from darkcli.tools.dataset.counts import SplitCounts, count_split
from darkcli.tools.dataset.dividing import USUAL_FRACTION, divided, find_leaks, leaks_text, pooled
from darkcli.tools.dataset.drawing import draw_dataset
from darkcli.tools.dataset.sources import read_sources, sort_sources


@dataclass(kw_only=True)
class DatasetInfo(Record):
    splits: list[SplitCounts]
    duplicates: list[list[str]]  # the paths of each group of copies, among the sources
    leaks: dict[str, int]  # by split, the sources' pictures that an earlier one has a copy of
    changes: list[ClassChange]  # of the classes that were renamed or left out
    fixes: dict[str, int]  # how many of each action were applied
    cfg: str | None
    input_shape: Shape | None
    cell: tuple[float, float] | None  # width and height, on the finest grid
    output: str | None  # the .data file of the project that was written
    dataset: Dataset = field(metadata=NOT_IN_JSON, repr=False, compare=False)


def inspect_dataset(
    dataset: DatasetSource | Dataset,
    cfg: File | None = None,
    *,
    labels: PathLike | None = None,
    names: PathLike | None = None,
    split: str | None = None,
    negatives: bool = False,
    dialect: str = "auto",
    size: Size = None,
    apply: PathLike | None = None,
    rename: Rename | None = None,
    keep: Keep | None = None,
    resplit: bool = False,
    valid: float | None = None,
    draw: PathLike | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
) -> DatasetInfo:
    """Count the pictures and objects of each split and class. With a `cfg`, measure them too.

    `dataset`, and `labels` to `negatives`, are as for `read_dataset`; a list of data sets is joined
    by the names of their classes. Then the fixes in the file `apply` are made, classes get the new
    names in the dict `rename`, and only those in `keep` stay. `resplit` pools the splits, and
    `valid` is the fraction of the training pictures to set aside for validation. `draw` is a folder
    for the pictures with their labels, and `output` a new folder for a Darknet project.
    """
    for name, path in {"apply": apply, "draw": draw, "output": output}.items():
        check_path(name, path, optional=True)
    if valid is not None:
        check_number("valid", valid, 1)
    if draw and output and _holds_pictures_of(draw, output):
        message = "the drawings would take the place of the project's pictures"
        raise DarkcliError(message, hint=f"give {option('draw')} a folder of its own", file=draw)
    given, shared_names = sort_sources(dataset, names)
    sources = [dataset_source(own, cfg, labels, shared_names, negatives, dialect) for own in given]
    projects = [own.project if isinstance(own, Dataset) else own for own in sources]
    reading = {"labels": labels, "names": shared_names, "split": split, "negatives": negatives}
    changing = {"apply": apply, "rename": rename, "keep": keep, "resplit": resplit, "valid": valid}
    writing = {"draw": draw, "output": output, "overwrite": overwrite}
    call = Call(given, path_of(cfg), reading | changing | writing)
    if output:
        _refuse_inside(output, projects, call)

    files = _model_files(cfg, sources, dialect, size)
    if len(sources) == 1:
        found = dataset_for(files, sources[0], split=split)
    else:
        found = join(read_sources(files, sources))
        found = replace(found, splits=chosen_splits(found, split, None))
    paths = [picture.path for picture in found.pictures]
    outputs = Outputs([cfg, apply, *found.project.paths(), *paths], overwrite)
    outputs.add_inputs(path for project in projects for path in project.paths())
    outputs.add_inputs(picture.label_file for picture in found.pictures)
    drawings = mirroring(paths, draw, outputs) if draw else None

    fixes: dict[str, int] = {}
    if apply:
        found, fixes = apply_fixes(found, apply)
        done = [f"{count:,} {action}" for action, count in fixes.items() if count]
        note(f"applied {listed(done) or 'no row'} of {apply}")
    changes: list[ClassChange] = []
    if keep is not None or rename is not None:
        found, changes = change_classes(found, keep, rename)
    if resplit:
        found, valid = pooled(found), USUAL_FRACTION if valid is None else valid
    had_valid = _has_valid(found)
    if valid and had_valid:
        message = f"{option('valid')} makes a valid split, and there is one already"
        raise DarkcliError(message, hint=f"{call.text(resplit=True)} pools the splits first")
    thumbnails = read_thumbnails(paths)
    leaks = find_leaks(found, thumbnails)
    if valid or output:
        found = divided(found, valid, thumbnails, bool(leaks))
    elif leaks:  # splits that are only counted stay as they are
        cure = f"; {call.writing()} moves them" if found.has_boxes else ""
        warn(f"another split has copies of {leaks_text(leaks)}, which flatters scores{cure}")

    detector = files.network if files and files.network.heads else None
    splits = [count_split(own, found.names, detector) for own in found.splits]
    if output:
        write_project(found, output, outputs)
        if not _has_valid(found):
            again = call.text(valid=USUAL_FRACTION, overwrite=True)
            cure = "" if had_valid else f"; {again} sets some aside"
            note(f"nothing was set aside for validation, so training scores itself on train{cure}")
    elif (apply or changes or resplit or valid) and not draw:
        note(f"no project was written; {call.writing()} writes it")
    if drawings:
        draw_dataset(found, drawings)
    return DatasetInfo(
        splits=splits,
        duplicates=find_duplicates(thumbnails),
        leaks=dict(leaks),
        changes=changes,
        fixes=fixes,
        cfg=files.document.file if files else None,
        input_shape=files.network.input_shape if files else None,
        cell=finest_cell(detector) if detector else None,
        output=os.path.join(output, "obj.data") if output else None,
        dataset=found,
    )


def _has_valid(dataset: Dataset) -> bool:
    """Beside other splits; one that is alone is written as train."""
    return len(dataset.splits) > 1 and any(split.name == "valid" for split in dataset.splits)


def _model_files(
    cfg: File | None, sources: list[Project | Dataset], dialect: str, size: Size
) -> ModelFiles | None:
    project = sources[0] if isinstance(sources[0], Project) else None
    if cfg is not None:
        names = project.names_source if project else None
        return ModelFiles(cfg, names=names, dialect=dialect, size=size)
    files = _model_of(project, dialect, size) if project and len(sources) == 1 else None
    if size is not None and files is None:
        raise DarkcliError(f"{option('size')} needs a cfg")
    return files


def _model_of(project: Project, dialect: str, size: Size) -> ModelFiles | None:
    """That of a folder's project. Nobody asked for it, so one that does not fit is passed over."""
    if not (project.data and project.cfgs):
        return None
    try:
        files = ModelFiles(project.cfg(), dialect=dialect, size=size)
        if files.network.classes != len(project.names.names):
            message = f"it has another number of classes than {project.path}"
            raise DarkcliError(message, file=project.cfg())
    except DarkcliError as error:
        note(f"the boxes are not measured for a network: {error.headline}")
        return None
    note(f"using {project.cfg()}, the project's cfg")
    return files


def _holds_pictures_of(folder: PathLike, project: PathLike) -> bool:
    return Path(folder).resolve() in [Path(project, name).resolve() for name in ("", *FOLDERS)]


def _refuse_inside(output: PathLike, projects: list[Project], call: Call) -> None:
    """All pictures below a source's folder are its own, so it would gain a copy of each."""
    for folder in (path for project in projects for path in project.picture_folders()):
        whole = Path(folder).resolve()
        if Path(output).resolve().is_relative_to(whole):
            beside = os.path.relpath(f"{whole}-clean")
            message = f"it lies inside {folder}, whose pictures would then be there twice"
            raise DarkcliError(message, hint=call.text(output=beside), file=output)
