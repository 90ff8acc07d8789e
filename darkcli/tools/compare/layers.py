"""Finding the first layer at which a port departs from the network, and why."""

from __future__ import annotations

import os

import numpy as np
from threadpoolctl import threadpool_limits

from darkcli.common.files import is_missing
from darkcli.common.machine import require_memory
from darkcli.common.wording import command, layer_ranges, listed
from darkcli.darknet.memory import planned_bytes
from darkcli.darknet.network import Network, lower
from darkcli.darknet.selection import layer_index, upstream
from darkcli.darknet.shape import dims
from darkcli.engines import Settings
from darkcli.errors import DarkcliError, warn
from darkcli.media.feed import Feed
from darkcli.media.sources import Source
from darkcli.model.darknet import DarknetModel
from darkcli.runtime.onnx import require_extra
from darkcli.tensor import Array
from darkcli.tools.compare.causes import explain
from darkcli.tools.compare.matching import Match, Matcher
from darkcli.tools.compare.mistakes import Mistake
from darkcli.tools.compare.noise import measure_noise
from darkcli.tools.compare.outputs import match_outputs
from darkcli.tools.compare.port import Port, read_dump
from darkcli.tools.compare.preprocessing import Resizer
from darkcli.tools.compare.records import Cause, Comparison, LayerMatch
from darkcli.tools.compare.replay import Replay


def compare_layers(
    model: DarknetModel,
    picture: Source,
    against: str,
    tol: float,
    until: int | None,
    fit: str | None,
    layout: str | None,
    bgr: bool,
) -> Comparison:
    network, settings = model.network, model.settings
    last = model.last if until is None else layer_index(network, until, "until")
    feed, program = model.feed(picture, fit, layout, bgr), lower(network, last)
    model.require_weights()
    needed = (2 + 2 * len(feed)) * planned_bytes(network, program, keep_all=True)
    require_memory(needed, settings.max_memory, "comparing it", network.document.file)
    replay = Replay(program, model.read(last), np.stack([x for x, _ in feed]))
    with threadpool_limits(settings.threads):
        result = _compare(model, feed, replay, against, tol)
    if result.first_divergence is None and (unchecked := result.unchecked_layers):
        warn(
            f"no matched tensor depends on these, so they are unchecked: {layer_ranges(unchecked)}"
        )
    return result


def _compare(
    model: DarknetModel, feed: Feed, replay: Replay, against: str, tol: float
) -> Comparison:
    network, port = model.network, _read_port(against, replay.samples, model.settings)
    reference, matcher = replay.run(), Matcher(network, port, tol)
    input_error, other_input = _own_input(matcher, replay.samples)
    resizer = Resizer(feed) if Resizer.applies(feed) and not port.is_graph else None
    explanation = explain(replay, matcher, reference, other_input, resizer)
    causes, matches, unexplained = explanation
    layers = [
        _layer(network, port, i, output, matches.get(i)) for i, output in enumerate(reference)
    ]
    outputs = match_outputs(network, replay, port, reference, tol)
    if not (matches or outputs):
        raise _nothing_matches(port, against)

    used = {match.tensor for match in matches.values()} | {row.name for row in outputs}
    used |= set() if input_error is None else {"input"}
    left_over = [name for name in port.results if name not in used]
    heads = [head.index for head in network.heads]  # a port may leave them to its caller
    seen = upstream(network, [*matches, *(heads if outputs else ())]).union(heads)
    unchecked = [index for index in range(len(reference)) if index not in seen]
    over = [row.index for row in layers if row.error is not None and row.error > tol]
    if not over:
        over = [row.layer for row in outputs if row.layer is not None]
        if port.is_graph and left_over and any(network.layers[i].params() for i in unchecked):
            over = unchecked  # the graph goes on, in shapes that the network does not have
        causes, unexplained = [], min(over, default=None)
    if not over:
        _warn_of_strays(port, left_over, [reference[r.index] for r in layers if r.tensor is None])
    return Comparison(
        **model.about(),
        input=feed.file,
        against=against,
        tol=tol,
        first_divergence=min(over, default=None),
        causes=[
            Cause(code=mistake.code, message=mistake.message, layer=layer, from_layer=start)
            for (mistake, start), layer in causes
        ],
        unexplained=unexplained,
        input_error=input_error,
        layers=layers,
        outputs=outputs,
        unmatched_layers=[row.index for row in layers if row.tensor is None],
        unmatched_tensors=left_over,
        unchecked_layers=unchecked,
        noise=measure_noise(replay, port, reference, explanation),
    )


def _warn_of_strays(port: Port, left_over: list[str], unmatched: list[Array]) -> None:
    """Such a tensor is either an inner step, or a layer that is quite wrong."""
    sizes = {output.size for output in unmatched}
    if names := [n for n in left_over if n in port.tensors and port.tensors[n].size in sizes]:
        warn(
            "these have the size of an unmatched layer but other values, and so are "
            f"unchecked: {listed(names, limit=8)}"
        )


def _read_port(path: str, samples: Array, settings: Settings) -> Port:
    if os.path.isdir(path) or path.lower().endswith(".npz"):
        return read_dump(path, settings.max_memory)
    if is_missing(path):
        raise DarkcliError("there is no such file or folder", file=path)
    if not path.lower().endswith(".onnx"):
        hint = "give an .onnx file, an .npz, or a folder of .npy files"
        raise DarkcliError("the name does not say what kind of port this is", hint=hint, file=path)
    require_extra("comparing against ONNX")
    from darkcli.tools.compare.onnx_port import run_onnx

    return run_onnx(path, samples, settings)


def _own_input(matcher: Matcher, samples: Array) -> tuple[float | None, Mistake | None]:
    """How far a dump's `input` is from ours, and that as one more cause to try."""
    view = matcher.views.named("input", samples, matcher.tol)
    if view is None:
        return None, None
    if not (error := view.error(samples)):
        return error, None
    message = f"the port was fed another input; {command('preprocess')} gives the one used here"
    return error, Mistake("input", message, on_input=lambda _: view.values)


def _layer(
    network: Network, port: Port, index: int, output: Array, match: Match | None
) -> LayerMatch:
    layer = network.layers[index]
    return LayerMatch(
        index=index,
        type=layer.kind,
        output=layer.shape,
        line=layer.line,
        error=match.error(output) if match else None,
        tensor=match.tensor if match else None,
        tensor_shape=port.tensors[match.tensor].shape if match else None,
        matched_by=match.by if match else None,
        layout=match.view.layout if match and match.view else None,
    )


def _nothing_matches(port: Port, path: str) -> DarkcliError:
    held = [f"{n} ({dims(port.tensors[n].shape)})" for n in port.results if n in port.tensors]
    message = "none of its tensors matches a layer"
    if held:
        message += f"; it has {listed(held, limit=3)}"
    hint = f"check the cfg and its size against {command('summary')}, and the number of samples"
    return DarkcliError(message, hint=hint, file=path)
