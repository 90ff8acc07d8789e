"""The pictures on which a port is tried, with their labels if they have any."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from math import ceil, gcd
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from darkcli.batch import Runnable, Workers, run_batch
from darkcli.common.arguments import check_choice, is_stream
from darkcli.common.files import PathLike, path_of
from darkcli.common.progress import tracked
from darkcli.common.wording import plural
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network.purpose import require_classifier, require_detector
from darkcli.dataset.coco import coco_files
from darkcli.dataset.reading import chosen_splits, dataset_for, dataset_source, splits_of
from darkcli.dataset.records import Dataset, LabelledPicture, Split
from darkcli.errors import DarkcliError, InputError, collecting_remarks, note, warn
from darkcli.media.feed import Feed
from darkcli.media.fitting import FITS
from darkcli.media.frames import Frame
from darkcli.media.reading_frames import count_frames, read_frames
from darkcli.media.sources import Source, file_of
from darkcli.model.darknet import DarknetModel
from darkcli.project.kinds import file_type, is_video_file
from darkcli.project.label_paths import any_label_file
from darkcli.project.pictures import pictures_in
from darkcli.project.record import DatasetSource, Project
from darkcli.project.splits import pictures_of
from darkcli.tools.evaluate.scoring import refuse, usual_fit

SampleSource: TypeAlias = "DatasetSource | Dataset | Source | Iterable[Source]"
T = TypeVar("T")

MOST_FRAMES = 150  # of one video; neighbours are so alike that more would tell little
_NAMED = 5  # pictures that failed, each of which gets a warning of its own


class Sample(NamedTuple):
    name: str  # its file, or its place among those given in memory
    source: Any  # an input; or a `Feed`, for a stream or one row of a batch
    labels: LabelledPicture | None = None
    frame: int | None = None  # of the source, if that is a video


@dataclass(frozen=True)
class Samples:
    """They are read one at a time, so any number fit in memory."""

    model: DarknetModel
    fit: str
    layout: str | None
    bgr: bool
    split: str = "given"
    pictures: Sequence[Sample] = ()
    names: Names = ()  # of the labels' classes; empty if there are no labels
    failed: dict[str, InputError] = field(default_factory=dict)  # so far, by name

    def __len__(self) -> int:
        return len(self.pictures)

    @property
    def are_frames(self) -> bool:
        return all(own.frame is not None or isinstance(own.source, Frame) for own in self.pictures)

    def take(self, places: Iterable[int]) -> Samples:
        return replace(self, pictures=[self.pictures[i] for i in sorted(places)], failed={})

    def sources(self) -> Iterator[Any]:
        """One for each sample, as `run_batch` takes them. A video is decoded in one pass."""
        limit = self.model.settings.max_memory
        for video, group in groupby(self.pictures, lambda s: s.frame is not None and s.source):
            if not video:
                yield from (sample.source for sample in group)
                continue
            numbers = [sample.frame or 0 for sample in group]
            span = slice(numbers[0], numbers[-1] + 1, gcd(*numbers) or 1)
            yield from (
                f for f in read_frames(video, span, max_memory=limit) if f.number in numbers
            )

    def run(
        self,
        work: Callable[..., T],
        others: Sequence[Runnable],
        title: str | None,
        workers: Workers,
    ) -> Iterator[tuple[Sample, T]]:
        """`work(feed, model, *others)` for each. Those that cannot be read go into `failed`.

        With a `title`, a command shows a progress bar.
        """
        task = partial(_read_and_work, work, self.fit, self.layout, self.bgr)
        samples = tracked(self.pictures, title) if title else self.pictures
        with closing(run_batch([self.model, *others], task, self.sources(), workers)) as batch:
            for sample, result in zip(samples, batch):
                try:
                    yield sample, result.get()
                except InputError as error:
                    # A copy, since the error's traceback holds on to the picture.
                    copy = InputError(error.message, hint=error.hint, file=sample.name)
                    self.failed[sample.name] = copy

    def feeds(self, title: str | None = None) -> Iterator[tuple[Sample, Feed]]:
        return self.run(lambda feed, _: feed, (), title, Workers(1))

    def report_failures(self) -> None:
        """After a run. It is an error if no picture could be read."""
        errors, count = (
            list(self.failed.values()),
            sum(s.name in self.failed for s in self.pictures),
        )
        if count == len(self):
            raise errors[0] if errors else DarkcliError("no pictures were given")
        for error in errors[:_NAMED]:
            warn(str(error))
        if errors:
            warn(f"{count:,} of {plural(len(self), 'picture')} failed, and are left out")


def _read_and_work(
    work: Callable[..., T], fit: str, layout: str | None, bgr: bool, *arguments: Any
) -> T:
    *models, source = arguments
    feed = source if isinstance(source, Feed) else models[0].feed(source, fit, layout, bgr)
    return work(feed, *models)


def open_samples(
    model: DarknetModel,
    source: SampleSource,
    *,
    labels: PathLike | None = None,
    split: str | None = None,
    negatives: bool = False,
    prefer: str = "valid",
    fit: str | None = None,
    layout: str | None = None,
    bgr: bool = False,
) -> Samples:
    """`source` is whatever `evaluate` takes, or one or more inputs of any kind that `detect` takes.

    Of several splits, `split` is used, or else the one to `prefer`. Labels that lie with the
    pictures are used if they fit the model. Those that `labels` names have to.
    """
    check_choice("fit", fit, FITS)
    network = model.network
    (require_detector if network.finds_boxes else require_classifier)(network)
    samples = Samples(model, fit or usual_fit(network), layout, bgr)
    several = isinstance(source, list | tuple | Set | Iterator) and not is_stream(source)
    parts: list[Any] = list(cast("Iterable[Source]", source)) if several else [source]
    if not parts:
        raise DarkcliError("no pictures were given")
    if isinstance(source, Dataset) or all(map(_may_be_data_set, parts)):
        whole = parts[0] if len(parts) == 1 else parts
        found = dataset_source(whole, None, labels, None, negatives)
        return _of_data_set(samples, found, split, prefer)
    refuse("is for picture files, not for arrays, videos or streams", labels=labels, split=split)
    pictures: list[Sample] = []
    for place, one in enumerate(one for part in parts for one in _inputs_in(part)):
        if not ((video := path_of(one)) and is_video_file(video)):
            pictures += _rows_of(samples, one, place)
        elif all(own.frame is None or own.source != video for own in pictures):
            pictures += _frames_of(video, model.settings.max_memory)
    return replace(samples, pictures=pictures)


def _may_be_data_set(part: Source) -> bool:
    """Not so for an array, a folder of only those, a video, or an input in memory."""
    if (path := path_of(part)) is None:
        return False
    if os.path.isdir(path):
        return set(map(file_type, pictures_in(path, arrays=True))) != {"array"}
    return file_type(path) != "array" and not is_video_file(path)


def _of_data_set(
    samples: Samples, source: Project | Dataset, split: str | None, prefer: str
) -> Samples:
    model = samples.model
    if isinstance(source, Project) and source.labels:
        return _labelled(samples, dataset_for(model, source, split=split, prefer=prefer))
    if isinstance(source, Dataset):
        (chosen,) = chosen_splits(source, split, prefer)
        paths = [picture.path for picture in chosen.pictures]
    else:
        splits = splits_of(source)
        (chosen,) = chosen_splits(Dataset((), [Split(name, []) for name in splits]), split, prefer)
        if not (paths := splits[chosen.name]()):
            raise DarkcliError("it has no pictures", file=source.path)
    dataset = _labels_at_hand(model, source, chosen.name, paths)
    unlabelled = replace(samples, split=chosen.name, pictures=[Sample(own, own) for own in paths])
    return _labelled(samples, dataset) if dataset else unlabelled


def _labels_at_hand(
    model: DarknetModel, source: Project | Dataset, split: str, paths: list[str]
) -> Dataset | None:
    """Pictures need no labels here, so nothing is said if they have none."""
    try:
        with collecting_remarks() as remarks:
            dataset = dataset_for(model, source, split=split)
    except DarkcliError as error:  # they may be another model's, with other classes
        named = isinstance(source, Dataset) or file_type(source.path) == "json"
        if named or any(map(any_label_file, paths)) or coco_files(paths):
            note(f"the pictures are used without their labels: {error.headline}")
        return None
    labelled = sum(picture.label_file is not None for picture in dataset.splits[0].pictures)
    # A class's name can occur in a few paths by chance.
    if labelled <= (0 if dataset.has_boxes else len(paths) / 2):
        return None
    for remark in remarks:
        remark()
    return dataset


def _labelled(samples: Samples, dataset: Dataset) -> Samples:
    (split,), names = dataset.splits, dataset.names
    if not any(picture.counted.any() for picture in split.pictures):
        names = ()
    elif dataset.has_boxes != samples.model.network.finds_boxes:
        note("the pictures are used without their labels, which are for another kind of model")
        names = ()
    pictures = [
        Sample(own.path, own.path, own if names and dataset.scored(own) else None)
        for own in split.pictures
    ]
    return replace(samples, split=split.name, pictures=pictures, names=names)


def _inputs_in(part: Source) -> Sequence[Source]:
    if (path := path_of(part)) and _may_be_data_set(path):
        if file_type(path) in ("data", "yaml"):
            hint = "give it alone"
            raise DarkcliError("this cannot be mixed with arrays or videos", hint=hint, file=path)
        return pictures_of([path])
    return pictures_in(path, arrays=True) if path and os.path.isdir(path) else [part]


def _rows_of(samples: Samples, source: Source, place: int) -> list[Sample]:
    """An array with a batch axis gives a sample for each of its rows."""
    name = file_of(source) or f"picture {place}"
    if isinstance(source, Frame) and source.file:
        name += f" frame {source.number}"
    if not (is_stream(source) or file_type(name) == "array" or hasattr(source, "shape")):
        return [Sample(name, source)]
    feed = samples.model.feed(source, samples.fit, samples.layout, samples.bgr)
    if len(feed) == 1:  # a stream can be read only once
        return [Sample(name, feed if is_stream(source) else source)]
    rows = enumerate(feed.originals)
    return [Sample(f"{name}[{i}]", replace(feed, originals=row[None])) for i, row in rows]


def _frames_of(video: str, max_memory: int | None) -> list[Sample]:
    """They are evenly spaced. A video that is cut short gives those that it has."""
    step, numbers = ceil((count_frames(video) or 1) / MOST_FRAMES), []
    try:
        for frame in read_frames(video, slice(0, None, step), max_memory=max_memory):
            numbers.append(frame.number)
    except InputError as error:
        if not numbers:
            raise
        warn(str(error))
    further = ceil(len(numbers) / MOST_FRAMES) or 1  # its header may not have said how many
    return [Sample(f"{video} frame {n}", video, frame=n) for n in numbers[::further]]
