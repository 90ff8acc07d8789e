"""How `check`, near-duplicates and `anchors` scale with the number of labelled pictures."""

from __future__ import annotations

import io
import os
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
DECODE = """
import sys
from PIL import Image
for path in open(sys.argv[1]).read().splitlines():
    with Image.open(path) as picture:
        picture.draft(None, (64, 64))
        picture.load()
"""
GROUP = """
import sys
from darkcli.dataset.duplicates import find_duplicates
from darkcli.dataset.thumbnails import read_thumbnails
assert find_duplicates(read_thumbnails(open(sys.argv[1]).read().splitlines()))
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


def write_scenes(folder: Path, count: int, fixed_camera: bool) -> Path:
    """JPEGs of 640x480, and their list. Every tenth is a brighter copy of the one before."""
    rng, paths = np.random.default_rng(0), []
    grain = Image.effect_noise((640, 480), 20).convert("RGB")
    folder.mkdir()
    for number in range(count):
        if number == 0 or (number % 10 and not fixed_camera):
            blobs = Image.fromarray(rng.integers(0, 256, (12, 16, 3), np.uint8))
            background = Image.blend(blobs.resize(grain.size), grain, 0.3)
        if number == 0 or number % 10:
            picture, (x, y) = background.copy(), rng.integers(0, 400, 2).tolist()
            picture.paste("white", (x, y, x + 60, y + 60))
        else:
            picture = picture.point(lambda level: level * 1.1)
        paths.append(folder / f"{number}.jpg")
        picture.save(paths[-1])
    listing = folder / "list.txt"
    listing.write_text("".join(f"{path}\n" for path in paths))
    return listing


def duplicates(bench: Bench, count: int = 100_000) -> Iterator[Row]:
    """By CPU time, so that our threads are no advantage. The files take about 5 GB."""
    for title, fixed_camera in (("scenes", False), ("frames of a fixed camera", True)):
        listing = write_scenes(bench.folder / "scenes", count, fixed_camera)
        grouping, decoding = ([sys.executable, "-c", code, listing] for code in (GROUP, DECODE))
        work = f"near-duplicates, {count:,} {title}"
        yield Row(work, cpu_ms(grouping), cpu_ms(decoding), "decoding at reduced size", 3)
        peak = peak_megabytes(sys.executable, grouping)
        yield Row(f"peak memory, {work}", peak, 1000, "1 GB", 1, "MB")
        shutil.rmtree(listing.parent)


def cpu_ms(command: list[object]) -> float:
    before = os.times()
    process(command)()
    after = os.times()
    user = after.children_user - before.children_user
    return 1e3 * (user + after.children_system - before.children_system)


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
