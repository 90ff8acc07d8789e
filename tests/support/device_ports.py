"""The shapes detector as other converters would write it for LiteRT and ncnn."""

from pathlib import Path

import numpy as np

import darkcli
from support import SHAPES

WEIGHTS = SHAPES / "backup/shapes_final.weights"


def like_darknet2ncnn(folder, anchors=None, thresh=0.25):
    """The convolutions, with no input size, and ncnn's own layer to decode them."""
    darkcli.export(WEIGHTS, folder / "port.param", outputs="raw", verify=False, overwrite=True)
    lines = [line.split() for line in (folder / "port.param").read_text().splitlines()[2:-1]]
    heads = darkcli.load(WEIGHTS).network.heads
    prefixes = tuple(f"layer_{head.index:03}" for head in heads)
    kept = [words for words in lines if not words[1].startswith(prefixes)]
    before = tuple(f"layer_{head.index - 1:03}" for head in heads)
    kept = [words for words in kept if not (words[0] == "Split" and words[1].startswith(before))]
    ends = [next(w[1] for w in reversed(kept) if w[1].startswith(name)) for name in before]
    kept[0] = kept[0][:5]

    def array(key, values):
        return f"{-23300 - key}={len(values)}," + ",".join(f"{value:e}" for value in values)

    sizes = np.ravel(heads[0].anchors) * (anchors or 1)
    mask = [place for head in heads for place in head.mask]
    options = ["0=3", "1=3", f"2={thresh:e}", array(4, sizes), array(5, mask), array(6, [16, 8])]
    kept.append(["Yolov3DetectionOutput", "detect", "2", "1", *ends, "output", *options])
    header = f"{len(kept)} {sum(int(words[3]) for words in kept)}"
    (folder / "port.param").write_text("\n".join(["7767517", header, *map(" ".join, kept)]))
    return folder / "port.param"


def like_keras(folder, dtype=None, input_range=1):
    """The heads' convolutions as outputs, channels last. A `dtype` quantises both ends."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    path = Path(folder, "port.tflite")
    darkcli.export(WEIGHTS, path, outputs="raw", verify=False, overwrite=True)
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    (graph,) = model.subgraphs
    model.metadata = model.signatureDefs = None
    model.buffers[-1] = schema.BufferT()
    names = [tensor.name.decode() for tensor in graph.tensors]
    graph.outputs = [
        max(i for i, name in enumerate(names) if name.startswith(layer))
        for layer in ("layer_012", "layer_019")
    ]

    def tensor(like, kind=schema.TensorType.FLOAT32, **more):
        graph.tensors.append(schema.TensorT(shape=like, type=kind, **more))
        return len(graph.tensors) - 1

    def integers(like, step, zero):
        zero -= 128 * (dtype == "INT8")
        levels = schema.QuantizationParametersT(scale=[step], zeroPoint=[zero])
        return tensor(
            graph.tensors[like].shape, getattr(schema.TensorType, dtype), quantization=levels
        )

    def operator(kind, inputs, result):
        code = getattr(schema.BuiltinOperator, kind)
        model.operatorCodes.append(
            schema.OperatorCodeT(code, builtinCode=code, version=1 + (kind != "MUL"))
        )
        return schema.OperatorT(len(model.operatorCodes) - 1, inputs, [result])

    if dtype:
        (picture,) = graph.inputs
        entry, real = integers(picture, input_range / 255, 0), tensor(graph.tensors[picture].shape)
        model.buffers.append(schema.BufferT(np.array([1 / input_range], "<f4").view(np.uint8)))
        factor = tensor([1], buffer=len(model.buffers) - 1)
        graph.operators[:0] = (
            operator("DEQUANTIZE", [entry], real),
            operator("MUL", [real, factor], picture),
        )
        results = [integers(output, 0.125, 160) for output in graph.outputs]
        graph.operators += [operator("QUANTIZE", [a], b) for a, b in zip(graph.outputs, results)]
        graph.inputs, graph.outputs = [entry], results
    for place, own in enumerate(graph.tensors):
        own.name = f"t{place}"
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())
    return path
