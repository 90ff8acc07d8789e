"""Which cfg, weights and names a command line means. Whatever is guessed is said on stderr."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from darkcli.cli.render.output import note, warning
from darkcli.common.files import is_missing, protect, read_limited
from darkcli.darknet.bundled import DEFAULT_CFG, bundled_cfg, bundled_names, find_cfg, is_bundled
from darkcli.darknet.cfg.document import Document, parse_document, read_document
from darkcli.darknet.companions import (
    Names,
    beside,
    cfg_named_like,
    class_names,
    kind_of,
    names_file,
)
from darkcli.darknet.network import Draft, Network, draft_network
from darkcli.errors import DarkcliError

_NOUNS = {"cfg": "cfg", "weights": "weights file", "names": "names file", "data": ".data file"}
_OTHER_MODELS = (".onnx", ".pt", ".pth", ".h5", ".tflite")


def sort_files(names: Iterable[str]) -> dict[str, list[str]]:
    """Arguments by kind: cfg, weights, names, data and input."""
    found: dict[str, list[str]] = {kind: [] for kind in (*_NOUNS, "input")}
    for name in names:
        found["cfg" if bundled_cfg(name) and not os.path.isdir(name) else kind_of(name)].append(
            name
        )
    return found


def read_cfg(name: str) -> Document:
    if name == "-":
        return parse_document(read_limited(sys.stdin.buffer, "<stdin>"), "<stdin>")
    return read_document(name)


class Request:
    """One model as the command line gave it. Each part is looked for when first asked for.

    `takes` lists the kinds of file that the command can use besides a cfg. With `fallback`, a
    command that was given no model at all gets the bundled yolov3.cfg.
    """

    def __init__(
        self,
        files: dict[str, list[str]],
        takes: Collection[str],
        dialect: str = "auto",
        size: tuple[int, int] | None = None,
        fallback: bool = False,
    ) -> None:
        self.dialect, self.size, self._fallback = dialect, size, fallback
        self.inputs = files["input"]
        for name in self.inputs:
            if name.lower().endswith(_OTHER_MODELS):
                hint = "darkcli reads Darknet's .cfg and .weights; `compare --against` takes ONNX"
                raise DarkcliError("this is a model of another framework", hint=hint, file=name)
        for kind, names in files.items():
            if names and kind != "cfg" and ("names" if kind == "data" else kind) not in takes:
                raise _unusable(kind, names[0])
            if kind != "input" and len(names) > 1:
                raise DarkcliError(f"one {_NOUNS[kind]} is needed, not {' and '.join(names)}")
        self.given = {kind: names[0] for kind, names in files.items() if names and kind != "input"}
        self._from_environment = False
        self._read: list[str | Path | None] = [name for names in files.values() for name in names]

    @cached_property
    def document(self) -> Document:
        name = self.given.get("cfg")
        if name == "-":
            if "-" in self.inputs:
                raise DarkcliError("standard input cannot be both the cfg and an input")
            return read_cfg(name)
        path, why = (find_cfg(name), "") if name else self._guess_cfg()
        if is_bundled(path) and str(path) != name:
            note(f"using the bundled {path.name}{why}")
            return parse_document(path.read_bytes(), path.name, path)
        if why:
            note(f"using {path}{why}")
        if is_missing(path):
            hint = f"the bundled ones are {', '.join(bundled_names())}" * (path.name == str(path))
            raise DarkcliError("there is no such file", hint=hint, file=path)
        return read_document(path)

    def _guess_cfg(self) -> tuple[Path, str]:
        weights = self.given.get("weights")
        if weights and is_missing(weights):
            raise DarkcliError("there is no such file", file=weights)
        if weights and (found := cfg_named_like(Path(weights))):
            return found, ", which is named like the weights"
        if name := os.environ.get("DARKCLI_CFG"):
            self._from_environment = True
            return find_cfg(name), ", from DARKCLI_CFG"
        here = sorted(n for n in os.listdir() if kind_of(n) == "cfg" and os.path.isfile(n))
        here = [name for name in here if not name.startswith(".")]
        for name in self.inputs if len(here) > 1 else ():  # it may be the model, misspelt
            if name != "-" and is_missing(name):
                raise DarkcliError("there is no such file", file=name)
        if len(here) > 1:
            raise DarkcliError(f"there are several cfgs here: {', '.join(here)}", hint="name one")
        if here:
            return Path(here[0]), ", the only cfg here"
        if self._fallback and not weights:
            return DEFAULT_CFG, ", since no cfg was given"
        hint = f"name one, set DARKCLI_CFG, or use a bundled one: {', '.join(bundled_names())}"
        raise DarkcliError("no cfg was given, and there is none here", hint=hint)

    @cached_property
    def draft(self) -> Draft:
        draft = draft_network(self.document, self.dialect, self.size)
        if draft.evidence:
            what, line = draft.evidence
            note(f"reading it in pjreddie's dialect, because of {what} on line {line}")
        return draft

    @cached_property
    def network(self) -> Network:
        from darkcli.darknet.misreadings import misreadings

        network = self.draft.network()
        for message in misreadings(network):
            warning(message)
        return network

    @cached_property
    def weights(self) -> Path | None:
        if "weights" in self.given:
            return Path(self.given["weights"])
        found, why = beside(self.document.path, ".weights"), "which is named like the cfg"
        if self._from_environment and (name := os.environ.get("DARKCLI_WEIGHTS")):
            found, why = Path(name), "from DARKCLI_WEIGHTS"
        if found:
            note(f"using {found}, {why}")
        self._read.append(found)
        return found

    @cached_property
    def names(self) -> Names:
        path = names_file(self.network, self.given.get("names") or self.given.get("data"))
        self._read.append(path)
        return class_names(self.network, path)

    def about(self, weights: Path | int | None = None) -> dict[str, object]:
        """What every document about one model starts with. A number is random weights' seed."""
        return {
            "cfg": self.document.file,
            "weights": str(weights) if isinstance(weights, Path) else None,
            **({"seed": weights} if isinstance(weights, int) else {}),
            "dialect": self.draft.dialect.name,
        }

    def protect(self, *outputs: str | Path | None, inputs: Sequence[str | None] = ()) -> None:
        """Refuse outputs that are files which this command has read or was given, or each other."""
        files = [output for output in outputs if output is not None and output != "-"]
        for output in files:
            protect(output, [*self._read, self.document.path, *inputs])
        if len({os.path.realpath(output) for output in files}) < len(files):
            raise DarkcliError("two outputs have the same name", hint="give each its own")


def _unusable(kind: str, name: str) -> DarkcliError:
    if kind != "input":
        return DarkcliError(f"this command has no use for a {_NOUNS[kind]}", file=name)
    if name != "-" and is_missing(name):
        hint = f"the bundled cfgs are {', '.join(bundled_names())}"
        return DarkcliError("there is no such file", hint=hint, file=name)
    if os.path.isdir(name):
        return DarkcliError("this is a folder", hint="name a cfg in it", file=name)
    hint = f"if it is the cfg, give it as --cfg {name}"
    return DarkcliError(
        "this command takes no inputs, and this is not named .cfg", hint=hint, file=name
    )
