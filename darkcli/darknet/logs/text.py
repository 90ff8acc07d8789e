"""The lines of a log, from a text file, a gzip archive or a notebook."""

from __future__ import annotations

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, BinaryIO, NamedTuple, cast

from darkcli.common.files import HEAD, File, Peeked, label, path_of, reading
from darkcli.common.text import encoding_of, refuse_non_text
from darkcli.errors import DarkcliError

MAX_NOTEBOOK_BYTES = 100 * 2**20  # a notebook is read whole; other logs have no limit
LONGEST_LINE = 2**20  # letters; a longer line is read in pieces
NEW_CELL = "\fcell\n"  # stands before the output of each cell of a notebook

_NOTEBOOK = re.compile(r'\s*\{\s*"(cells|metadata|nbformat)"')


class LogText(NamedTuple):
    lines: Iterator[str]  # with their endings
    is_notebook: bool


@contextmanager
def open_log(file: File) -> Iterator[LogText]:
    name, path = label(file), path_of(file)
    with reading(path) if path else nullcontext(cast(BinaryIO, file)) as opened:
        try:
            yield _text_of(Peeked(opened), name)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            hint = "`gzip -dc` unpacks what is whole of it"
            raise DarkcliError("it is damaged or cut short", hint=hint, file=name) from None


def _text_of(peeked: Peeked, name: str) -> LogText:
    stream: Any = peeked
    head = peeked.head
    if head.startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=peeked, mode="rb")
        head = stream.peek(HEAD)[:HEAD]
    encoding = encoding_of(head)
    if not encoding.wide:  # only paths have other letters than ASCII, and the start shows few
        encoding = encoding._replace(codec="utf-8")
    start = encoding.decode(head)
    refuse_non_text(head, start, "a training log", name)
    if _NOTEBOOK.match(start):
        data = stream.read(MAX_NOTEBOOK_BYTES + 1)
        if len(data) > MAX_NOTEBOOK_BYTES:
            hint = "save the training cell's output as a text file, which has no limit"
            raise DarkcliError(
                "it is over the limit of 100 MiB for a notebook", hint=hint, file=name
            )
        return LogText(_outputs(encoding.decode(data), name), is_notebook=True)
    text = io.TextIOWrapper(stream, encoding.codec, "replace", newline="")
    return LogText(iter(partial(text.readline, LONGEST_LINE), ""), is_notebook=False)


def _outputs(notebook: str, name: str) -> Iterator[str]:
    """What the cells printed. Their source is left out, since tutorials quote logs there."""
    try:
        for cell in json.loads(notebook)["cells"]:
            texts = ("".join(output.get("text", "")) for output in cell.get("outputs", ()))
            yield NEW_CELL
            yield from io.StringIO("".join(texts), newline="")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        message = "it is not a whole Jupyter notebook"
        raise DarkcliError(message, hint="save or download it again", file=name) from None
