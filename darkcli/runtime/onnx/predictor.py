"""The predictor of an ONNX file that `export` wrote."""

from __future__ import annotations

from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.network.purpose import Description
from darkcli.runtime.exported import ExportedPredictor
from darkcli.runtime.onnx import require_extra
from darkcli.runtime.stored import StoredModel


class OnnxPredictor(ExportedPredictor):
    runs_outside_python = True

    @classmethod
    def read(
        cls, path: str, max_memory: int | None
    ) -> tuple[Description, Tree | None, StoredModel]:
        require_extra("running an ONNX file")
        from darkcli.runtime.onnx.reading import read_exported

        return read_exported(path, max_memory)
