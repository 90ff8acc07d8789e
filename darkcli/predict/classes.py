"""Classes as people name them."""

from __future__ import annotations

import re

from darkcli.common.wording import closest
from darkcli.darknet.companions import Names
from darkcli.darknet.network import Network
from darkcli.errors import DarkcliError


def find_class(network: Network, names: Names, text: str) -> int:
    """The class with this name; failing that in any case; failing that with this number."""
    count = network.classes
    if not count:
        raise network.document.error(None, "this network has no classes to choose from")
    known = [name or "" for name in names[:count]]
    for spelling in (str, str.casefold):
        if text and spelling(text) in (spelled := list(map(spelling, known))):
            return spelled.index(spelling(text))
    if re.fullmatch(r"[0-9]{1,9}", text) and int(text) < count:
        return int(text)
    hint = f"give a name or a number from 0 to {count - 1}"
    if close := closest(text, known, 0.6):
        hint = f"did you mean {close[0]}?"
    elif not any(known):
        hint = f"the classes have no names; give a .names file, or a number from 0 to {count - 1}"
    raise DarkcliError(f"there is no class {text!r}", hint=hint)


def class_label(class_id: int, name: str | None) -> str:
    return f"{name} (class {class_id})" if name else f"class {class_id}"
