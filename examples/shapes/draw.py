"""Draw labelled pictures of discs, squares and triangles: python draw.py FOLDER COUNT SEED."""

import math
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

SIZES = [(160, 120), (128, 128), (120, 160), (192, 128)]
FINE = 3  # drawn this much larger, for smooth edges


def colour(rng, low, high):
    return tuple(rng.randint(low, high) for _ in range(3))


def outline(kind, x, y, radius, rng):
    corners = (48, 4, 3)[kind]
    turn = rng.uniform(0, math.tau) if kind == 2 else math.pi / 4 + rng.uniform(-0.3, 0.3)
    wide = rng.uniform(0.8, 1.25)
    angles = (turn + math.tau * i / corners for i in range(corners))
    return [(x + radius * wide * math.cos(a), y + radius / wide * math.sin(a)) for a in angles]


def overlapping(a, b):
    return all(abs(a[i] - b[i]) < 0.35 * (a[i + 2] + b[i + 2]) for i in (0, 1))


def picture(rng):
    width, height = size = rng.choice(SIZES)
    dark = rng.random() < 0.5
    ground, figure = ((0, 100), (100, 255)) if dark else ((155, 255), (0, 170))
    image = Image.new("RGB", (width * FINE, height * FINE), colour(rng, *ground))
    draw = ImageDraw.Draw(image)
    for _ in range(rng.randint(1, 4)):
        ends = [rng.uniform(0, n * FINE) for n in size * 2]
        draw.line(ends, colour(rng, 0, 255), width=rng.randint(2, 6))
    boxes = []
    for _ in range(rng.choice([0, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7])):
        kind, radius = rng.choices(range(3), [4, 3, 2])[0], 7 * 5 ** rng.random()
        points = outline(kind, rng.uniform(0, width), rng.uniform(0, height), radius, rng)
        (x1, x2), (y1, y2) = ((min(axis), max(axis)) for axis in zip(*points))
        box = ((x1 + x2) / 2 / width, (y1 + y2) / 2 / height, (x2 - x1) / width, (y2 - y1) / height)
        hides = any(overlapping(box, other) for _, other in boxes)
        if hides or x1 < 0 or y1 < 0 or x2 > width or y2 > height:
            continue
        draw.polygon([(x * FINE, y * FINE) for x, y in points], colour(rng, *figure))
        boxes.append((kind, box))
    return image.reduce(FINE), boxes


folder, rng = Path(sys.argv[1]), random.Random(int(sys.argv[3]))
folder.mkdir(parents=True, exist_ok=True)
for number in range(int(sys.argv[2])):
    image, boxes = picture(rng)
    image.save(folder / f"{number:04}.png", optimize=int(sys.argv[2]) < 500)
    lines = (f"{kind} " + " ".join(f"{v:.6f}" for v in box) + "\n" for kind, box in boxes)
    (folder / f"{number:04}.txt").write_text("".join(lines))
