"""The pictures on which a port is tried, with their labels if they have any."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias, cast

from darkcli.common.arguments import is_stream
from darkcli.common.files import PathLike, path_of
from darkcli.common.progress import tracked
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.cfg.yaml_files import is_yaml
from darkcli.dataset.records import Dataset, LabelledPicture
from darkcli.errors import DarkcliError, InputError
from darkcli.media.feed import Feed
from darkcli.media.frames import Frame
from darkcli.media.sources import Source, file_of
from darkcli.model.darknet import DarknetModel
from darkcli.project.kinds import is_video_file, kind_of
from darkcli.project.pictures import pictures_in
from darkcli.project.record import DatasetSource
from darkcli.tools.agreement.finding import find_pictures
from darkcli.tools.agreement.stills import Still, StillReader, stills_of
from darkcli.tools.evaluate.scoring import Scoring, refuse, scoring_for

SampleSource: TypeAlias = "DatasetSource | Dataset | Source | Iterable[Source]"


class Sample(NamedTuple):
    name: str  # its file, or its place among those given in memory
    source: Source | Feed | Still  # a stream can be read only once, so its feed is kept
    labels: LabelledPicture | None = None
    row: int = 0  # in an array that holds several


@dataclass(frozen=True)
class Samples:
    """They are read one at a time, so any number fit in memory."""

    model: DarknetModel
    scoring: Scoring  # with the fit
    split: str
    pictures: Sequence[Sample]
    names: Names = ()  # of the labels' classes; empty if there are no labels
    layout: str | None = None
    bgr: bool = False
    failed: dict[str, InputError] = field(default_factory=dict)  # so far, by name

    def __len__(self) -> int:
        return len(self.pictures)

    @property
    def are_frames(self) -> bool:
        return all(isinstance(sample.source, Still | Frame) for sample in self.pictures)

    def take(self, places: Iterable[int]) -> Samples:
        return replace(self, pictures=[self.pictures[place] for place in places], failed={})

    def feeds(self, title: str | None = None) -> Iterator[tuple[Sample, Feed]]:
        """Each as a feed of one sample. Those that cannot be read go into `failed` instead.

        With a `title`, a command shows a progress bar.
        """
        source = object()  # the last that was read, since the rows of an array share theirs
        with closing(StillReader(self.model.settings.max_memory)) as stills:
            for sample in tracked(self.pictures, title) if title else self.pictures:
                try:
                    if isinstance(sample.source, Still):
                        feed, source = self.read(stills.read(sample.source)), sample.source
                    elif sample.source is not source:
                        feed, source = self.read(sample.source), sample.source
                except InputError as error:
                    # A copy, since the error's traceback holds on to the picture.
                    self.failed[sample.name] = InputError(
                        error.message, hint=error.hint, file=sample.name
                    )
                    continue
                own = feed.originals[sample.row : sample.row + 1]
                yield sample, replace(feed, name=sample.name, originals=own)

    def read(self, source: Source | Feed) -> Feed:
        if isinstance(source, Feed):
            return source
        return self.model.feed(source, self.scoring.fit, self.layout, self.bgr)


def open_samples(
    model: DarknetModel,
    source: SampleSource,
    *,
    labels: PathLike | None = None,
    split: str | None = None,
    prefer: str = "valid",
    fit: str | None = None,
    layout: str | None = None,
    bgr: bool = False,
) -> Samples:
    """`source` is whatever `evaluate` takes, or one or more inputs of any kind that `detect` takes.

    Of several splits, `split` is used, or else the one to `prefer`. Labels that lie with the
    pictures are used if they fit the model. Those that `labels` names have to.
    """
    unset: dict[str, Any] = dict.fromkeys(("metric", "iou", "points", "thresh", "top", "draw"))
    scoring = scoring_for(model.network, None, fit=fit, **unset)
    parts = _parts(source)
    samples = Samples(model, scoring, "given", [], layout=layout, bgr=bgr)
    if isinstance(source, Dataset) or not any(map(_is_direct, parts)):
        whole = cast("DatasetSource | Dataset", parts[0] if len(parts) == 1 else parts)
        found = find_pictures(model.files, whole, labels, split, prefer)
        pictures = [
            Sample(own.path, own.path, own if found.names else None) for own in found.split.pictures
        ]
        return replace(samples, split=found.split.name, pictures=pictures, names=found.names)
    refuse("is for picture files, not for arrays, videos or streams", labels=labels, split=split)
    inputs = [one for part in parts for one in _inputs_in(part)]
    return replace(samples, pictures=list(_rows(samples, inputs)))


def _parts(source: SampleSource) -> list[Source]:
    """A list is taken for several inputs, and anything else for one."""
    several = isinstance(source, list | tuple | Set | Iterator) and not is_stream(source)
    parts = list(cast("Iterable[Source]", source)) if several else [cast("Source", source)]
    if not parts:
        raise DarkcliError("no pictures were given")
    return parts


def _is_direct(part: Source) -> bool:
    """Whether it is an input that no data set could hold: an array, a video, or one in memory."""
    if (path := path_of(part)) is None:
        return True
    if os.path.isdir(path):
        return _is_folder_of_arrays(path)
    return _is_array(path) or is_video_file(path)


def _is_array(path: str) -> bool:
    return path.lower().endswith(".npy")


def _is_folder_of_arrays(path: str) -> bool:
    inputs = pictures_in(path, arrays=True)
    return bool(inputs) and all(map(_is_array, inputs))


def _inputs_in(part: Source) -> Sequence[Source]:
    path = path_of(part)
    if path is None or _is_array(path) or is_video_file(path):
        return [part]
    if os.path.isdir(path) and _is_folder_of_arrays(path):
        return pictures_in(path, arrays=True)
    if kind_of(path) == "data" or is_yaml(path):
        hint = "give it alone"
        raise DarkcliError("this cannot be mixed with arrays or videos", hint=hint, file=path)
    return [own.path for own in find_pictures(None, [path], None, None, "valid").split.pictures]


def _rows(samples: Samples, inputs: Sequence[Source]) -> Iterator[Sample]:
    """An array with a batch axis gives a sample for each of its rows, and a video for frames."""
    for place, source in enumerate(inputs):
        if (video := path_of(source)) and is_video_file(video):
            stills = stills_of(video, samples.model.settings.max_memory)
            yield from (Sample(f"{video} frame {still.number}", still) for still in stills)
            continue
        path = file_of(source)
        name, count = path or f"picture {place}", 1
        if path and isinstance(source, Frame):
            name += f" frame {source.number}"
        kept = samples.read(source) if is_stream(source) else source
        if isinstance(kept, Feed) or _is_array(path or "") or hasattr(source, "shape"):
            count = len(samples.read(kept))
        for row in range(count):
            yield Sample(f"{name}[{row}]" if count > 1 else name, kept, row=row)
