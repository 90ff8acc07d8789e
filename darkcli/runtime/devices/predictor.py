"""Reading a TFLite or ncnn model that `export` wrote."""

from __future__ import annotations

from abc import abstractmethod
from typing import ClassVar

from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.network.purpose import Description
from darkcli.errors import DarkcliError
from darkcli.runtime.devices.checksum import is_intact, read_metadata
from darkcli.runtime.exported import COPY_AGAIN, ExportedPredictor, describe_file, running_bytes
from darkcli.runtime.metadata import how_to_judge
from darkcli.runtime.stored import Interface, OpenSession, StoredModel


class DevicePredictor(ExportedPredictor):
    session: ClassVar[OpenSession]
    changed: ClassVar[str] = "it has been damaged or changed"

    @classmethod
    @abstractmethod
    def read_bytes(cls, path: str, max_memory: int | None) -> bytes:
        """The whole model, as its checksum covers it."""

    @classmethod
    def read(
        cls, path: str, max_memory: int | None
    ) -> tuple[Description, Tree | None, StoredModel]:
        data = cls.read_bytes(path, max_memory)
        if not is_intact(data):
            hint = f"{COPY_AGAIN}. If another tool has rewritten it, {how_to_judge()}"
            raise DarkcliError(f"{cls.changed} since darkcli exported it", hint=hint)
        metadata = read_metadata(data)
        metadata.require_known_version()
        inputs, outputs, largest = metadata.shapes()
        interface = Interface.of(inputs, outputs, metadata.box_units())
        widening = len(data) if metadata.is_fp16() else 0
        needed = running_bytes(len(data) + widening, largest)
        stored = StoredModel(data, cls.session, interface, needed)
        return *describe_file(path, metadata, interface), stored
