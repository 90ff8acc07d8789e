"""Writing a model in another form: verified ONNX, TFLite or ncnn, named arrays, or cut weights.

`model_file` is the one way to a model that runs. A format is an entry in `formats` and a `Writer`,
and only the writers know it. Calibration and the choice of float layers serve any of them.
"""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Literal

from darkcli.common.arguments import check_choice, check_number, check_path, check_whole, wrong
from darkcli.common.files import PathLike
from darkcli.common.outputs import Outputs
from darkcli.common.wording import option, plural
from darkcli.darknet.about import AboutModel
from darkcli.darknet.network import Network
from darkcli.darknet.network.purpose import require_detector
from darkcli.darknet.selection import Layers, layer_index, select_layers
from darkcli.errors import DarkcliError, note, warn
from darkcli.media.fitting import FITS
from darkcli.media.sources import Source, file_of
from darkcli.model import as_darknet
from darkcli.model.base import Model
from darkcli.model.darknet import DarknetModel
from darkcli.predict.records import NMS, THRESH
from darkcli.predict.thresholds import Thresh, read_thresholds
from darkcli.project.kinds import backbone_layers, file_type, is_archive
from darkcli.runtime.metadata import DETECTIONS, BuiltInNms
from darkcli.runtime.weights.arrays import write_archive
from darkcli.tools.agreement.samples import SampleSource
from darkcli.tools.evaluate.scoring import refuse
from darkcli.tools.export.formats import FORMATS, Format, format_of
from darkcli.tools.export.layouts import LAYOUTS, gives_objectness
from darkcli.tools.export.model_file import write_model
from darkcli.tools.export.precision import PRECISIONS, Precision, no_verify
from darkcli.tools.export.records import ArraysExport, Export, WeightsExport
from darkcli.tools.export.targets import FRIGATE, TARGETS, TENSORRT, require_for_frigate, settle


def export(
    model: Model | PathLike,
    output: PathLike,
    picture: Source | None = None,
    *,
    until: int | None = None,
    clear_seen: bool = False,
    outputs: str | None = None,
    thresh: Thresh | None = None,
    nms: float | None = None,
    agnostic_nms: bool = False,
    target: str | None = None,
    batch: int | Literal["dynamic"] | None = None,
    verify: bool = True,
    tol: float | None = None,
    fit: str | None = None,
    layout: str | None = None,
    bgr: bool = False,
    input_name: str | None = None,
    precision: str | None = None,
    calibrate: SampleSource | None = None,
    labels: PathLike | None = None,
    split: str | None = None,
    negatives: bool = False,
    keep_float: Layers | None = None,
    max_drop: float | None = None,
    overwrite: bool = False,
) -> Export:
    """Write layers 0 to `until` as the name of `output` asks.

    That is a model (.onnx, .tflite, or ncnn's .param with a .bin), .npz, .weights or .conv.N.
    `clear_seen` is for weights files, and all that follows it for models. Those have `outputs`
    "boxes", "ultralytics" or "raw", and a `batch` of 1 by default. One is first run on the
    `picture`, or on noise, and is not written if it is further than `tol` (1e-4) from NumPy.

    In ONNX, `outputs` may be "detections", with `thresh`, `nms` and `agnostic_nms` as for
    `Model.detect`, but inside the graph.
    A `target` of "frigate" or "tensorrt" writes ONNX as that program takes it.

    A `precision` of "fp16" or "int8" takes less space. int8 needs pictures to `calibrate` on, and
    leaves its most sensitive layers in float, or else those in `keep_float`. It is not written if
    its predictions on other pictures fall by more than `max_drop`. "integer" is a TFLite file with
    nothing in float, for NPUs.
    """
    check_path("output", output)
    check_choice("outputs", outputs, tuple(LAYOUTS))
    check_choice("target", target, tuple(TARGETS))
    check_choice("fit", fit, FITS)
    if batch != "dynamic":
        check_whole("batch", batch, 1, optional=True)
    if tol is not None:
        check_number("tol", tol)
    if max_drop is not None:
        check_number("max_drop", max_drop, 1)
    check_choice("precision", precision, PRECISIONS)
    check_path("labels", labels, optional=True)
    is_name = isinstance(input_name, str) and input_name.isprintable() and input_name.strip()
    if input_name is not None and not is_name:
        raise wrong(option("input_name").rstrip("="), "a name, such as 'frame'", input_name)
    model, path = as_darknet(model), os.fspath(output)
    kind, format = file_type(path), format_of(path)
    if not format and kind not in ("archive", "weights"):
        hint = "end it in .onnx, .tflite, .param, .npz, .weights or .conv.N"
        raise DarkcliError("the name does not say what to write", hint=hint, file=path)
    if target:
        outputs, batch, fit = settle(target, path, outputs=outputs, batch=batch, fit=fit).values()
    built_in = _built_in_nms(model, path, outputs, thresh, nms, agnostic_nms)
    if not format:
        why = "is for .onnx, .tflite and .param files only"
        refuse(why, outputs=outputs, batch=batch, tol=tol, fit=fit, layout=layout)
        refuse(why, input_name=input_name, precision=precision, max_drop=max_drop, labels=labels)
        refuse(why, calibrate=calibrate, split=split, keep_float=keep_float)
        refuse(why, negatives=negatives or None)
        if not verify:
            raise DarkcliError(f"{no_verify()} {why}", hint="leave it out")
    if clear_seen and kind != "weights":
        raise DarkcliError(f"{option('clear_seen', True)} is for .weights files only", file=path)
    if picture is not None and not (format and verify):
        message = "an input serves only to verify a model that runs"
        raise DarkcliError(message, hint="leave it out", file=file_of(picture) or "picture")
    last = _last_layer(model.network, until, path)
    if target == FRIGATE:
        require_for_frigate(model.network, last == model.last)
    model.require_weights()
    if not format:
        return _write_parameters(model, path, last, clear_seen, overwrite)

    wanted = Precision(
        model,
        name=precision or "fp32",
        pictures=calibrate,
        labels=labels,
        split=split,
        negatives=negatives,
        keep_float=_layers_to_keep(model.network, keep_float, last),
        max_drop=max_drop,
        fit=fit or model.network.default_fit,
        layout=layout,
        bgr=bgr,
        symmetric=target == TENSORRT,
    )
    _require_supported(format, wanted.name, batch, path)
    only_for_nms = built_in and verify and wanted.name == "fp32" and calibrate is not None
    checked = replace(wanted, pictures=None, split=None) if only_for_nms else wanted
    checked.check(last == model.last, verify)
    format.require(f"exporting to {format.name}")
    return write_model(
        model,
        path,
        format,
        last,
        None if picture is None else model.feed(picture, fit, layout, bgr),
        wanted,
        outputs=outputs,
        built_in=built_in,
        target=target,
        batch=None if batch == "dynamic" else int(batch or 1),
        input_name=input_name,
        verifying=verify,
        tol=tol,
        overwrite=overwrite,
    )


def _built_in_nms(
    model: DarknetModel,
    path: str,
    outputs: str | None,
    thresh: Thresh | None,
    nms: float | None,
    agnostic: bool,
) -> BuiltInNms | None:
    if outputs != DETECTIONS:
        why = f"is for {option('outputs', DETECTIONS)}"
        refuse(why, thresh=thresh, nms=nms, agnostic_nms=agnostic or None)
        return None
    if not path.lower().endswith(".onnx"):
        message = f"{option('outputs', DETECTIONS)} is for .onnx files only"
        hint = f"in TFLite and ncnn, the app runs NMS on {option('outputs', 'ultralytics')}"
        raise DarkcliError(message, hint=hint, file=path)
    require_detector(network := model.network)
    names, classes = model.own_names, network.classes or 0
    limits = read_thresholds(THRESH if thresh is None else thresh, names, classes)
    check_number("nms", nms := NMS if nms is None else nms, 1)
    thresholds = tuple(map(limits.of, range(classes)))
    return BuiltInNms(thresholds, float(nms), bool(agnostic), gives_objectness(network))


def _require_supported(format: Format, precision: str, batch: object, path: str) -> None:
    if precision not in format.precisions:
        others = " or ".join(end for end, own in FORMATS.items() if precision in own.precisions)
        hint = f"end the name in {others}, or use {option('precision', format.precisions[-1])}"
        message = f"darkcli writes no {precision} file for {format.name}"
        raise DarkcliError(message, hint=hint, file=path)
    if batch not in (None, 1) and not format.takes_batch:
        message = f"darkcli's {format.name} models take one picture at a time"
        raise DarkcliError(
            message, hint=f"leave out {option('batch')}, or export it as ONNX", file=path
        )


def _layers_to_keep(network: Network, layers: Layers | None, last: int) -> list[int] | None:
    if layers is None:
        return None
    if isinstance(layers, str) and layers.strip().lower() == "none":
        return []
    return [index for index in select_layers(network, layers, "keep_float") if index <= last]


def _last_layer(network: Network, until: int | None, path: str) -> int:
    """A name that ends in .conv.N says how many layers there are."""
    last = layer_index(network, -1 if until is None else until, "until")
    count = backbone_layers(path)
    if count is None or count == last + 1:
        return last
    possible = 0 < count <= len(network.layers)
    if possible and until is None:
        note(f"stopping after layer {count - 1}, since the name ends in .conv.{count}")
        return count - 1
    message = f"the name says {plural(count, 'layer')}, but layers 0 to {last} are {last + 1}"
    hint = f"end it in .conv.{last + 1}"
    if possible:
        hint += f", or use {option('until', count - 1)}"
    raise DarkcliError(message, hint=hint, file=path)


def _write_parameters(
    model: DarknetModel, path: str, last: int, clear_seen: bool, overwrite: bool
) -> Export:
    weights, about = model.read(last), model.about()
    outputs = Outputs(model.paths(), overwrite)
    if is_archive(path):
        arrays = weights.arrays()
        with outputs.open(path) as file:
            write_archive(file, arrays, weights.header, AboutModel(**about).to_dict())
        size = os.path.getsize(path)
        return ArraysExport(**about, output=path, bytes=size, until=last, arrays=len(arrays))
    if clear_seen:
        weights.seen = 0
    with outputs.open(path) as file:
        weights.write(file)
    if weights.seen and backbone_layers(path):
        warn(
            f"{path} keeps the count of {plural(weights.seen, 'image')} seen, so training from it "
            f"starts part way through the schedule, or ends at once; {option('clear_seen', True)} "
            "resets it"
        )
    size = os.path.getsize(path)
    return WeightsExport(**about, output=path, bytes=size, until=last, seen=weights.seen)
