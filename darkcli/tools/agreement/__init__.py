"""Whether a port still predicts what its model does: the verdict of `compare` and `export`."""

from __future__ import annotations

from darkcli.common.arguments import check_number
from darkcli.common.files import PathLike
from darkcli.runtime.onnx import require_extra
from darkcli.tools.agreement.records import Agreement
from darkcli.tools.agreement.samples import Samples, SampleSource, open_samples

__all__ = ["MAX_DROP", "Agreement", "SampleSource", "Samples", "measure_agreement", "open_samples"]

MAX_DROP = 0.1  # a good int8 file has 0.01 to 0.05, and one that keeps 0.8 of the mAP about 0.2


def measure_agreement(
    port: bytes | PathLike, samples: Samples, max_drop: float | None = None
) -> Agreement:
    """Run the samples' model and an ONNX file, given by its bytes or its path, on those samples.

    It is an error if the port would pass only because the model finds nothing in them.
    """
    max_drop = MAX_DROP if max_drop is None else max_drop
    check_number("max_drop", max_drop, 1)
    require_extra("running an ONNX file")
    from darkcli.tools.agreement.verdict import judge_port

    return judge_port(port, samples.take(range(len(samples))), max_drop)
