"""Checking a cfg, its weights, its names and its .data file, alone and against each other."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path

from darkcli.common.files import reading
from darkcli.common.text import read_lines
from darkcli.darknet.cfg.document import Document, read_document
from darkcli.darknet.dialects import AB, ALEXEYAB, HK, Fork, dialect_named
from darkcli.darknet.gpu_memory import TrainingOnGpu
from darkcli.darknet.network import Network
from darkcli.darknet.weights_file import explain_misfit, read_header
from darkcli.errors import DarkcliError
from darkcli.project.data_file import read_data
from darkcli.project.discovery import Bundle
from darkcli.project.kinds import beside
from darkcli.tools.check.commands import with_fix_command, with_retarget_command
from darkcli.tools.check.records import Checked, Diagnostic
from darkcli.tools.check.registry import Unreadable, diagnose, find
from darkcli.tools.check.rules.data import Count, DataSubject, NamesFile
from darkcli.tools.check.rules.weights import WeightsFile
from darkcli.tools.check.subject import Cfg, Setting, examine, fix_document


class ModelCheck:
    """Reads a bundle's small files at once, and raises if one cannot be read at all.

    `checkpoints` are weights that a training run left in a folder, and that nobody asked about.
    """

    def __init__(
        self,
        bundle: Bundle,
        document: Document | None,
        setting: Setting,
        checkpoints: Collection[str] = (),
    ) -> None:
        self.bundle, self.document, self._checkpoints = bundle, document, checkpoints
        self.unmatched = False  # it has weights, but no network to compare them with
        self.judged: list[DataSubject] = []  # the .data files, with what `diagnostics` has learnt
        self._on_gpu: TrainingOnGpu | None = None
        cfg = document.path if document else None
        self._data = [(read_document(path), _data_or_not(path, cfg)) for path in bundle.data]
        self._subjects = [data for _, data in self._data if isinstance(data, DataSubject)]
        named = [str(path) for subject in self._subjects if (path := subject.names_path())]
        paths = {Path(path).resolve(): path for path in [*named, *bundle.names]}
        self._names = [(read_document(path), _names_or_not(path)) for path in paths.values()]
        self._drop_spare_names(setting)
        self.setting = self._with_evidence(setting)

    def _drop_spare_names(self, setting: Setting) -> None:
        """A classifier's list may go on after the count that its cfg and .data file agree on."""
        count = next((count.classes for count in self._data_counts()), None)
        lists = [names for _, names in self._names if isinstance(names, NamesFile)]
        if not (self.document and count and any(names.total > count for names in lists)):
            return
        cfg = examine(self.document, setting)
        if isinstance(cfg, Cfg) and not cfg.heads and cfg.classes == count:
            self._names = [
                (document, n.first(count) if isinstance(n, NamesFile) and not n.markers else n)
                for document, n in self._names
            ]

    def _with_evidence(self, setting: Setting) -> Setting:
        """Adds what the other files say about the cfg."""
        lists = [n for _, n in self._names if isinstance(n, NamesFile) and not n.markers]
        data_counts = list(self._data_counts())
        counts = {names.total for names in lists} | {count.classes for count in data_counts}
        agreeing = ""
        if lists and data_counts and len(counts) == 1:
            agreeing = f"{data_counts[0].file} and {lists[0].document.file}"
        cfg = self.document.path if self.document else None
        return setting._replace(
            payloads=tuple(self._payloads()),
            unseen_weights="" if self.bundle.weights else str(beside(cfg, ".weights") or ""),
            names=counts.pop() if len(counts) == 1 else None,
            training=any(subject.meant("train") for subject in self._subjects),
            agreeing=agreeing,
            class_names=tuple(lists[0].lines) if lists else (),
            start=self._subjects[0].data.start if self._subjects else None,
        )

    def checked(self) -> Checked:
        return Checked(
            cfg=self.bundle.cfg,
            weights=self.bundle.weights,
            names=[document.file for document, _ in self._names],
            data=self.bundle.data,
            working_directory=str(self.setting.start) if self.setting.start else None,
            training=self._on_gpu,
        )

    def fix(self, codes: Collection[str]) -> int:
        """Replaces `document`, but not its file. Returns the number of fixes."""
        if self.document is None:
            return 0
        self.document, count = fix_document(self.document, self.setting, codes)
        return count

    def diagnostics(self) -> list[Diagnostic]:
        found: list[Diagnostic] = []
        cfg, self.judged = None, []
        if self.document:
            subject = examine(self.document, self.setting)
            cfg = subject if isinstance(subject, Cfg) else None
            own = with_fix_command(find(subject), self.document, self.bundle, self.setting)
            if cfg:
                names_file = self._names[0][0].file if self._names else None
                own, self._on_gpu = with_retarget_command(own, cfg, names_file), cfg.on_gpu
            found += diagnose(own, self.document.file, self.document.source)
            if self._on_gpu:
                self._on_gpu.command = next((d.command for d in found if d.code == "L009"), None)
        network, fork, count = cfg.network if cfg else None, self._fork(cfg), self._expected(cfg)
        self.unmatched = bool(self.bundle.weights) and network is None
        for path in self.bundle.weights:
            weights = _weights_or_not(path, network)
            if isinstance(weights, WeightsFile):
                weights = weights._replace(
                    training=self.setting.training, fork=fork, checkpoint=path in self._checkpoints
                )
            found += diagnose(find(weights), path)
        for document, data in self._data:
            if isinstance(data, DataSubject):
                data = data._replace(cfg=cfg, fork=fork, expected=count)
                self.judged.append(data)
            found += diagnose(find(data), document.file, document.source)
        count = count or next(self._data_counts(), None)
        for document, names in self._names:
            if isinstance(names, NamesFile):
                names = names._replace(expected=count, strict=fork is HK)
            found += diagnose(find(names), document.file, document.source)
        return found

    def _fork(self, cfg: Cfg | None) -> Fork:
        if cfg:
            return cfg.fork
        dialect = self.setting.dialect
        return self.setting.target or (AB if dialect == "auto" else dialect_named(dialect).fork)

    def _expected(self, cfg: Cfg | None) -> Count | None:
        """The cfg's class count, unless the .data file and the names outvote it."""
        if self.setting.agreeing:
            return next(self._data_counts())
        return Count(cfg.classes, cfg.document.file) if cfg and cfg.classes is not None else None

    def _data_counts(self) -> Iterator[Count]:
        for subject in self._subjects:
            if subject.data.classes:
                yield Count(subject.data.classes, subject.data.document.file)

    def _payloads(self) -> Iterator[int]:
        for path in self.bundle.weights:
            with reading(path) as file:
                try:
                    yield read_header(file, path)[1]
                except DarkcliError:
                    yield 2**63  # fits no cfg, so that nothing is fixed on the strength of it


def _data_or_not(path: str, cfg: Path | None) -> DataSubject | Unreadable:
    try:
        return DataSubject(read_data(path, cfg))
    except DarkcliError as error:
        return Unreadable(error, "D")


def _names_or_not(path: str) -> NamesFile | Unreadable:
    try:
        return NamesFile(read_document(path), read_lines(path, "a names file"))
    except DarkcliError as error:
        return Unreadable(error, "N")


def _weights_or_not(path: str, network: Network | None) -> WeightsFile | Unreadable:
    with reading(path) as file:
        try:
            header, payload = read_header(file, path, network.dialect if network else ALEXEYAB)
        except DarkcliError as error:
            return Unreadable(error, "W")
        if network is None:
            return WeightsFile(path, header, payload)
        from darkcli.runtime.weights.file import read_arrays, spread_of

        misfit = explain_misfit(network, header, payload)
        layers = range(misfit.usable if misfit else len(network.layers))
        spreads = [spread_of(*array) for array in read_arrays(file, header, network, layers)]
        return WeightsFile(path, header, payload, network, misfit, spreads)
