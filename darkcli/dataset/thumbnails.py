"""Small copies of pictures, and whether two of them show the same thing."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from typing import TypeVar

import numpy as np
from PIL import Image

from darkcli.common.files import reading
from darkcli.common.machine import usable_cores
from darkcli.common.progress import tracked
from darkcli.dataset.records import digest_of, header_of, upright_size
from darkcli.errors import DarkcliError, collecting_remarks
from darkcli.media.headers import damage_explained, open_picture
from darkcli.media.pictures import read_picture, require_room, upright
from darkcli.project.pictures import natural_key
from darkcli.tensor import Array

T = TypeVar("T")
SIDE = 32
_CHUNK = 128  # pictures that are worked on at a time
_WHOLE = (1, 2, 3)  # the axes of each thumbnail in a stack
_FLIPS = (np.s_[...], np.s_[..., ::-1], np.s_[..., ::-1, :], np.s_[..., ::-1, ::-1])
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)

# benchmarks/duplicates.py measures what these limits find. Levels run from 0 to 255.
_LEAST_RANGE = 12  # of levels, or a picture is blank
_LEAST_CORRELATION = 0.92
_NOISE = 4  # levels by which any pixel of a copy may be off; and besides,
_EDGE_NOISE = 0.15  # this much of the edge that it lies on, from resizing,
_TONE_NOISE = 0.8  # and this much of the mean change, from highlights that were clipped
_COLOUR_NOISE = 3  # times as much in one colour as in grey, since JPEG keeps colour coarsely
_SPOT_NOISE, _SPOT_RATIO = 11, 4  # levels, and times the change that 95% of the pixels are within
_SAME_SCENE = 0.85  # a correlation
_SAME_SLOPES = 0.25  # the fraction that agree, less the fraction that do not


@dataclass(eq=False)
class Thumbnails:
    """A row for each path, in file order: frame9 comes before frame10."""

    paths: list[str]
    digests: list[bytes]  # of the files; empty for one that is no picture
    pixels: Array  # rows x RGB x SIDE x SIDE; black for a picture that cannot be decoded

    @cached_property
    def rows(self) -> dict[str, int]:
        return {path: row for row, path in enumerate(self.paths)}


Reader = Callable[[str], tuple[bytes, Array]]
_READER: ContextVar[Reader | None] = ContextVar("reader", default=None)


@contextmanager
def remembering_thumbnails() -> Iterator[None]:
    """Within this, a picture is decoded once, however many tools compare it."""
    decode = cache(_read)
    token = _READER.set(lambda path: decode(os.path.realpath(path)))
    try:
        yield
    finally:
        _READER.reset(token)


def read_thumbnails(paths: Iterable[str]) -> Thumbnails:
    """Decodes each picture once, on all cores. Whoever uses a faulty picture reports it."""
    ordered = sorted(set(paths), key=natural_key)
    found = Thumbnails(ordered, [], np.zeros((len(ordered), 3, SIDE, SIDE), np.uint8))
    read = _READER.get() or _read
    with ThreadPoolExecutor(usable_cores()) as pool:
        results = (own for chunk in chunks(ordered) for own in pool.map(read, chunk))
        for row in tracked(range(len(ordered)), "comparing pictures"):
            digest, pixels = next(results)
            found.pixels[row] = pixels
            found.digests.append(digest)
    return found


def chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + _CHUNK] for start in range(0, len(items), _CHUNK))


def _read(path: str) -> tuple[bytes, Array]:
    digest, pixels = b"", np.zeros((3, SIDE, SIDE), np.uint8)
    if not os.path.isfile(path):  # opening a pipe might never end
        return digest, pixels
    with suppress(DarkcliError):
        header_of(path)  # which refuses what is no picture
        digest = digest_of(path)
        pixels = _shrunk(path, SIDE)
    return digest, pixels


def _shrunk(path: str, side: int) -> Array:
    """Upright, as RGB x side x side. A JPEG is decoded at as little as an eighth."""
    with collecting_remarks(), reading(path) as file:
        image, header = open_picture(file, path)
        if image.mode not in ("L", "RGB") or header.format not in ("JPEG", "PNG"):
            image = Image.fromarray(read_picture(file, path))
            header = header._replace(orientation=1)
        with damage_explained(path):
            reduced = image.draft(None, (max(side, 2 * SIDE),) * 2)
            header = header._replace(width=image.width, height=image.height)
            require_room(image, header, 1, None, path)
            box = reduced[1] if reduced else None
            small = image.resize((side, side), Image.Resampling.BILINEAR, box, reducing_gap=4)
    return upright(np.asarray(small.convert("RGB")), header.orientation).transpose(2, 0, 1).copy()


def differ_in_a_spot(path: str, other: str) -> bool:
    """As frames of a fixed camera do, where an object is too small for their thumbnails.

    Saving or brightening changes a picture all over, and frames have one size and no flip.
    """
    with suppress(DarkcliError):
        size = upright_size(header_of(path))
        if size == upright_size(header_of(other)):
            side = 4 * SIDE if min(size) > 10 * SIDE else 2 * SIDE  # which evens out JPEG's noise
            ours, theirs = (_shrunk(own, side).astype(np.int16) for own in (path, other))
            misfits = [abs(ours - theirs[flip]).sum() for flip in _FLIPS]
            brightening = np.float32(ours.mean() - theirs.mean())
            errors = _errors((ours - theirs - brightening)[None])
            usual = np.quantile(errors, 0.95)
            errors -= _EDGE_NOISE / 2 * _shared_edges(ours[None], theirs[None])
            allowed = _SPOT_NOISE + abs(brightening) + _SPOT_RATIO * usual
            return bool(np.argmin(misfits) == 0 and errors.max() > allowed)
    return False


def are_copies(first: Array, second: Array) -> Array:
    """For two stacks of thumbnails, whether each pair differs only in tone or by a flip."""
    ours, theirs = _centred(first), _centred(second)
    products = np.array([np.einsum("ncyx,ncyx->n", ours, theirs[flip]) for flip in _FLIPS])
    same = products.max(axis=0) > _LEAST_CORRELATION * _length(ours) * _length(theirs)
    same &= ~(_is_blank(first) | _is_blank(second))
    for number, flip in enumerate(_FLIPS):
        rows = same & (products.argmax(axis=0) == number)
        if rows.any():
            same[rows] = _match_everywhere(first[rows], second[rows][flip])
    return np.asarray(same)


def are_alike(first: Array, second: Array) -> Array:
    """Whether each pair shows one scene, as neighbouring frames of a video do.

    A moving camera keeps the large shapes. A fixed one keeps the slopes of the background.
    """
    ours, theirs = _centred(first), _centred(second)
    correlated = (ours * theirs).sum(axis=_WHOLE) > _SAME_SCENE * _length(ours) * _length(theirs)
    slopes = (np.sign(np.diff(ours, axis=i) * np.diff(theirs, axis=i)) for i in (2, 3))
    return np.asarray(
        correlated | (np.mean([s.mean(axis=_WHOLE) for s in slopes], 0) > _SAME_SLOPES)
    )


def _match_everywhere(first: Array, second: Array) -> Array:
    """The worst pixel decides, so that frames of a fixed camera differ once something has moved."""
    swap = first.sum(axis=_WHOLE, keepdims=True) > second.sum(axis=_WHOLE, keepdims=True)
    darker = np.where(swap, second, first).astype(np.float32)
    brighter = np.where(swap, first, second).astype(np.float32)
    change = np.abs(brighter - darker).mean(axis=_WHOLE)
    allowed = _NOISE + _EDGE_NOISE * _shared_edges(first, second)
    allowed += _TONE_NOISE * change[:, None, None]
    same = _worst_errors(darker, brighter, allowed) <= 1
    again = ~same & (change > _NOISE)  # the darker one may have lost its shadows instead
    same[again] = _worst_errors(brighter[again], darker[again], allowed[again]) <= 1
    return np.asarray(same)


def _worst_errors(source: Array, target: Array, allowed: Array) -> Array:
    """As multiples of what is allowed."""
    return np.asarray((_errors(_toned(source, target) - target) / allowed).max(axis=(1, 2)))


def _errors(change: Array) -> Array:
    """For each pixel, in levels of grey."""
    grey = np.abs(np.einsum("ncyx,c->nyx", change, _LUMA))
    return np.asarray(np.maximum(grey, np.abs(change).max(axis=1) / _COLOUR_NOISE))


def _toned(source: Array, target: Array) -> Array:
    """Each source under the tone curve, a parabola, that best gives its target."""
    ours, theirs = (own.reshape(-1, 1, 3 * SIDE * SIDE) for own in (source, target))
    level = ours / 128 - 1
    powers = np.hstack([np.ones_like(level), level, level * level])
    unclipped = powers * ((theirs > 5) & (theirs < 250))
    # The identity matrix gives an answer where a drawing has too few tones to fix a curve.
    normal = unclipped @ powers.swapaxes(1, 2) + np.eye(3, dtype=np.float32) / 10
    curve = np.linalg.solve(normal, unclipped @ (theirs - ours).swapaxes(1, 2))
    return np.asarray(ours + curve.swapaxes(1, 2) @ powers).clip(0, 255).reshape(source.shape)


def _shared_edges(first: Array, second: Array) -> Array:
    return np.asarray(np.minimum(_edges(first), _edges(second)).max(axis=1), np.float32)


def _edges(pixels: Array) -> Array:
    """The range of the 3x3 around each pixel. The rim is an edge too, as JPEG pads it."""
    side = pixels.shape[-1]
    high = low = np.pad(pixels, [(0, 0), (0, 0), (1, 1), (1, 1)])
    for _ in ("rows", "columns"):
        high = reduce(np.maximum, (high[:, :, i : i + side] for i in range(3))).swapaxes(2, 3)
        low = reduce(np.minimum, (low[:, :, i : i + side] for i in range(3))).swapaxes(2, 3)
    return np.asarray(high - low)


def _is_blank(pixels: Array) -> Array:
    return np.asarray(np.ptp(pixels, axis=(2, 3)).max(axis=1) < _LEAST_RANGE)


def _centred(pixels: Array) -> Array:
    return np.asarray(pixels - pixels.mean(axis=(2, 3), keepdims=True, dtype=np.float32))


def _length(pixels: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ncyx,ncyx->n", pixels, pixels)))
