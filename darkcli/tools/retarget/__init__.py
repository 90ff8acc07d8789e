"""The same model for other classes or settings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from darkcli.common.arguments import as_list, check_path, check_whole, wrong
from darkcli.common.files import PathLike, path_of
from darkcli.common.machine import require_memory
from darkcli.common.wording import layer_span, listed, numbered, option, plural
from darkcli.darknet.network import Network, network_of
from darkcli.darknet.network.build import Size, as_size
from darkcli.errors import DarkcliError, note, warn
from darkcli.model import as_darknet
from darkcli.model.base import Model
from darkcli.model.darknet import DarknetModel
from darkcli.project.kinds import kind_of
from darkcli.project.names import MOST_CLASSES
from darkcli.tools.retarget.cfg import changed_lines, edit_network
from darkcli.tools.retarget.class_layers import class_layers, normalizes_classes
from darkcli.tools.retarget.classes import Classes, class_name, counted, kept, named
from darkcli.tools.retarget.files import write_model
from darkcli.tools.retarget.records import NewClass, Retargeted
from darkcli.tools.retarget.weights import Carried, carry


def retarget(
    model: Model | PathLike,
    output: PathLike,
    *,
    keep: str | Iterable[str | int] | None = None,
    to: PathLike | Iterable[str] | None = None,
    classes: int | None = None,
    size: Size = None,
    set: str | Iterable[str] | Mapping[str, object] = (),
    name: str | None = None,
    weights: bool = True,
    complete: bool = False,
    data: PathLike | None = None,
    overwrite: bool = False,
) -> Retargeted:
    """Write a cfg, weights and names that agree with each other into the folder `output`.

    `keep` picks classes that work at once. `to` (a names file, or the names) or a number of
    `classes` prepares for training. `set` is like {"net.batch": 64}, where None deletes a key.
    `name` is the files' stem. With `weights=False` no weights are read or written. `complete` adds
    new layers to a backbone, so that it fits the whole cfg. `data` is a .data file to write anew;
    by default, the one that the model was loaded with.
    """
    check_path("output", output)
    check_path("data", data, optional=True)
    settings = _settings(set)
    _check_request(keep, to, classes, bool(settings) or size is not None or complete, name)
    model = as_darknet(model)
    files, old = model.files, model.network
    if files.size and old.input_shape != network_of(old.document, old.dialect).input_shape:
        raise DarkcliError("the model was loaded at another size", hint="give size= here instead")
    if complete and not (weights and model.has_weights):
        message = f"{option('complete', True)} needs weights"
        raise DarkcliError(message, hint="give a backbone, such as yolov4.conv.137")
    if data is None and files.given_names and kind_of(files.given_names) == "data":
        data = files.given_names

    wanted = None
    if keep is not None:
        wanted = kept(keep, files.names, old)
    elif to is not None:
        wanted = named(to, files.names, old.classes or 0)
    elif classes is not None:
        wanted = counted(classes)
    new = edit_network(old, settings, None if size is None else as_size(size), wanted)
    carried = _carried(model, new, wanted, complete) if weights and model.has_weights else None
    names = wanted.names if wanted else ()
    if not wanted and files.names and new.classes == old.classes:
        names = tuple(class_name(files.names, i) for i in range(new.classes or 0))

    stem = name or (old.document.path.stem if old.document.path else "model")
    new_weights = carried.weights if carried else None
    new_names = wanted.file if wanted else None
    written = write_model(
        files, Path(output), stem, new, new_weights, names, data, new_names, overwrite
    )
    diff = "".join(f"{line}\n" for line in changed_lines(old, new, written.cfg))
    if not diff and not complete:
        note("the cfg needed no change")
    if classes is not None:
        note(f"the classes are called class_0 and so on; {option('to')} takes their real names")
    if data is not None and wanted and wanted.origins != tuple(range(old.classes or 0)):
        note(f"{written.data} has the old lists of pictures, whose labels must use the new classes")
    _explain(new, wanted, carried, complete)
    origins = wanted.origins if wanted else range(len(names))
    return Retargeted(
        **(model.about() if carried else files.about()),
        written=written,
        classes=[NewClass(i, names[i], origin) for i, origin in enumerate(origins)],
        reshaped=carried.reshaped if carried else [],
        diff=diff,
    )


def _settings(given: str | Iterable[str] | Mapping[str, object]) -> list[str]:
    """Each as `LAYERS.KEY=VALUE`."""
    if isinstance(given, Mapping):
        return [f"{key}={_text(value)}" for key, value in given.items()]
    wanted = "a dict such as {'net.batch': 64}"
    return [given] if isinstance(given, str) else list(map(str, as_list("set", given, wanted)))


def _text(value: object) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(_text, value))
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)


def _check_request(
    keep: object, to: object, classes: int | None, edits: bool, name: object
) -> None:
    ways = {"keep": keep, "to": to, "classes": classes}
    given = [option(way) for way, value in ways.items() if value is not None]
    if len(given) > 1:
        raise DarkcliError(f"{given[0]} contradicts {given[1]}")
    if not (given or edits):
        choices = listed([option(way) for way in (*ways, "size", "set", "complete")], "or")
        raise DarkcliError(f"say what to change: {choices}")
    check_whole("classes", classes, 1, optional=True)
    if classes and classes > MOST_CLASSES:
        raise wrong("classes", f"at most {MOST_CLASSES:,}", classes)
    if name is not None and not (isinstance(name, str) and re.fullmatch(r"[^/\\\0]+", name)):
        raise DarkcliError(f"{option('name')} is a file name without a folder or an ending")


def _carried(model: DarknetModel, new: Network, classes: Classes | None, complete: bool) -> Carried:
    old, limit = model.network, model.settings.max_memory
    needed = old.weights_bytes + 2 * new.weights_bytes
    require_memory(needed, limit, "carrying the weights over", old.document.file)
    try:
        return carry(model.read(None), new, classes, complete)
    except DarkcliError as error:
        error.file = error.file or path_of(model.path)
        raise


def _explain(
    new: Network, classes: Classes | None, carried: Carried | None, complete: bool
) -> None:
    if classes and classes.training and not new.heads:
        note("a classifier has no usual schedule, so max_batches is as it was")
    if not carried:
        note("no weights were read, so none are written")
        return
    if carried.reshaped:
        layers = numbered("layer", carried.reshaped)
        warn(f"the edits change the arrays of {layers}; what no longer fits starts anew")
    last = carried.backbone_end
    if complete and last is None:
        note("the weights were complete already")
    if last is not None and complete:
        note(f"the backbone gave {layer_span(0, last)}; the rest is new, and has yet to be trained")
    elif last is not None:
        note(
            f"the weights are a backbone, {layer_span(0, last)}; Darknet starts the rest anew, "
            f"but the hank-ai fork needs whole weights, which {option('complete', True)} makes"
        )
    elif classes and classes.training:
        message = f"{plural(classes.origins.count(None), 'class', 'classes')} to learn anew"
        old = [name for name, origin in zip(classes.names, classes.origins) if origin is not None]
        note(f"{message}; carried over by name: {listed(old)}" if old else message)
    elif classes and (soft := [i for i in class_layers(new) if normalizes_classes(new.layers[i])]):
        warn(
            f"the softmax of {numbered('layer', sorted(soft))} now spreads the probability over "
            "the kept classes only, so scores are higher than the original's, "
            "and what belonged to another class is given to one of these"
        )
