"""Check, run, score and convert Darknet models.

The names in `__all__` are the public interface; every submodule is private. They are imported on
first use, so that reading a cfg never loads NumPy.
"""

# Nothing is imported up here, not even typing: the command cannot catch Ctrl-C yet.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from darkcli.darknet.network import Network as Network
    from darkcli.darknet.network import read_network as read_network
    from darkcli.dataset.reading import read_dataset as read_dataset
    from darkcli.dataset.records import Dataset as Dataset
    from darkcli.draw.boxes import draw_detections as draw_detections
    from darkcli.errors import DarkcliError as DarkcliError
    from darkcli.errors import DarkcliWarning as DarkcliWarning
    from darkcli.errors import InputError as InputError
    from darkcli.media.frames import Frame as Frame
    from darkcli.media.reading_frames import read_frames as read_frames
    from darkcli.model import Model as Model
    from darkcli.model import load as load
    from darkcli.model import read_weights as read_weights
    from darkcli.predict.records import Detection as Detection
    from darkcli.predict.records import Prediction as Prediction
    from darkcli.runtime.kernels.columns import col2im as col2im
    from darkcli.runtime.kernels.columns import im2col as im2col
    from darkcli.runtime.weights.arrays import Weights as Weights
    from darkcli.tensor import Tensor as Tensor
    from darkcli.tools.anchors import fit_anchors as fit_anchors
    from darkcli.tools.check import check as check
    from darkcli.tools.classify import classify as classify
    from darkcli.tools.compare import compare as compare
    from darkcli.tools.dataset import inspect_dataset as inspect_dataset
    from darkcli.tools.detect import detect as detect
    from darkcli.tools.detect_video import detect_video as detect_video
    from darkcli.tools.diff import diff as diff
    from darkcli.tools.evaluate import evaluate as evaluate
    from darkcli.tools.evaluate.ranking import rank_checkpoints as rank_checkpoints
    from darkcli.tools.explain.backward import backward as backward
    from darkcli.tools.explain.forward import forward as forward
    from darkcli.tools.explain.why import why as why
    from darkcli.tools.export import export as export
    from darkcli.tools.parse import parse as parse
    from darkcli.tools.report import report as report
    from darkcli.tools.retarget import retarget as retarget
    from darkcli.tools.summary import summarize as summarize
    from darkcli.tools.tensor.describe import describe_array as describe_array
    from darkcli.tools.tensor.files import read_array as read_array
    from darkcli.tools.tensor.files import write_array as write_array
    from darkcli.tools.tensor.operations import activate as activate
    from darkcli.tools.weights import inspect_weights as inspect_weights

__version__ = "0.2.0"

_HOMES = {
    "DarkcliError": "errors",
    "DarkcliWarning": "errors",
    "Dataset": "dataset.records",
    "Detection": "predict.records",
    "Frame": "media.frames",
    "InputError": "errors",
    "Model": "model",
    "Network": "darknet.network",
    "Prediction": "predict.records",
    "Tensor": "tensor",
    "Weights": "runtime.weights.arrays",
    "activate": "tools.tensor.operations",
    "backward": "tools.explain.backward",
    "check": "tools.check",
    "classify": "tools.classify",
    "col2im": "runtime.kernels.columns",
    "compare": "tools.compare",
    "describe_array": "tools.tensor.describe",
    "detect": "tools.detect",
    "detect_video": "tools.detect_video",
    "diff": "tools.diff",
    "draw_detections": "draw.boxes",
    "evaluate": "tools.evaluate",
    "export": "tools.export",
    "fit_anchors": "tools.anchors",
    "forward": "tools.explain.forward",
    "im2col": "runtime.kernels.columns",
    "inspect_dataset": "tools.dataset",
    "inspect_weights": "tools.weights",
    "load": "model",
    "parse": "tools.parse",
    "rank_checkpoints": "tools.evaluate.ranking",
    "read_array": "tools.tensor.files",
    "read_dataset": "dataset.reading",
    "read_frames": "media.reading_frames",
    "read_network": "darknet.network",
    "read_weights": "model",
    "report": "tools.report",
    "retarget": "tools.retarget",
    "summarize": "tools.summary",
    "why": "tools.explain.why",
    "write_array": "tools.tensor.files",
}

if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in _HOMES:
            raise AttributeError(f"module 'darkcli' has no attribute {name!r}")
        return getattr(import_module(f"darkcli.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
