"""Which tool wrote a file of labels, by how it starts."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from darkcli.project.kinds import file_type

Format = Literal["Darknet", "KITTI", "VOC", "CVAT", "LabelMe", "Label Studio", "empty"]
_HEAD = 8192  # bytes
_STARTS: dict[str, dict[Format, bytes]] = {
    "xml": {"CVAT": rb"<annotations[\s>]", "VOC": rb"<annotation[\s>/]"},
    "json": {
        "Label Studio": rb'\A\W*\[\s*\{(?s:.*)"(?:annotations|annotation_id|result)"\s*:',
        "LabelMe": rb'"(?:shapes|imagePath|imageData)"\s*:',
    },
    "text": {
        "KITTI": rb"(?m)^[^#\n]{0,99}[^-+\d\s.,;](?<!\de)\d{0,9}(?:[ \t]+-?\d[-+\d.,e]{0,30}){14}",
        "Darknet": rb"(?m)^[^\w\n]{0,9}\d+(?:[ \t,]+\d*\.\d+){4}",
        "empty": rb"\A\W*\Z",
    },
}


def label_format(path: str) -> Format | None:
    """None for any other file, such as a camera's JSON beside a picture."""
    with suppress(OSError, ValueError):
        if os.path.isfile(path) and (starts := _STARTS.get(file_type(path))):
            with open(path, "rb") as file:
                head = file.read(_HEAD).replace(b"\0", b"")  # of UTF-16
            found = next((name for name, own in starts.items() if re.search(own, head)), None)
            # Where classes are numbers, only the folder tells these from Darknet's polygons.
            columns = len(head.partition(b"\n")[0].split())
            return "KITTI" if Path(path).parent.name == "label_2" and columns > 14 else found
    return None
