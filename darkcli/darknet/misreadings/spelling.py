"""What a key, a word or a number that Darknet does not take was probably meant to be."""

from __future__ import annotations

import re
from typing import Any

from darkcli.common.wording import closest, listed
from darkcli.darknet.cfg.edit import Edit, apply_edits, with_value
from darkcli.darknet.cfg.net import Net
from darkcli.darknet.cfg.options import Choice, Float, Floats, ListOption, Option, Options
from darkcli.darknet.dialects import HK
from darkcli.darknet.findings import Fix
from darkcli.darknet.layers import layer_types
from darkcli.darknet.layers.head import Head
from darkcli.darknet.layers.yolo import MaskedHead
from darkcli.darknet.misreadings.view import ForkView, affects_output, header_of

_WHOLE = re.compile(r"[+-]?[0-9]+(\.0*)?")
REAL = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?f?", re.I)
COMMENT = re.compile(r"(?=#|//|(?<![0-9]);|;(?![-.0-9]))")  # the `;` of 1;2 was meant as a comma
_SPLIT_DIGITS = re.compile(r"[0-9.][ \t]+[0-9.]")
_OTHER_WORDS = {
    "silu": "swish", "sigmoid": "logistic", "none": "linear", "identity": "linear",
    "leaky_relu": "leaky", "leakyrelu": "leaky", "lrelu": "leaky", "hardtanh": "hardtan",
    "hardmish": "hard_mish", "cosine": "sgdr",
}  # fmt: skip
_OTHER_KEYS = {
    "lr": "learning_rate", "weight_decay": "decay", "batch_size": "batch", "kernel": "size",
    "kernel_size": "size", "bn": "batch_normalize", "batch_norm": "batch_normalize",
    "batchnorm": "batch_normalize", "num_classes": "classes", "from": "layers", "layers": "from",
    "pad": "padding", "outputs": "output", "stridew": "stride_x", "strideh": "stride_y",
}  # fmt: skip
_FIXED_IN_CODE = {
    "epsilon": "the batch-norm epsilon is fixed in Darknet's code",
    "eps": "the batch-norm epsilon is fixed in Darknet's code",
    "slope": "the slope of leaky is fixed at 0.1 in Darknet's code",
    "epochs": "Darknet counts iterations: set max_batches",
}
# OpenCV's importer reads these, and `activation` in every layer. No fork of Darknet does.
_FOR_OPENCV = {
    ("[yolo]", "thresh"): "the lowest score that it reports",
    ("[yolo]", "nms_threshold"): "the overlap for its own NMS",
}

_NUMBERS = re.compile(r"[\s,]*[0-9][0-9\s,]*")


def unknown_key_hint(options: Options, key: str) -> tuple[str, bool]:
    """What to do with a key that the section lacks, and whether it seems to change the numbers."""
    if purpose := _FOR_OPENCV.get((header_of(options), key)):
        where = "only in a copy for OpenCV" if options.dialect.fork is HK else "if you use OpenCV"
        return f"OpenCV reads it as {purpose}; keep it {where}", False
    homes = [f"[{kind.kind}]" for kind in layer_types() if key in kind.declared]
    if key in Net.declared:
        homes.insert(0, "[net]")
    meant = _OTHER_KEYS.get(key.lower(), "")
    if meant not in options.declared:
        meant = next(iter(closest(key, options.declared, 0.9 if homes else 0.75)), "")
    hint = "delete it, or start the line with #"
    if key in _FIXED_IN_CODE:
        hint = _FIXED_IN_CODE[key]
    elif key == "activation" and not isinstance(options, Net):
        hint = "OpenCV does apply it here, and so gives other numbers than Darknet"
    elif meant:
        hint = f"did you mean {meant}?"
    elif homes:
        hint = f"it is a key of {listed(homes, limit=3)}"
    elsewhere = any(key in k.declared and k.declared[key].about for k in layer_types())
    unplaced = not (isinstance(options, Net | Head) or meant) and (elsewhere or not homes)
    return hint, affects_output(options, meant) or unplaced


def word_hint(option: Choice, word: str) -> str:
    """How to correct a word that no fork knows."""
    bare = re.split("[#;]|//", word)[0].strip("\"',")
    if bare in option.choices:
        commented = word.startswith((f"{bare}#", f"{bare};", f"{bare}//"))
        return "move the comment to its own line" if commented else f"write {option.key}={bare}"
    if _OTHER_WORDS.get(bare.lower()) in option.choices:
        return f"Darknet's name for this function is {_OTHER_WORDS[bare.lower()]}"
    if close := closest(bare, option.choices):
        return f"did you mean {close[0]}?"
    return f"use one of {listed(list(option.choices), 'or', 30)}"


def number_hint(cfg: ForkView, option: Option[Any], text: str, written: str) -> str:
    """How to correct the text of a number or list; empty if it is read as it seems."""
    pattern = REAL if isinstance(option, Float | Floats) else _WHOLE
    code = re.split("[#;]|//", text)[0]
    items = [code]
    if isinstance(option, ListOption):
        if cfg.fork is HK:
            return _list_hint(cfg, option, text)
        if ";" in COMMENT.split(written)[0]:
            return "write commas between the numbers"
        items = code.split(",")
        if len(option.items(text, cfg.draft.dialect)) > len(items):
            return "commas in the comment count: move it to its own line"
        if len(items) > 1 and not items[-1]:
            return "delete the last comma"
    if all(map(pattern.fullmatch, items)) and not _SPLIT_DIGITS.search(written.partition(";")[0]):
        if cfg.fork is HK and pattern is _WHOLE:
            value = option.parse(text, cfg.draft.dialect)
            return "" if value == float(code) else f"write {value}, which a float32 can hold"
        return ""
    if not code.isascii():
        return "type it again with plain digits, commas and minus signs"
    if isinstance(option, ListOption):
        return (
            f"write {'whole' if pattern is _WHOLE else 'plain'} numbers with one comma between them"
        )
    if code.lower() in ("true", "yes", "on", "false", "no", "off"):
        return "write 1 for on and 0 for off"
    return "write one number, with a point for decimals" if pattern is REAL else _whole(code)


def _list_hint(cfg: ForkView, option: Option[Any], text: str) -> str:
    """For the hank-ai fork, in which blanks and stray commas do no harm."""
    found = option.parse(text, cfg.draft.dialect)
    code = COMMENT.split(text)[0]
    items = code.replace(",", " ").replace(";", " ").split()
    if not all(map(REAL.fullmatch, items)) or not items:
        return "write plain numbers with one comma between them"
    if found == tuple(float(item.rstrip("fF")) for item in items):
        return ""
    if re.search("[eE]", code):
        return "write whole numbers, without an exponent"
    if "." in code and not isinstance(option, Floats):
        return "write whole numbers, without a point"
    return "start the comment with #" if code != text else "write smaller numbers"


def _whole(code: str) -> str:
    if REAL.fullmatch(code) and (number := float(code.rstrip("fF"))).is_integer():
        return f"write {number:.0f}" if "e" in code.lower() else "write one whole number"
    return "write one whole number"


def mask_fix(cfg: ForkView, head: Options, line: int) -> Fix:
    """For a `mask` that Darknet counts wrongly, as it does `mask=0,1,2,`.

    Only if the head does not load as it is, so that no weights were trained with the misreading.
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
    corrected = with_value(code.replace(";", ","), ",".join(re.findall("[0-9]+", written)))
    texts = (*(f"# {text.lstrip('#;/ ')}" for text in comment), corrected.rstrip())
    return lambda document: apply_edits(document, [Edit(line, texts)])
