from pathlib import Path

import pytest
from PIL import Image


@pytest.fixture
def picture(here):
    """Writes a picture whose colour follows from its path, and its label file if text is given."""

    def write(path, labels=None, size=(200, 100), **options):
        path = Path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        colour = tuple(sum(str(path).encode()[i::3]) % 256 for i in range(3))
        Image.new("RGB", size, colour).save(path, **options)
        if labels is not None:
            path.with_suffix(".txt").write_bytes(
                labels if type(labels) is bytes else labels.encode()
            )
        return str(path)

    return write
