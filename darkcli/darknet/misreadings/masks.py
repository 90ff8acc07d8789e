"""Mending a `mask` that Darknet counts wrongly, as it does `mask=0,1,2,`."""

from __future__ import annotations

import re

from darkcli.darknet.cfg.edit import Edit, apply_edits, with_value
from darkcli.darknet.cfg.options import Options
from darkcli.darknet.findings import Fix
from darkcli.darknet.layers.yolo import MaskedHead
from darkcli.darknet.misreadings.spelling import COMMENT
from darkcli.darknet.misreadings.view import ForkView

_NUMBERS = re.compile(r"[\s,]*[0-9][0-9\s,]*")


def mask_fix(cfg: ForkView, head: Options, line: int) -> Fix:
    """Only if the head does not load as it is, so that no weights were trained with the misreading.

    It is a fix of the whole file, because those come first: `filters` must not be changed to suit
    the wrong count.
    """
    if not isinstance(head, MaskedHead) or head not in cfg.heads or head.well_fed:
        return ()
    source = cfg.document.source(line)
    code, *comment = COMMENT.split(source, maxsplit=1)
    written = code.partition("=")[2].replace(";", ",")
    if not _NUMBERS.fullmatch(written):
        return ()
    mended = with_value(code.replace(";", ","), ",".join(re.findall("[0-9]+", written)))
    texts = (*(f"# {text.lstrip('#;/ ')}" for text in comment), mended.rstrip())
    return lambda document: apply_edits(document, [Edit(line, texts)])
