"""The pictures for a smaller model: some to calibrate on, and others to verify it."""

from __future__ import annotations

from collections.abc import Iterator
from hashlib import sha256
from random import Random
from typing import NamedTuple

from darkcli.common.wording import either, option, plural
from darkcli.errors import DarkcliError, note, warn
from darkcli.tensor import Array
from darkcli.tools.agreement.samples import Samples

MOST_TO_CALIBRATE, MOST_TO_VERIFY = 100, 500
FEW = 20  # with fewer to calibrate on, new pictures often exceed the ranges
_HELD_OUT = 1 / 3
_NAMED = 5  # pictures that cannot be read, each of which gets a warning of its own


class Division(NamedTuple):
    calibration: Samples
    verification: Samples | None


def at_most(samples: Samples, count: int) -> Samples:
    """Drawn from all over, since lists are often sorted by class or by scene. The order is kept."""
    places = Random(0).sample(range(len(samples)), min(count, len(samples)))
    return samples.take(sorted(places))


def inputs_of(samples: Samples, title: str) -> Iterator[Array]:
    return (feed.single()[0] for _, feed in samples.feeds(title))


def divide(train: Samples, valid: Samples | None) -> Division:
    """No picture is on both sides, even under another name. `valid` may be `train` itself."""
    if valid is None:
        return Division(_enough(readable(train, MOST_TO_CALIBRATE)[0]), None)
    if valid.split != train.split:
        train, seen = readable(train, MOST_TO_CALIBRATE)
        valid, digests = readable(valid, MOST_TO_VERIFY)
        unseen = [place for place, digest in enumerate(digests) if digest not in seen]
        if len(unseen) >= _HELD_OUT * len(valid):
            if repeated := len(valid) - len(unseen):
                pictures = plural(repeated, "picture")
                note(f"not verifying on {pictures} of {valid.split} that calibration has seen")
            return Division(_enough(train), valid.take(unseen))
        note(f"{valid.split} repeats {train.split}, so some of it is held out for verifying")
        return _hold_out(valid, digests) if len(valid) >= len(train) else _hold_out(train, seen)
    return _hold_out(*readable(valid, 3 * MOST_TO_CALIBRATE))


def _hold_out(samples: Samples, digests: list[bytes]) -> Division:
    """Pictures go by their digests. Frames are like their neighbours, so the last are held out."""
    distinct = list(dict.fromkeys(digests)) if samples.are_frames else sorted(set(digests))
    if len(distinct) < 2:
        message = "int8 needs at least 2 different pictures: one to calibrate on, and one to verify"
        unverified = either(shell="--no-verify", python="verify=False")
        raise DarkcliError(message, hint=f"give about 150, or do without proof by {unverified}")
    count = round((1 - _HELD_OUT) * len(distinct))
    seen = set(distinct[: count if samples.are_frames else min(count, MOST_TO_CALIBRATE)])
    calibration = samples.take(sorted(digests.index(digest) for digest in seen))
    held = samples.take(place for place, digest in enumerate(digests) if digest not in seen)
    return Division(_enough(at_most(calibration, MOST_TO_CALIBRATE)), held)


def _enough(calibration: Samples) -> Samples:
    if len(calibration) < FEW:
        warn(
            f"calibrating on only {plural(len(calibration), 'picture')}, whose ranges others may "
            f"exceed; give {option('calibrate')} about 150, which need no labels"
        )
    return calibration


def readable(samples: Samples, most: int) -> tuple[Samples, list[bytes]]:
    """Those of at most so many that can be read, and a digest of each one's pixels."""
    samples, digests = at_most(samples, most), []
    for _, feed in samples.feeds("reading pictures"):
        digests.append(sha256(feed.originals.tobytes()).digest())
    errors = list(samples.failed.values())
    if not digests:
        raise errors[0]
    for error in errors[:_NAMED]:
        warn(str(error))
    if errors:
        warn(f"leaving out {plural(len(errors), 'picture')} of {len(samples):,} that failed")
    good = (i for i, sample in enumerate(samples.pictures) if sample.name not in samples.failed)
    return samples.take(good), digests
