"""The entries of a file of results, one at a time, from JSON as Darknet really writes it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from darkcli.dataset.coco import read_json_text
from darkcli.errors import DarkcliError, warn

FORMATS = "results are COCO's, Darknet's result.json, or the lines of `darkcli detect --json`"

# Entries lie in a list or on lines. Old builds for Windows leave a comma after the last.
_BETWEEN = re.compile(r"[\s,\[\]\ufeff]*")
# Darknet escapes nothing, so in its own layout C:\new is a path, and 12" pizza a name.
_RAW_PATH = re.compile(r'^( "filename":)"(.*)"(?=, *\r*$)', re.MULTILINE)
_RAW_NAME = re.compile(r'^(  \{"class_id":\d+, "name":)"(.*)"(?=, "relative_c)', re.MULTILINE)
_DARKNETS_COCO = re.compile(r'\[\s*\{"image_id":-?\d+, "category_id":\d+, "bbox":\[')


class Place(NamedTuple):
    number: int  # of the entry, from 1
    offset: int  # in the text


class ResultsFile:
    def __init__(self, path: str) -> None:
        self.path, text = path, read_json_text(path, copies=3)
        self.by_detector_valid = bool(_DARKNETS_COCO.match(text))
        if '"frame_id"' in text[:100]:
            text = _RAW_NAME.sub(_escaped, _RAW_PATH.sub(_escaped, text))
        self._text = text

    def entries(self) -> Iterator[tuple[Place, dict[str, Any]]]:
        """A file that breaks off gives the entries that are whole, with a warning."""
        text, decode = self._text, json.JSONDecoder(strict=False).raw_decode
        number, end = 0, 0
        while (start := self._next(end)) < len(text):
            place = Place(number + 1, start)
            try:
                entry, end = decode(text, start)
            except json.JSONDecodeError as error:
                if not number or text[start] != "{" or text.find("}", error.pos) >= 0:
                    raise self._unsound(place, error) from None
                break
            except (RecursionError, ValueError):
                message = "it is nested too deeply, or has a number of thousands of digits"
                raise self.error(place, message) from None
            if not isinstance(entry, dict):
                raise self.error(place, "it is not an object in braces", FORMATS)
            number += 1
            yield place, entry
        if not number and "]" not in text:
            raise DarkcliError("it is empty", hint=FORMATS, file=self.path)
        if start < len(text) or ("[" in text[: self._next(0)] and "]" not in text[end:]):
            warn(f"{self.path} breaks off after entry {number:,}, as if its writer was stopped")

    def error(self, place: Place, message: str, hint: str = "") -> DarkcliError:
        line = self._text.count("\n", 0, place.offset) + 1
        message = f"entry {place.number:,}: {message}"
        return DarkcliError(message, hint=hint, file=self.path, line=line)

    def _next(self, offset: int) -> int:
        between = _BETWEEN.match(self._text, offset)
        return between.end() if between else offset

    def _unsound(self, place: Place, error: json.JSONDecodeError) -> DarkcliError:
        place = place._replace(offset=error.pos)
        if self._text.startswith(("nan", "-nan", "inf", "-inf"), error.pos):
            return self.error(place, "it has NaN or infinity in it", "the model may have diverged")
        reason = error.msg.lower().removesuffix(" at")
        message = f"this is not sound JSON: {reason} at column {error.colno}"
        return self.error(place, message, FORMATS if place.number == 1 else "")


def _escaped(found: re.Match[str]) -> str:
    return found[1] + json.dumps(found[2].strip())
