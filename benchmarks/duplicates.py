"""The precision and recall of near-duplicates, on copies planted among real photographs.

python benchmarks/duplicates.py PHOTOGRAPH...
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageEnhance, ImageOps

from darkcli.dataset.duplicates import find_duplicates
from darkcli.dataset.thumbnails import read_thumbnails


def brighter(factor: float) -> Callable[[Image.Image], Image.Image]:
    return lambda photo: ImageEnhance.Brightness(photo).enhance(factor)


CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "saved again": lambda photo: photo,
    "halved": lambda photo: photo.resize((photo.width // 2, photo.height // 2)),
    "squeezed to 416x416": lambda photo: photo.resize((416, 416)),
    "squeezed without smoothing": lambda photo: photo.resize((416, 416), Image.Resampling.NEAREST),
    "mirrored": ImageOps.mirror,
    "30% darker": brighter(0.7),
    "10% brighter": brighter(1.1),
    "25% brighter": brighter(1.25),
    "50% brighter": brighter(1.5),
    "squeezed, mirrored, 20% brighter": lambda photo: ImageOps.mirror(
        brighter(1.2)(photo.resize((416, 416)))
    ),
}


def main(photographs: list[str]) -> None:
    """The photographs must be unrelated to each other."""
    for title, change in CHANGES.items():
        with tempfile.TemporaryDirectory() as folder:
            planted = {path: str(Path(folder, f"{i}.jpg")) for i, path in enumerate(photographs)}
            for path, copy in planted.items():
                change(Image.open(path).convert("RGB")).save(copy, quality=80)
            groups = find_duplicates(read_thumbnails([*planted, *planted.values()]))
        right = set(map(frozenset, groups)) & set(map(frozenset, planted.items()))
        print(f"{title}: {len(right)} of {len(planted)} found, {len(groups) - len(right)} false")


if __name__ == "__main__":
    main(sys.argv[1:])
