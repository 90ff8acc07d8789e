"""What the caller asks of a file's precision, and the pictures to calibrate and verify it on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from random import Random

from darkcli.common.files import PathLike, path_of
from darkcli.common.wording import either, option, plural
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.duplicates import find_duplicates
from darkcli.dataset.reading import names_of_model
from darkcli.dataset.thumbnails import read_thumbnails
from darkcli.errors import DarkcliError, note
from darkcli.model.darknet import DarknetModel
from darkcli.project.names import names_of_data, one_for_each_class
from darkcli.project.record import data_file
from darkcli.tensor import Array
from darkcli.tools.agreement.samples import Sample, Samples, SampleSource, open_samples
from darkcli.tools.evaluate.scoring import refuse

PRECISIONS = ("fp32", "fp16", "int8", "integer")
MOST_TO_CALIBRATE, MOST_TO_VERIFY = 100, 500
_HELD_OUT = 1 / 3


@dataclass(frozen=True)
class Precision:
    model: DarknetModel
    name: str
    pictures: SampleSource | None
    labels: PathLike | None
    split: str | None
    negatives: bool
    keep_float: list[int] | None  # None leaves the choice to `export`
    max_drop: float | None
    fit: str
    layout: str | None
    bgr: bool
    symmetric: bool = False  # int8 with zero points of 0

    @property
    def is_calibrated(self) -> bool:
        return self.name in ("int8", "integer")

    def check(self, whole: bool, verify: bool) -> None:
        """Unless it is `whole`, the network is cut short."""
        judging = {"labels": self.labels, "max_drop": self.max_drop}
        judging["negatives"] = self.negatives or None
        if self.name == "fp32":
            why = f"is for {option('precision', 'fp16')} or {option('precision', 'int8')}"
            refuse(why, calibrate=self.pictures, keep_float=self.keep_float)
            refuse(why, split=self.split, **judging)
            return
        if self.name == "integer" and self.keep_float:
            why = f"is for {option('precision', 'int8')}: an integer file has nothing in float"
            refuse(why, keep_float=self.keep_float)
        network = self.model.network
        if (self.is_calibrated or self.pictures is not None) and not (whole and network.classes):
            what = "this network gives" if whole else f"with {option('until')} there are"
            message = f"{what} no boxes or classes, by which {self.name} is judged on pictures"
            hint = f"{option('precision', 'fp16')} without {option('calibrate')} takes any network"
            raise DarkcliError(message, hint=hint)
        if self.pictures is None and self.is_calibrated:
            hint = f"give {option('calibrate')} a .data file or a folder; labels are not needed"
            message = f"{self.name} needs pictures, to find the range of each layer"
            raise DarkcliError(message, hint=hint)
        if self.pictures is None:
            refuse(f"is for the pictures of {option('calibrate')}", split=self.split, **judging)
        if not verify:
            refuse(f"is for verifying, which {no_verify()} skips", **judging)

    def class_names(self) -> Names:
        """The model's own, or else those of a .data file that it is calibrated on."""
        if own := self.model.own_names:
            network = self.model.network
            names = names_of_model(self.model).names if network.classes else own
            return one_for_each_class(network, names, self.model.names_path)
        sources = self.pictures if isinstance(self.pictures, list | tuple) else [self.pictures]
        data = data_file(*sources)
        if (
            data
            and any(names := names_of_data(data).names)
            and len(names) == self.model.network.classes
        ):
            note(f"taking the class names from {data.path}")
            return names
        return self.model.names

    def divide(self, verify: bool) -> tuple[Samples, Samples | None]:
        """Pictures to calibrate on, and to verify on. None is both, even as an edited copy."""
        if not verify:
            return readable(self.samples("train"), MOST_TO_CALIBRATE)[0], None
        valid = self.samples("valid")
        train = self.samples("train") if valid.split == "valid" and self.split is None else valid
        if valid.split == train.split:
            valid, digests = readable(valid, 3 * MOST_TO_CALIBRATE)
            return _hold_out(valid, _with_copies_alike(valid.pictures, digests))
        train, seen = readable(train, MOST_TO_CALIBRATE)
        valid, digests = readable(valid, MOST_TO_VERIFY)
        both = _with_copies_alike([*train.pictures, *valid.pictures], seen + digests)
        seen, digests = both[: len(seen)], both[len(seen) :]
        unseen = [place for place, digest in enumerate(digests) if digest not in seen]
        if len(unseen) < _HELD_OUT * len(valid):
            note(f"{valid.split} repeats {train.split}, so some of it is held out for verifying")
            return _hold_out(valid, digests) if len(valid) >= len(train) else _hold_out(train, seen)
        if repeated := len(valid) - len(unseen):
            pictures = plural(repeated, "picture")
            note(f"not verifying on {pictures} of {valid.split} that calibration has seen")
        return train, valid.take(unseen)

    def samples(self, prefer: str) -> Samples:
        """Of the split to `prefer`, if there are several. Only verifying has a use for labels."""
        assert self.pictures is not None
        return open_samples(
            self.model,
            self.pictures,
            labels=self.labels if prefer == "valid" else None,
            split=self.split,
            negatives=self.negatives,
            prefer=prefer,
            fit=self.fit,
            layout=self.layout,
            bgr=self.bgr,
        )


def no_verify() -> str:
    return either(shell="--no-verify", python="verify=False")


def at_most(samples: Samples, count: int) -> Samples:
    """Drawn from all over, since lists are often sorted by class or by scene. The order is kept."""
    places = Random(0).sample(range(len(samples)), min(count, len(samples)))
    return samples.take(sorted(places))


def inputs_of(samples: Samples, title: str) -> Iterator[Array]:
    return (feed.single()[0] for _, feed in samples.feeds(title))


def _with_copies_alike(pictures: Sequence[Sample], digests: list[bytes]) -> list[bytes]:
    """Files that are copies of each other, though resized or saved again, get the same digest."""
    by_path = {
        path: digest
        for sample, digest in zip(pictures, digests)
        if sample.frame is None and (path := path_of(sample.source))
    }
    groups = find_duplicates(read_thumbnails(by_path))
    first = {by_path[path]: by_path[group[0]] for group in groups for path in group}
    return [first.get(digest, digest) for digest in digests]


def _hold_out(samples: Samples, digests: list[bytes]) -> tuple[Samples, Samples]:
    """Pictures go by their digests. Frames are like their neighbours, so the last are held out."""
    distinct = list(dict.fromkeys(digests)) if samples.are_frames else sorted(set(digests))
    if len(distinct) < 2:
        message = "int8 needs at least 2 different pictures: one to calibrate on, and one to verify"
        raise DarkcliError(message, hint=f"give about 150, or do without proof by {no_verify()}")
    count = round((1 - _HELD_OUT) * len(distinct))
    seen = set(distinct[: count if samples.are_frames else min(count, MOST_TO_CALIBRATE)])
    calibration = samples.take(sorted(digests.index(digest) for digest in seen))
    held = samples.take(place for place, digest in enumerate(digests) if digest not in seen)
    return at_most(calibration, MOST_TO_CALIBRATE), held


def readable(samples: Samples, most: int) -> tuple[Samples, list[bytes]]:
    """Those of at most so many that can be read, and a digest of each one's pixels."""
    samples = at_most(samples, most)
    feeds = samples.feeds("reading pictures")
    digests = [sha256(feed.originals.tobytes()).digest() for _, feed in feeds]
    samples.report_failures()
    good = (i for i, sample in enumerate(samples.pictures) if sample.name not in samples.failed)
    return samples.take(good), digests
