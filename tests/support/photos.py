"""Pictures with shapes at every scale, as photographs have, for the tests of near-duplicates."""

from pathlib import Path

import numpy as np
from PIL import Image


def photo(seed, size=(200, 150)):
    rng = np.random.default_rng(seed)
    coarse, fine = (
        Image.fromarray(rng.integers(0, 256, (side, side, 3), np.uint8)).resize(size)
        for side in (4, 20)
    )
    return Image.blend(coarse, fine, 0.4)


def frame(seed, step):
    """Of a fixed camera, past which a square moves."""
    picture = photo(seed)
    x, y = step * 7 % 170, step * 7 // 170 * 25
    picture.paste("white", (x, y, x + 24, y + 24))
    return picture


def save(path, picture, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, **options)
    return str(path)
