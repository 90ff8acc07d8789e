"""What `--tile` keeps of the mAP that pictures get one by one, once they are joined in mosaics.

Run as a script, it prints a table for any model: tiles.py CFG DATASET WIDTHxHEIGHT ACROSS TILE...
"""

from __future__ import annotations

import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from bench import Bench, Row
from PIL import Image

import darkcli
from darkcli.dataset.records import Dataset, Label, LabelledPicture, Split
from darkcli.predict.tiles.layout import count_tiles

CELL, ACROSS, TILE = (640, 480), 3, 560
ORDERS = 4  # of the pictures. Which of them lie on a seam moves the mAP of so few by several points


def mosaics(
    pictures: list[LabelledPicture], cell: tuple[int, int], across: int, folder: Path
) -> Split:
    """Each picture is stretched over its cell."""
    folder.mkdir(parents=True)
    joined = []
    for first in range(0, len(pictures), across**2):
        sheet, labels = Image.new("RGB", (cell[0] * across, cell[1] * across)), []
        for place, picture in enumerate(pictures[first : first + across**2]):
            row, column = divmod(place, across)
            with Image.open(picture.path) as image:
                part = image.convert("RGB").resize(cell, Image.Resampling.BILINEAR)
            sheet.paste(part, (column * cell[0], row * cell[1]))
            boxes = (picture.boxes + np.array([column, row, 0, 0])) / across
            labels += map(Label, picture.class_ids, boxes, picture.difficult, picture.crowd)
        path = folder / f"{first}.bmp"
        sheet.save(path)
        joined.append(LabelledPicture.of(str(path), str(path.with_suffix(".txt")), labels))
    return Split("valid", joined)


def measure(
    model: darkcli.Model, source: Path, cell: tuple[int, int], across: int, sizes: list[int | None]
) -> tuple[tuple[float, float], list[tuple[float, float]]]:
    """The mAP and CPU seconds of the pictures one by one, and of their mosaics at each size."""
    names = model.names or (None,) * model.network.classes
    pictures = darkcli.read_dataset(source, names=names).splits[0].pictures
    pictures = pictures[: len(pictures) // across**2 * across**2]

    def score(split: Split, tile: int | None) -> tuple[float, float]:
        start = time.process_time()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", darkcli.DarkcliWarning)
            scores = darkcli.evaluate(model, Dataset(names, [split]), tile=tile, jobs=1)
        return scores.score, time.process_time() - start

    rng, results = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        alone = score(mosaics(pictures, cell, 1, Path(folder, "alone")), None)
        for order in range(ORDERS):
            split = mosaics(pictures, cell, across, Path(folder, str(order)))
            results.append([score(split, tile) for tile in sizes])
            rng.shuffle(pictures)
    return alone, np.mean(results, axis=0).tolist()


def tiles(bench: Bench) -> Iterator[Row]:
    """A row's target is a most, so it is set on the mAP that is lost."""
    if bench.lacks_pictures("tiles"):
        return
    model = darkcli.load(bench.cfgs["yolo-fastest"], threads=1)
    (alone, seconds), (whole, tiled) = measure(model, bench.labelled, CELL, ACROSS, [None, TILE])
    work, against = f"{ACROSS}x{ACROSS} mosaics, yolo-fastest", "its pictures one by one"
    for name, (kept, _), target in (("whole", whole, None), (f"`--tile {TILE}`", tiled, 0.15)):
        lost = 100 * (alone - kept)
        yield Row(f"mAP lost, {work}, {name}", lost, 100 * alone, against, target, "%")
    yield Row(f"CPU time, {work}, `--tile {TILE}`", tiled[1], seconds, against, unit="s")


def print_table(cfg: str, source: str, cell: str, across: str, *tiles: str) -> None:
    (width, height), count = map(int, cell.split("x")), int(across)
    sizes = [None, *map(int, tiles)]
    model = darkcli.load(cfg, threads=1)
    (alone, seconds), results = measure(model, Path(source), (width, height), count, sizes)
    print(f"One by one, the mAP is {alone:.1%}.\n")
    print("| Tile | Runs for a mosaic | mAP kept | CPU time |\n|--:|--:|--:|--:|")
    for tile, (score, spent) in zip(sizes, results):
        runs = count_tiles((height * count, width * count), tile) if tile else 1
        print(f"| {tile or 'none'} | {runs} | {score / alone:.2f} | {spent / seconds:.1f} |")


if __name__ == "__main__":
    print_table(*sys.argv[1:])
