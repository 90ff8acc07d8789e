"""How `check` and `anchors` scale with the number of labelled pictures."""

from __future__ import annotations

import io
import random
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from bench import Bench, Row, medians, peak_megabytes, process
from PIL import Image

import darkcli
from darkcli.dataset.records import Dataset, Label, LabelledPicture, Split

SHAPES = Path(__file__).resolve().parents[1] / "examples" / "shapes"
BARE_LOOP = """
import sys
from PIL import Image
for path in open(sys.argv[1]).read().splitlines():
    with open(path.removesuffix(".jpg") + ".txt", "rb") as labels, Image.open(path) as picture:
        labels.read(), picture.size
"""


def write_pictures(folder: Path, count: int) -> list[str]:
    """Of one length, so that sizes alone tell none apart, and each with three boxes."""
    buffer, chance = io.BytesIO(), random.Random(0)
    Image.effect_noise((64, 48), 30).convert("RGB").save(buffer, "JPEG")
    jpeg, paths = buffer.getvalue(), []
    for number in range(count):
        path = folder / f"{number // 1000}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(jpeg[:2] + b"\xff\xfe\x00\x0a" + b"%08d" % number + jpeg[2:])  # a comment
        boxes = (" ".join(f"{chance.uniform(0.2, 0.4):.6f}" for _ in range(4)) for _ in range(3))
        path.with_suffix(".txt").write_text("".join(f"{i} {box}\n" for i, box in enumerate(boxes)))
        paths.append(str(path))
    return paths


def check_command(folder: Path, paths: list[str]) -> list[object]:
    listing, data = folder / f"{len(paths)}.txt", folder / f"{len(paths)}.data"
    listing.write_text("".join(f"{path}\n" for path in paths))
    names = SHAPES / "shapes.names"
    data.write_text(f"classes=3\nnames={names}\ntrain={listing}\nbackup={folder}\n")
    return [sys.executable, "-m", "darkcli", "check", SHAPES / "shapes.cfg", data, "--strict"]


def labels(bench: Bench) -> Iterator[Row]:
    folder = bench.folder / "labelled"
    paths = write_pictures(folder, 100_000)
    whole = check_command(folder, paths)
    jobs = {
        "whole": process(whole),
        "tenth": process(check_command(folder, paths[:10_000])),
        "bare": process([sys.executable, "-c", BARE_LOOP, folder / "100000.txt"]),
    }
    ms, work = medians(jobs, min(bench.rounds, 3)), "`check`, 100,000 labelled pictures"
    yield Row(work, ms["whole"], ms["bare"], "reading labels and headers", 5)
    yield Row(work, ms["whole"], ms["tenth"], "10,000 of them", 11)
    yield Row(f"peak memory, {work}", peak_megabytes(sys.executable, whole), 500, "500 MB", 1, "MB")
    shutil.rmtree(folder)


def anchors(bench: Bench) -> Iterator[Row]:
    """The boxes are in memory, so reading their files does not count."""
    sizes = np.random.default_rng(0).lognormal(-2.3, 0.8, (10_000, 100, 2)).clip(0.01, 1)
    pictures = [
        LabelledPicture.of("", "", [Label(0, (0.5, 0.5, w, h)) for w, h in own.tolist()])
        for own in sizes
    ]
    whole, tenth = (Dataset(("a",), [Split("train", pictures[:n])]) for n in (10_000, 1_000))
    jobs = {
        "whole": lambda: darkcli.fit_anchors(whole, count=9, size=416),
        "tenth": lambda: darkcli.fit_anchors(tenth, count=9, size=416),
    }
    ms = medians(jobs, min(bench.rounds, 3))
    yield Row("`anchors`, nine for a million boxes", ms["whole"], ms["tenth"], "100,000 boxes", 11)
