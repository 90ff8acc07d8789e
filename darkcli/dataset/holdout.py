"""Setting pictures aside for validation."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from darkcli.common.progress import tracked
from darkcli.common.wording import option
from darkcli.dataset.records import Dataset, Split
from darkcli.errors import DarkcliError


def hold_out(dataset: Dataset, fraction: float) -> Dataset:
    """Its first split as train and valid. The choice goes by content, so copies stay together."""
    first, *rest = dataset.splits
    if rest and any(split.name == "valid" for split in dataset.splits):
        message = f"{option('valid')} makes a valid split, and there is one already"
        raise DarkcliError(message, hint=f"{option('split', first.name)} would divide that alone")
    pictures = first.pictures
    digests = [_digest(picture.path) for picture in tracked(pictures, "dividing")]
    distinct = sorted(set(digests) - {b""})
    held = set(distinct[: max(round(fraction * len(distinct)), 1)])
    if len(held) >= len(distinct):
        raise DarkcliError(f"{option('valid', fraction)} leaves no picture to train on")
    train = [picture for picture, digest in zip(pictures, digests) if digest not in held]
    valid = [picture for picture, digest in zip(pictures, digests) if digest in held]
    return replace(dataset, splits=[Split("train", train), Split("valid", valid), *rest])


def _digest(path: str) -> bytes:
    """Empty for a file that cannot be read, which is reported when it is written."""
    with suppress(OSError):
        return sha256(Path(path).read_bytes()).digest()
    return b""
