"""Small grey copies of pictures, and whether two of them show the same thing."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from PIL import Image

from darkcli.common.files import reading
from darkcli.common.machine import usable_cores
from darkcli.common.progress import tracked
from darkcli.dataset.records import digest_of
from darkcli.errors import DarkcliError, collecting_remarks
from darkcli.media.headers import damage_explained, open_picture
from darkcli.media.pictures import read_picture, require_room, upright
from darkcli.project.pictures import natural_key
from darkcli.tensor import Array

T = TypeVar("T")
SIDE = 32
CHUNK = 256  # pictures that are worked on at a time

# In grey levels, of 255.
_LEAST_CONTRAST = 4  # a standard deviation; below it, a picture is blank
_NOISE = 3  # that saving and resizing add to any pixel


@dataclass(eq=False)
class Thumbnails:
    """A row for each path, in file order: frame9 comes before frame10."""

    paths: list[str]
    digests: list[bytes]  # of the files; empty for one that is no picture
    pixels: Array  # rows x SIDE x SIDE; black for a picture that cannot be decoded

    @cached_property
    def rows(self) -> dict[str, int]:
        return {path: row for row, path in enumerate(self.paths)}


def read_thumbnails(paths: Iterable[str]) -> Thumbnails:
    """Decodes each picture once, on all cores. Whoever uses a faulty picture reports it."""
    ordered = sorted(set(paths), key=natural_key)
    found = Thumbnails(ordered, [], np.zeros((len(ordered), SIDE, SIDE), np.uint8))
    with ThreadPoolExecutor(usable_cores()) as pool:
        results = (own for chunk in chunks(ordered) for own in pool.map(_read, chunk))
        for row in tracked(range(len(ordered)), "comparing pictures"):
            digest, found.pixels[row] = next(results)
            found.digests.append(digest)
    return found


def chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + CHUNK] for start in range(0, len(items), CHUNK))


def _read(path: str) -> tuple[bytes, Array]:
    digest, pixels = b"", np.zeros((SIDE, SIDE), np.uint8)
    if not os.path.isfile(path):  # opening a pipe might never end
        return digest, pixels
    with suppress(DarkcliError), collecting_remarks(), reading(path) as file:
        image, header = open_picture(file, path)
        digest = digest_of(path)
        if image.mode not in ("L", "RGB") or header.format not in ("JPEG", "PNG"):
            return digest, _shrunk(Image.fromarray(read_picture(file, path)))
        with damage_explained(path):
            reduced = image.draft("L", (2 * SIDE, 2 * SIDE))  # a JPEG's, to as little as an eighth
            require_room(
                image, header._replace(width=image.width, height=image.height), 1, None, path
            )
            small = _shrunk(image, reduced[1] if reduced else None)
        pixels = upright(small[..., None], header.orientation)[..., 0]
    return digest, pixels


def _shrunk(image: Image.Image, box: tuple[float, float, float, float] | None = None) -> Array:
    grey = image.convert("L")
    return np.asarray(grey.resize((SIDE, SIDE), Image.Resampling.BILINEAR, box, reducing_gap=4))


def flips(pixels: Array) -> list[Array]:
    """A stack of thumbnails as it is, mirrored either way, and upside down."""
    return [pixels, pixels[:, :, ::-1], pixels[:, ::-1], pixels[:, ::-1, ::-1]]


def are_copies(first: Array, second: Array) -> Array:
    """For two stacks of thumbnails, whether each pair differs only in tone or by a flip.

    The worst pixel decides, so that two frames of a fixed camera differ where something has moved.
    """
    ours, flipped = _rows(first), np.stack([_rows(own) for own in flips(second)])
    best = np.einsum("fnp,np->fn", flipped, ours).argmax(axis=0)
    theirs = flipped[best, np.arange(len(best))]
    contrast = np.minimum(ours.std(axis=1), theirs.std(axis=1))
    error = np.minimum(_worst_error(ours, theirs), _worst_error(theirs, ours))
    return np.asarray((contrast >= _LEAST_CONTRAST) & (error <= _NOISE + 0.1 * contrast))


def _worst_error(source: Array, target: Array) -> Array:
    gain = (source * target).sum(axis=1) / (np.square(source).sum(axis=1) + 1)
    return np.asarray(np.abs(target - gain.clip(0.5, 2)[:, None] * source).max(axis=1))


def are_alike(first: Array, second: Array) -> Array:
    """Whether each pair shows one scene, as neighbouring frames of a video do."""
    ours, theirs = _rows(first), _rows(second)
    return np.asarray((ours * theirs).mean(axis=1) > 0.85 * ours.std(axis=1) * theirs.std(axis=1))


def _rows(pixels: Array) -> Array:
    """Each thumbnail as a row, less its mean."""
    rows = pixels.reshape(-1, SIDE * SIDE).astype(np.float32)
    return np.asarray(rows - rows.mean(axis=1, keepdims=True))
