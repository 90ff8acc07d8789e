"""The programs that `export --for` knows. What each demands is from its source or its docs."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from darkcli.common.paths import file_name
from darkcli.common.text import printable
from darkcli.common.wording import option, plural
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network import Network
from darkcli.darknet.network.purpose import require_detector
from darkcli.errors import DarkcliError
from darkcli.project.names import name_of
from darkcli.runtime.metadata import ULTRALYTICS

FRIGATE, TENSORRT = "frigate", "tensorrt"
_FOLDER = "/config/model_cache"  # in Frigate's container


class Target(NamedTuple):
    settings: dict[str, object]  # the parameters of `export` that it fixes
    basis: str  # how far it is known to work


TARGETS = {
    FRIGATE: Target(
        {"outputs": ULTRALYTICS, "batch": 1, "fit": "stretch"},
        "laid out as Frigate's source reads it; verified in onnxruntime, not in Frigate",
    ),
    TENSORRT: Target(
        {},
        "written as TensorRT's docs and ONNX parser demand; no such file has been run in TensorRT",
    ),
}


def _flag(target: str) -> str:
    return option("target", target, flag="--for")


def settle(target: str, path: str, **given: object) -> dict[str, Any]:
    """The `given` parameters with the target's own in place of None."""
    if not path.lower().endswith(".onnx"):
        raise DarkcliError(f"{_flag(target)} writes ONNX", hint="end the name in .onnx", file=path)
    for name, own in TARGETS[target].settings.items():
        if given[name] not in (None, own):
            message = f"{_flag(target)} needs {option(name, own)}, not {option(name, given[name])}"
            raise DarkcliError(message, hint=f"leave out {option(name)}")
    return given | TARGETS[target].settings


def require_for_frigate(network: Network, whole: bool) -> None:
    """What its `yolo-generic` model type would fail on, or misread."""
    require_detector(network)
    shape, classes = network.input_shape, network.classes or 0
    boxes = sum(head.grid[0] * head.grid[1] * head.boxes_per_cell for head in network.heads)
    if not whole:
        why, hint = "the whole network", f"leave out {option('until')}"
    elif shape.c != 3:
        why, hint = f"RGB input, and this network takes {plural(shape.c, 'channel')}", ""
    elif network.recurrent:
        why, hint = "a network without recurrent layers, since Frigate keeps no state", ""
    elif not all(head.scores_include_objectness for head in network.heads):
        why, hint = "scores that include the objectness, and this tree's do not", ""
    elif boxes <= 4 + classes:
        why = f"more than {4 + classes} boxes, or Frigate takes the {boxes} for classes"
        hint = f"give a larger {option('size')}"
    elif shape.w != shape.h and network.default_fit != "stretch":
        why = "a square input, since Frigate stretches squares and this network is letterboxed"
        hint = f"give {option('size', max(shape.w, shape.h))}"
    else:
        return
    raise DarkcliError(f"{_flag(FRIGATE)} needs {why}", hint=hint, file=network.file)


def frigate_files(network: Network, names: Names, path: str) -> tuple[dict[str, bytes], str]:
    """Its label file by path, and the lines for its config."""
    labels = [printable(name_of(names, i) or str(i)).strip() for i in range(network.classes or 0)]
    label_path = f"{os.path.splitext(path)[0]}-labels.txt"
    # With numbers, since Frigate takes any that the first line starts with for one.
    text = "".join(f"{number} {label}\n" for number, label in enumerate(labels))
    lines = [
        "detectors:",
        "  onnx:",
        "    type: onnx",
        "model:",
        "  model_type: yolo-generic",
        f"  width: {network.input_shape.w}",
        f"  height: {network.input_shape.h}",
        "  input_tensor: nchw",
        "  input_pixel_format: rgb",
        "  input_dtype: float",
        f"  path: {_quoted(f'{_FOLDER}/{printable(file_name(path))}')}",
        f"  labelmap_path: {_quoted(f'{_FOLDER}/{printable(file_name(label_path))}')}",
    ]
    if "person" not in labels:  # which is all that it tracks by default
        lines += ["objects:", f"  track: {_quoted(labels)}"]
    return {label_path: text.encode()}, "".join(f"{line}\n" for line in lines)


def _quoted(value: str | Sequence[str]) -> str:
    """As JSON, which is text in every version of YAML. A bare `no` or `1e3` is not."""
    return json.dumps(value, ensure_ascii=False)
