"""The shapes detector as other converters would write it. Importing this needs the onnx extra."""

import numpy as np
import onnx

import darkcli
from support import SHAPES

WEIGHTS, DATA = SHAPES / "backup/shapes_final.weights", SHAPES / "shapes.data"
SIDE = 128


class Rewriter:
    """Appends nodes to an export, whose outputs and metadata it then replaces."""

    def __init__(self, path):
        self.model = onnx.load(path)
        self.graph = self.model.graph
        self.corners = self.op("Reshape", "boxes", [0, -1, 4])
        low, high = self.columns(self.corners, 0, 1), self.columns(self.corners, 2, 3)
        size = self.op("Sub", high, low)
        self.centres = self.join(self.op("Mul", self.op("Add", low, high), 0.5), size)
        self.top_left = self.join(low, size)
        self.best = self.op("ReduceMax", "confs", axes=[2])
        self.objectness = self.op("Sqrt", self.best)
        self.conditional = self.op("Div", "confs", self.op("Add", self.objectness, 1e-12))
        self.class_id = self.op("Cast", self.op("ArgMax", "confs", axis=2), to=1)

    def op(self, kind, *inputs, **attributes):
        """Lists become integer constants, and other values real ones."""
        name = f"t{len(self.graph.node)}"
        names = [x if isinstance(x, str) else f"{name}_{i}" for i, x in enumerate(inputs)]
        for own, x in zip(names, inputs):
            if not isinstance(x, str):
                array = np.asarray(x, np.int64 if isinstance(x, list) else np.float32)
                self.graph.initializer.append(onnx.numpy_helper.from_array(array, own))
        self.graph.node.append(onnx.helper.make_node(kind, names, [name], **attributes))
        return name

    def columns(self, x, *places):
        return self.op("Gather", x, list(places), axis=2)

    def join(self, *parts):
        return self.op("Concat", *parts, axis=2)

    def pixels(self, boxes):
        return self.op("Mul", boxes, float(SIDE))

    def turned(self, x):
        return self.op("Transpose", x, perm=[0, 2, 1])

    def rows(self, x, start, end):
        return self.op("Slice", x, [start], [end], [1])

    def feed_through(self, kind, shape, operator, **attributes):
        """Gives it another input, which one node turns into the old one."""
        self.graph.node.insert(0, onnx.helper.make_node(operator, ["x"], ["input"], **attributes))
        self.graph.input[0].CopyFrom(onnx.helper.make_tensor_value_info("x", kind, shape))

    def save(self, *outputs, path="port.onnx"):
        del self.graph.output[:], self.model.metadata_props[:]
        self.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        onnx.save(self.model, path)
        return path


def quantise(source, target, **options):
    """With onnxruntime's own quantiser, calibrated on eight training pictures."""
    from onnxruntime import quantization

    model = darkcli.load(WEIGHTS)
    paths = sorted((SHAPES / "train").glob("*.png"))[:8]
    feeds = iter([{"input": model.preprocess(path)[None]} for path in paths])

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    options["activation_type"] = quantization.QuantType.QUInt8
    quantization.quantize_static(source, target, Reader(), reduce_range=True, **options)
    return target
