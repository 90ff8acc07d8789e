"""A correction of a label, and the CSV file that holds such fixes.

The file is made to pass through a spreadsheet. A box is one cell of text, which is never rounded,
and so are the version and the checksum that tells a picture from others of its name.
"""

from __future__ import annotations

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from unicodedata import normalize

from darkcli.common.files import PathLike, read_small
from darkcli.common.records import Record
from darkcli.common.text import encoding_of, printable
from darkcli.common.wording import listed, short
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.classes import LabelError, at
from darkcli.dataset.geometry import check_box
from darkcli.dataset.records import digest_of
from darkcli.errors import DarkcliError

ACTIONS = ("add", "relabel", "move", "drop")
VERSION = "v1"
HEADER = "action,confidence,picture,class,box,old_class,old_box,checksum,version"

_NEEDED = [column for column in HEADER.split(",") if column != "confidence"]


@dataclass(kw_only=True)
class Fix(Record):
    """The label `old_name`, `old_box` is to be `name`, `box`; with `add` there is no old one.

    With `drop`, the old label repeats that other one, which stays.
    """

    action: str
    picture: str
    name: str
    box: list[float]  # centre and size, as fractions of the upright picture
    old_name: str | None = None
    old_box: list[float] | None = None
    checksum: str = ""  # empty if the picture was not at hand
    confidence: float = float("nan")  # is for people, and is not read back

    def line(self) -> str:
        """Its row. A file is a byte-order mark, `HEADER`, and any such rows, with line ends."""
        old = [_as_text(self.old_name or ""), box_text(self.old_box or [])]
        new = [_as_text(self.name), box_text(self.box)]
        first = [self.action, f"{self.confidence:.3f}", _as_text(self.picture)]
        return ",".join(map(_quoted, [*first, *new, *old, self.checksum, VERSION]))


def fixes_bytes(fixes: Iterable[Fix]) -> bytes:
    """Without the byte-order mark, Excel would not take it for UTF-8."""
    return "".join(f"{line}\r\n" for line in [HEADER, *map(Fix.line, fixes)]).encode("utf-8-sig")


def checksum_of(picture: str) -> str:
    digest = digest_of(picture)
    return f"sha256:{digest[:6].hex()}" if digest else ""


def class_names(names: Names) -> tuple[str, ...]:
    """What the file calls each class."""
    return tuple(spelt(name or f"class_{number}") for number, name in enumerate(names))


def spelt(text: str) -> str:
    """As the file has it: printable, and with accents joined to letters, which macOS may part."""
    return printable(normalize("NFC", text))


def _as_text(text: str) -> str:
    """With a quote before what may be taken for a formula, a number or a date, such as mar-1."""
    is_plain = not text or (text[0].isalpha() and not text[-1].isdigit())
    return printable(text if is_plain else f"'{text}")


def _quoted(cell: str) -> str:
    """LibreOffice parts cells at semicolons too, for which `csv.writer` would not quote."""
    return '"{}"'.format(cell.replace('"', '""')) if re.search('[,;"]', cell) else cell


def box_text(box: Sequence[float]) -> str:
    return " ".join(f"{value:.6f}" for value in box)


def read_fixes(path: PathLike) -> dict[int, Fix]:
    """By row, as a spreadsheet numbers them."""
    header, rows = _table(path)
    fixes, header_number = {}, rows.index(header) + 1
    for number, row in enumerate(rows, start=1):
        cells = defaultdict(str, reversed(list(zip(header, row))))  # the first of a name counts
        is_title = number < header_number and sum(map(bool, row)) <= 2
        if number != header_number and not is_title and any(cells[name] for name in _NEEDED):
            with at(path, f"row {number}"):
                fixes[number] = _fix(cells, header)
    return fixes


def _table(path: PathLike) -> tuple[list[str], list[list[str]]]:
    """The header, which sorting may have moved down, and all rows with that among them."""
    data = read_small(path)
    text = normalize("NFC", encoding_of(data).decode(data))
    for delimiter in ",;\t":
        try:
            table = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter)
            # A spreadsheet that expects semicolons keeps each line in one cell.
            split = (row if any(row[1:]) else next(csv.reader(row[:1]), []) for row in table)
            rows = [[cell.strip() for cell in row] for row in split]
        except csv.Error:
            continue
        for row in rows:
            if {"action", "picture"} <= set(map(str.lower, row)):
                row[:] = map(str.lower, row)
                return row, rows
    hint = f"save it as CSV, with its header: {HEADER}"
    raise DarkcliError("this is not a table of fixes", hint=hint, file=path)


def _fix(cells: dict[str, str], header: list[str]) -> Fix:
    version, action = cells["version"].lower(), cells["action"].lower()
    if version != VERSION and re.fullmatch(r"v\d+", version):
        message = f"its version is {short(version)}, and this darkcli reads {VERSION}"
        raise LabelError(message, "upgrade darkcli")
    if lacking := [column for column in _NEEDED if column not in header]:
        raise LabelError(f"the header lacks {listed(lacking)}", "keep all columns")
    if version != VERSION:
        raise LabelError(f'its version is "{short(version)}", not {VERSION}', "keep rows whole")
    if action not in ACTIONS:
        message = f'the action is "{short(action)}", not {listed(ACTIONS, "or")}'
        raise LabelError(message, "to reject a fix, delete its row")
    is_new = action == "add"
    return Fix(
        action=action,
        picture=cells["picture"].removeprefix("'"),
        name=cells["class"].removeprefix("'"),
        box=_box(cells["box"]),
        old_name=None if is_new else cells["old_class"].removeprefix("'"),
        old_box=None if is_new else _box(cells["old_box"]),
        checksum=cells["checksum"].lower(),
    )


def _box(cell: str) -> list[float]:
    try:
        x, y, w, h = map(float, cell.replace(",", ".").split())
    except ValueError:
        raise LabelError(f'"{short(cell)}" is not a box', "write it as `x y w h`") from None
    check_box([x, y, w, h])
    return [x, y, w, h]
