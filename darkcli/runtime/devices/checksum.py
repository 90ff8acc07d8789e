"""The metadata of a TFLite or ncnn model, which is one line of JSON that starts with a checksum.

LiteRT and ncnn take a model on trust, and a damaged one can crash the process. So they are given
none whose bytes differ from those that were exported. The checksum is the SHA-256 of the whole
model, with zeros in its own place.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from hashlib import sha256

from darkcli.runtime.metadata import Metadata, damaged, not_ours

_BLANK = "0" * 64
_LINE = re.compile(rb'\{"darkcli_checksum": "(.{64})".*\n')


def metadata_line(metadata: Mapping[str, str]) -> bytes:
    return json.dumps({"darkcli_checksum": _BLANK, **metadata}).encode() + b"\n"


def find_metadata(model: bytes) -> re.Match[bytes]:
    if not (found := _LINE.search(model)):
        raise not_ours("file, or it has been cut short or rewritten")
    return found


def with_checksum(model: bytes) -> bytes:
    """This is the last step of whatever writes or changes a model."""
    start, end = find_metadata(model).span(1)
    before, after = memoryview(model)[:start], memoryview(model)[end:]
    checksum = sha256(b"".join([before, _BLANK.encode(), after])).hexdigest()
    return b"".join([before, checksum.encode(), after])


def is_intact(model: bytes) -> bool:
    return with_checksum(model) == model


def read_metadata(model: bytes) -> Metadata:
    try:
        return Metadata(json.loads(find_metadata(model)[0]))
    except (ValueError, RecursionError):
        raise damaged("its metadata is not JSON") from None
