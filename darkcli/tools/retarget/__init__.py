"""The same model for other classes or settings, written as files that agree with each other."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from darkcli.common.arguments import as_list, check_path, check_whole, wrong
from darkcli.common.files import PathLike, path_of, read_small
from darkcli.common.machine import require_memory
from darkcli.common.outputs import Outputs, note_written
from darkcli.common.records import ONLY_IF_SET, Record
from darkcli.common.wording import either, layer_span, listed, numbered, option, plural
from darkcli.darknet.about import AboutModel
from darkcli.darknet.cfg.sidecars import find_beside, names_bytes
from darkcli.darknet.network import Network, network_of
from darkcli.darknet.network.build import Size, as_size
from darkcli.dataset.changing import class_name
from darkcli.errors import ConflictError, DarkcliError, note, warn
from darkcli.model import as_darknet
from darkcli.model.base import Model
from darkcli.model.darknet import DarknetModel
from darkcli.project.data_file import read_data
from darkcli.project.kinds import file_type
from darkcli.project.names import MOST_CLASSES
from darkcli.runtime.weights.arrays import Weights
from darkcli.tools.retarget.cfg import changed_lines, edit_network
from darkcli.tools.retarget.classes import (
    Classes,
    class_layers,
    counted,
    kept,
    named,
    normalizes_classes,
)
from darkcli.tools.retarget.data_file import data_files
from darkcli.tools.retarget.weights import Carried, carry


@dataclass
class Written(Record):
    cfg: str
    weights: str | None
    names: str | None
    data: str | None = field(default=None, metadata=ONLY_IF_SET)


@dataclass
class NewClass(Record):
    class_id: int
    name: str
    from_: int | None  # the old class whose rows it has


@dataclass(kw_only=True)
class Retargeted(AboutModel):
    written: Written
    classes: list[NewClass]
    reshaped: list[int]  # layers that start anew, because an edit changed their arrays
    diff: str  # the lines of the cfg that changed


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
    if data is None and file_type(model.given_names) == "data":
        data = model.given_names

    wanted = None
    if keep is not None:
        wanted = kept(keep, model.names, old)
    elif to is not None:
        wanted = named(to, model.own_names, old.classes or 0)
    elif classes is not None:
        wanted = counted(classes)
    new = edit_network(old, settings, None if size is None else as_size(size), wanted)
    carried = _carried(model, new, wanted, complete) if weights and model.has_weights else None
    names = wanted.names if wanted else ()
    if not wanted and new.classes == old.classes and model.names:
        names = tuple(class_name(model.names, i) for i in range(new.classes or 0))

    stem = name or (old.document.path.stem if old.document.path else "model")
    new_weights = carried.weights if carried else None
    written = _write_model(
        model, Path(output), stem, new, new_weights, names, data, wanted, overwrite
    )
    diff = "".join(f"{line}\n" for line in changed_lines(old, new, written.cfg))
    if not diff and not complete:
        note("the cfg needed no change")
    if classes is not None:
        note(f"the classes are called class_0 and so on; {option('to')} takes their real names")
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
    if classes and not classes.training and len(classes.names) < (old.classes or 0):
        _check_softmax(new)
    try:
        return carry(model.read(None), new, classes, complete)
    except DarkcliError as error:
        error.file = error.file or path_of(model.path)
        raise


def _check_softmax(new: Network) -> None:
    """A softmax gives all of the probability to the classes that are kept."""
    if not (soft := sorted(i for i in class_layers(new) if normalizes_classes(new.layers[i]))):
        return
    softmax = f"the softmax of {numbered('layer', soft)}"
    if new.heads:
        message = f"{softmax} would report every object of a dropped class as a kept one"
        only = either(shell="detect --class", python="detect(classes=)")
        hint = (
            f"{only} finds only some classes with the whole model; "
            f"{option('to')} writes these classes' filters, to be trained"
        )
        raise DarkcliError(message, hint=hint, file=new.document.file)
    warn(f"{softmax} now chooses among the kept classes, so every picture is one of them")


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


def _write_model(
    source: DarknetModel,
    folder: Path,
    stem: str,
    network: Network,
    weights: Weights | None,
    names: Sequence[str],
    data: PathLike | None,
    classes: Classes | None,
    overwrite: bool,
) -> Written:
    """Write the cfg, weights, names, .data file and trees of `network`, over no input."""
    new_names = classes.file if classes else None
    cfg_path, names_path = folder / f"{stem}.cfg", folder / f"{stem}.names"
    weights_path = usual_weights = folder / f"{stem}.weights"
    files: dict[Path, bytes | Callable[[BinaryIO], None]] = {cfg_path: bytes(network.document)}
    if weights is not None:
        cut = re.search(r"\.conv\.\d+$", str(source.path))
        if cut and weights.backbone_end is not None:
            weights_path = folder / f"{stem}{cut[0]}"
        files[weights_path] = weights.write
    if names:
        files[names_path] = names_bytes(names, [new_names or source.names_path])
    for tree in _trees_beside(network):
        if (folder / tree.name).resolve() != tree.resolve():
            files[folder / tree.name] = read_small(tree)
    _refuse_strays(files, cfg_path, usual_weights, names_path, classes is not None)
    data_path, backup, inputs = folder / f"{stem}.data", None, [*source.paths(), data, new_names]
    if data is not None:
        old, old_cfg = read_data(data), source.network.document.path
        # Darknet names checkpoints after the cfg, so a namesake would overwrite the old ones.
        renamed = old_cfg is not None and old_cfg.stem != stem
        if "backup" in old.entries and not (renamed and old.locate(old.entries["backup"])):
            backup = folder / "backup"
        files |= data_files(old, data_path, network, classes, names_path if names else None, backup)
        inputs += map(old.locate, old.entries.values())
    outputs = Outputs(inputs, overwrite)
    with outputs.together():
        outputs.make_folder(backup or folder)
        for path, content in files.items():
            with outputs.open(path) as file:
                file.write(content) if isinstance(content, bytes) else content(file)
    note_written(*files)
    return Written(
        str(cfg_path),
        None if weights is None else str(weights_path),
        str(names_path) if names else None,
        None if data is None else str(data_path),
    )


def _refuse_strays(
    files: Mapping[Path, object], cfg: Path, weights: Path, names: Path, new_classes: bool
) -> None:
    """Weights and names that are named like the cfg are loaded with it, though none are written."""

    def changes(path: Path) -> bool:
        return path in files and not (path.is_file() and read_small(path) == files[path])

    other_classes = changes(names) and (new_classes or names.exists())
    for path, is_stale in (weights, other_classes), (names, changes(cfg)):
        if is_stale and path not in files and path.exists():
            message = "it would be loaded with the new cfg, but may be for other classes"
            hint = f"move it away, or choose another folder or {option('name')}"
            raise ConflictError(message, hint=hint, file=path)


def _trees_beside(network: Network) -> Iterator[Path]:
    """Tree files that are found by way of the cfg's folder, and so must travel with it."""
    for name in dict.fromkeys(layer.values().get("tree") for layer in network.layers):
        if name and not find_beside(name, None):
            yield from filter(None, [find_beside(name, network.document.path)])
