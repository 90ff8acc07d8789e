"""Checking a cfg, its weights, its names and its .data file, alone and against each other."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from darkcli.common.files import reading
from darkcli.common.text import read_lines
from darkcli.darknet.cfg.document import Document, read_document
from darkcli.darknet.cfg.options import atoi
from darkcli.darknet.cfg.sidecars import DataFile, read_data
from darkcli.darknet.companions import beside
from darkcli.darknet.dialects import ALEXEYAB, HK
from darkcli.darknet.network import Network
from darkcli.darknet.weights.header import read_header
from darkcli.darknet.weights.misfit import explain_misfit
from darkcli.errors import DarkcliError
from darkcli.tools.check.bundles import Bundle
from darkcli.tools.check.fix import fix_document
from darkcli.tools.check.records import Diagnostic
from darkcli.tools.check.registry import diagnose, find
from darkcli.tools.check.rules.data import DataSubject, NotData
from darkcli.tools.check.rules.names import Count, NamesFile, NotNames
from darkcli.tools.check.rules.weights import NotWeights, WeightsFile
from darkcli.tools.check.subject import Cfg, Setting, examine


class ModelCheck:
    """Reads a bundle's small files at once, and raises if one cannot be read at all."""

    def __init__(self, bundle: Bundle, document: Document | None, setting: Setting) -> None:
        self.bundle, self.document = bundle, document
        self.unmatched = False  # it has weights, but no network to compare them with
        self._data = [(read_document(path), _data_or_not(path)) for path in bundle.data]
        self._settings = [data for _, data in self._data if isinstance(data, DataFile)]
        paths = {Path(path).resolve(): path for path in [*self._named_files(), *bundle.names]}
        self._names = [(read_document(path), _names_or_not(path)) for path in paths.values()]
        counts = {n.total for _, n in self._names if isinstance(n, NamesFile) and not n.markers}
        counts |= {count.classes for count in self._data_counts()}
        unseen = beside(document.path, ".weights") if document and not bundle.weights else None
        self.setting = setting._replace(
            payloads=tuple(self._payloads()),
            unseen_weights=str(unseen or ""),
            names=counts.pop() if len(counts) == 1 else None,
            training=any(_trains(data) for data in self._settings),
        )

    def fix(self, codes: Collection[str]) -> int:
        """Replaces `document`, but not its file. Returns the number of fixes."""
        if self.document is None:
            return 0
        self.document, count = fix_document(self.document, self.setting, codes)
        return count

    def diagnostics(self) -> list[Diagnostic]:
        found: list[Diagnostic] = []
        network, count = None, None
        if self.document:
            cfg = examine(self.document, self.setting)
            found += diagnose(find(cfg), self.document.file, self.document.source)
            if isinstance(cfg, Cfg):
                network, count = cfg.network, _class_count(cfg)
        self.unmatched = bool(self.bundle.weights) and network is None
        for path in self.bundle.weights:
            found += diagnose(find(_weights_or_not(path, network, self.setting.training)), path)
        for document, data in self._data:
            subject = DataSubject(document, data, count) if isinstance(data, DataFile) else data
            found += diagnose(find(subject), document.file, document.source)
        count = count or next(self._data_counts(), None)
        for document, names in self._names:
            if isinstance(names, NamesFile):
                names = names._replace(expected=count, strict=self.setting.target is HK)
            found += diagnose(find(names), document.file, document.source)
        return found

    def _named_files(self) -> Iterator[str]:
        for data in self._settings:
            with suppress(DarkcliError):  # a missing one is a finding
                if (path := data.names_path()) and path.is_file():
                    yield str(path)

    def _data_counts(self) -> Iterator[Count]:
        for data in self._settings:
            if (entry := data.entries.get("classes")) and (classes := atoi(entry.text or "")) > 0:
                yield Count(classes, str(data.path))

    def _payloads(self) -> Iterator[int]:
        for path in self.bundle.weights:
            with reading(path) as file:
                try:
                    yield read_header(file, path)[1]
                except DarkcliError:
                    yield 2**63  # fits no cfg, so that nothing is fixed on the strength of it


def _trains(data: DataFile) -> bool:
    return "train" in data.entries and data.locate(data.entries["train"]) is not None


def _class_count(cfg: Cfg) -> Count | None:
    if cfg.heads:
        agreeing = [head for head in cfg.heads if head.well_fed]
        return Count((agreeing or cfg.heads)[-1].classes, cfg.document.file)
    classes = cfg.network.classes if cfg.network else None
    return None if classes is None else Count(classes, cfg.document.file)


def _data_or_not(path: str) -> DataFile | NotData:
    try:
        return read_data(path)
    except DarkcliError as error:
        return NotData(error)


def _names_or_not(path: str) -> NamesFile | NotNames:
    try:
        return NamesFile(read_document(path), read_lines(path, "a names file"))
    except DarkcliError as error:
        return NotNames(error)


def _weights_or_not(path: str, network: Network | None, training: bool) -> WeightsFile | NotWeights:
    with reading(path) as file:
        try:
            header, payload = read_header(file, path, network.dialect if network else ALEXEYAB)
        except DarkcliError as error:
            return NotWeights(error)
        if network is None:
            return WeightsFile(header, payload)
        from darkcli.runtime.weights.statistics import read_arrays, spread_of  # loads NumPy

        misfit = explain_misfit(network, header, payload)
        layers = range(misfit.usable if misfit else len(network.layers))
        spreads = [spread_of(*array) for array in read_arrays(file, header, network, layers)]
        return WeightsFile(header, payload, network, misfit, spreads, training)
