"""The predictor of a file that `export` wrote. One that gives no predictions is refused."""

from __future__ import annotations

import os
from abc import abstractmethod

from darkcli.common.files import HEAD, identify, reading
from darkcli.common.machine import require_memory
from darkcli.common.wording import bytes_text, option
from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.network.purpose import Description
from darkcli.darknet.shape import Shape
from darkcli.engines import Settings
from darkcli.errors import DarkcliError, note
from darkcli.runtime.metadata import CLASSIFY, DETECT, FEATURES, MOST_DETECTIONS, Metadata, damaged
from darkcli.runtime.onnx import COPIES
from darkcli.runtime.predictor import BOXES, CONFS, OBJECTNESS, FilePredictor
from darkcli.runtime.stored import Interface, StoredModel, StoredPredictor

MAX_FILE_BYTES = 2**31  # where a protocol buffer ends, and a flatbuffer too
COPY_AGAIN = "copy it again, or export it again"
# Clipped boxes can overlap more than they did in a file's own NMS. With this exponent, the distance
# of two boxes takes 1 off their IoU, so none suppresses another.
_NO_SECOND_NMS = 0.0
_ALIVE = 4  # tensors as large as the largest, at one time


class ExportedPredictor(StoredPredictor, FilePredictor):
    network: Description

    def __init__(self, path: str, settings: Settings) -> None:
        try:
            description, self.tree, stored = self.read(path, settings.max_memory)
            cure = "use a smaller model, or export it with a smaller size or batch"
            require_memory(stored.running_bytes, settings.max_memory, "running it", cure=cure)
        except DarkcliError as error:
            error.file = error.file or path
            raise
        super().__init__(description, settings, stored)
        self.built_in_nms = stored.interface.built_in_nms

    @classmethod
    @abstractmethod
    def read(
        cls, path: str, max_memory: int | None
    ) -> tuple[Description, Tree | None, StoredModel]:
        """The tree is a classifier's."""

    def prepare(self) -> None:
        super().prepare()
        if (batch := self.stored.interface.batch) > 1:
            note(
                f"{self.network.file} takes {batch:,} pictures at once, and is given copies "
                f"of one; an export with {option('batch', 1)} runs quicker here"
            )


def read_whole(path: str, kind: str, max_memory: int | None) -> bytes:
    """`kind` names the format, such as ONNX."""
    with reading(path) as file:
        size = os.fstat(file.fileno()).st_size
        if size > MAX_FILE_BYTES:
            message = f"it has {bytes_text(size)}, and {kind} holds 2 GiB at most"
            raise DarkcliError(message, file=path)
        require_memory(COPIES * size, max_memory, "reading it", cure="use a smaller model")
        data = file.read(size)
    if not data:
        raise DarkcliError("the file is empty", hint=COPY_AGAIN, file=path)
    if found := identify(data[:HEAD]):
        raise DarkcliError(f"this is {found[0]}, not {kind}", hint=found[1], file=path)
    return data


def running_bytes(weights_bytes: int, largest: int) -> int:
    """Given the number of values in the largest tensor."""
    return COPIES * weights_bytes + _ALIVE * 4 * largest


def describe_file(
    path: str, metadata: Metadata, interface: Interface, counted_flops: int = 0
) -> tuple[Description, Tree | None]:
    dialect, task = metadata.dialect(), metadata.task()
    penalty = tree = None
    is_packed = interface.box_units or interface.built_in_nms
    if finds_boxes := bool(is_packed or {BOXES, CONFS} & interface.outputs.keys()):
        classes = _detector_classes(task, interface)
        if interface.built_in_nms:
            penalty = _NO_SECOND_NMS
        elif task or "nms" in metadata:
            penalty = metadata.penalty()
    else:
        classes = _classifier_classes(task, interface)
        tree = metadata.tree(classes) if "tree" in metadata else None
    description = Description(
        file=path,
        cfg=metadata.cfg(),
        dialect=dialect,
        names=metadata.names(),
        seed=metadata.whole_number("random_weights_seed"),
        default_fit=metadata.fit(),
        input_shape=Shape(*interface.inputs[interface.entry][1:]),
        classes=classes,
        finds_boxes=finds_boxes,
        nms_penalty=penalty,
        recurrent=bool(interface.states),
        flops=metadata.whole_number("flops") or counted_flops,
    )
    return description, tree


def _detector_classes(task: str | None, interface: Interface) -> int:
    if task not in (DETECT, None):
        raise damaged(f"it has boxes, but its task is {task}")
    sizes = {name: sizes[1:] for name, sizes in interface.outputs.items()}
    if interface.built_in_nms:
        if list(sizes.values()) != [(MOST_DETECTIONS, 6)]:
            raise damaged(f"it must have one output of N x {MOST_DETECTIONS} x 6")
        return len(interface.built_in_nms.thresholds)
    if interface.box_units:
        table = next(iter(sizes.values()), ())
        if len(sizes) != 1 or len(table) != 2 or table[0] <= 4:
            raise damaged("it must have one output of N x (4 + classes) x B")
        return table[0] - 4
    count, *classes = sizes.get(CONFS, (0,))
    gate = sizes.get(OBJECTNESS, (count, 1))
    if len(classes) != 1 or sizes.get(BOXES) != (count, 1, 4) or gate != (count, 1):
        raise damaged(f"{BOXES} must be N x B x 1 x 4, and {CONFS} N x B x classes")
    return classes[0]


def _classifier_classes(task: str | None, interface: Interface) -> int:
    with_boxes = f"export the whole network again, with {option('outputs', 'boxes')}"
    whole = f"export a whole detector or classifier, without {option('until')}"
    if task == DETECT:
        raise DarkcliError("it gives a detector's raw heads, without the anchors", hint=with_boxes)
    if task == FEATURES:
        raise DarkcliError("it gives a layer's values, not boxes or class scores", hint=whole)
    flat = [sizes[1] for sizes in interface.outputs.values() if sizes[2:] == (1, 1)]
    if len(flat) != 1 or len(interface.outputs) != 1:
        if task == CLASSIFY:
            raise damaged("a classifier must have one output of N x classes x 1 x 1")
        hint = f"{whole} or {option('outputs', 'raw')}"
        raise DarkcliError("it gives raw layers, not boxes or class scores", hint=hint)
    return flat[0]
