from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from darkcli.cli.options.model import Request
from darkcli.cli.options.running import max_memory_option
from darkcli.cli.options.shared import FILE, FOLDER, examples, format_option, model_options
from darkcli.cli.render.output import echo, echo_json, note, note_written, styled, warning
from darkcli.common.files import read_small
from darkcli.common.memory import require_memory
from darkcli.common.units import plural
from darkcli.common.wording import layer_span, listed, numbered
from darkcli.darknet.network import Network
from darkcli.errors import DarkcliError
from darkcli.tools.retarget.classes import Classes, counted, kept, label, named
from darkcli.tools.retarget.files import Content, trees_beside, write_together

if TYPE_CHECKING:
    from darkcli.tools.retarget.weights import Carried

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command(
    "retarget",
    epilog=examples(
        "retarget yolov4-tiny.weights --keep bicycle,car,dog -o street",
        "retarget yolov4-tiny.weights --to pets.names --name pets -o training",
        "retarget yolov3.cfg --size 608 --set 12.activation=mish -o new",
    ),
)
@model_options("weights", "names")
@click.option("--keep", metavar="CLASSES", help="Keep only these, such as car,dog or 2,16.")
@click.option("--to", type=FILE, metavar="NEW.names", help="Prepare to train for these classes.")
@click.option(
    "--classes",
    "count",
    type=click.IntRange(1, 100_000),
    metavar="N",
    help="Prepare to train for N new classes.",
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="LAYERS.KEY=VALUE",
    help="Set an option of net or of some layers; no VALUE deletes it. May be repeated.",
)
@click.option("-o", "--output", type=FOLDER, metavar="DIR", required=True, help="The new model.")
@click.option("--name", metavar="STEM", help="Name the files so. Default: like the cfg.")
@click.option("--no-weights", is_flag=True, help="Leave out the weights that lie beside the cfg.")
@max_memory_option
@format_option()
def command(
    request: Request,
    keep: str | None,
    to: str | None,
    count: int | None,
    settings: Sequence[str],
    output: str,
    name: str | None,
    no_weights: bool,
    max_memory: int | None,
    form: str,
) -> None:
    """Write the same model for other classes, or with other settings.

    The cfg, weights and names that it writes agree with each other. With --keep the model works at
    once. With --to or --classes it is ready to be trained, from all the weights that still apply.
    It prints what changed in the cfg.
    """
    from darkcli.tools.retarget.cfg import edit_network

    size, request.size = request.size, None  # an edit here, so the old network keeps its own
    ways = [f for f, v in (("--keep", keep), ("--to", to), ("--classes", count)) if v is not None]
    if len(ways) > 1:
        raise click.UsageError(f"{ways[0]} contradicts {ways[1]}.")
    if not (ways or size or settings):
        raise click.UsageError("Say what to change: --keep, --to, --classes, --size or --set.")
    if no_weights and "weights" in request.given:
        raise click.UsageError("--no-weights contradicts the weights.")
    if name is not None and (not name or re.search(r"[/\\\0]", name)):
        raise click.UsageError("--name is a file name without a folder or an ending.")

    old, source = request.network, None if no_weights else request.weights
    classes = _classes(request, keep, to, count)
    new = edit_network(old, settings, size, classes)
    carried = _carried(source, old, new, classes, max_memory) if source else None
    names = classes.names if classes else ()
    if not classes and request.names and new.classes == old.classes:
        names = tuple(label(request.names, i) for i in range(new.classes or 0))

    folder = Path(output)
    stem = name or (old.document.path.stem if old.document.path else "model")
    paths = {kind: folder / f"{stem}.{kind}" for kind in ("cfg", "weights", "names")}
    usual = list(paths.values())
    if source and (cut := re.search(r"\.conv\.\d+$", source.name)):
        paths["weights"] = folder / f"{stem}{cut[0]}"
    files: dict[Path, Content] = {paths["cfg"]: bytes(new.document)}
    if carried:
        files[paths["weights"]] = carried.weights.write
    if names:
        files[paths["names"]] = "".join(f"{line}\n" for line in names).encode()
    trees = {folder / tree.name: tree for tree in trees_beside(new)}
    files |= {to: read_small(t) for to, t in trees.items() if to.resolve() != t.resolve()}
    request.protect(*files, inputs=[to])
    write_together(folder, files)

    lines = list(_diff_lines(old, new, str(paths["cfg"])))
    if form == "json":
        origins = classes.origins if classes else range(len(names))
        listing = zip(range(len(names)), names, origins)
        echo_json(
            {
                **request.about(source),
                "written": {kind: str(p) if p in files else None for kind, p in paths.items()},
                "classes": [dict(zip(("class_id", "name", "from"), row)) for row in listing],
                "reshaped": carried.reshaped if carried else [],
                "diff": "".join(f"{line}\n" for line in lines),
            }
        )
    else:
        echo(*(styled(x, fg=_COLOURS[x[0]]) if x[0] in _COLOURS else styled(x) for x in lines))
    if not lines:
        note("the cfg needed no change")
    _explain(new, classes, carried, placeholders=count is not None)
    note_written(*map(str, files))
    if stale := [path for path in usual if path not in files and os.path.exists(path)]:
        warning(f"{listed(stale)} was there before, and may not agree with the new cfg")


def _classes(
    request: Request, keep: str | None, to: str | None, count: int | None
) -> Classes | None:
    names, network = request.names, request.network
    if keep is not None:
        return kept(keep, names, network)
    if to is not None:
        return named(to, names, network.classes or 0)
    return counted(count) if count else None


def _carried(
    source: Path, old: Network, new: Network, classes: Classes | None, max_memory: int | None
) -> Carried:
    from darkcli.runtime.weights.available import read_available
    from darkcli.tools.retarget.weights import carry

    needed = old.weights_bytes + 2 * new.weights_bytes
    require_memory(needed, max_memory, "carrying the weights over", old.document.file)
    try:
        return carry(read_available(source, old), new, classes)
    except DarkcliError as error:
        error.file = error.file or str(source)
        raise


def _diff_lines(old: Network, new: Network, name: str) -> Iterator[str]:
    """A unified diff, in which each hunk names the section of its first change."""
    from difflib import unified_diff

    before, after = ([line.rstrip("\r\n") for line in n.document.lines] for n in (old, new))
    titles = [(x.line, f" layer {x.index} [{x.kind}]") for x in old.layers]
    for line in unified_diff(before, after, old.document.file, name, n=2, lineterm=""):
        if hunk := re.match(r"@@ -(\d+)", line):
            first = int(hunk[1]) + 2 * (hunk[1] != "1")
            line += next((title for start, title in reversed(titles) if start < first), " [net]")
        yield line.expandtabs(4)


def _explain(
    new: Network, classes: Classes | None, carried: Carried | None, placeholders: bool
) -> None:
    from darkcli.tools.retarget.class_layers import class_layers, normalizes_classes

    if placeholders:
        note("the classes are called class_0 and so on; --to takes their real names")
    if classes and classes.training and not new.heads:
        note("a classifier has no usual schedule, so max_batches is as it was")
    if not carried:
        return note("no weights were read, so none are written")
    from darkcli.runtime.weights.available import last_layer

    if carried.reshaped:
        layers = numbered("layer", carried.reshaped)
        warning(f"the edits change the arrays of {layers}; what no longer fits starts anew")
    if (last := last_layer(carried.weights)) is not None:
        note(f"the weights are a backbone, {layer_span(0, last)}; Darknet starts the rest anew")
    elif classes and classes.training:
        fresh = plural(classes.origins.count(None), "class", "classes")
        old = [name for name, origin in zip(classes.names, classes.origins) if origin is not None]
        note(f"{fresh} to learn anew" + f"; carried over by name: {listed(old)}" * bool(old))
    elif classes and (soft := [i for i in class_layers(new) if normalizes_classes(new.layers[i])]):
        warning(
            f"the softmax of {numbered('layer', sorted(soft))} now shares the probability among "
            "the kept classes only, so scores are higher than the original's, "
            "and what belonged to another class is given to one of these"
        )
    return None
