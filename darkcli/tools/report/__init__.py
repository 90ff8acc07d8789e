"""One self-contained HTML page about a model. Python gathers the facts, and the page draws them."""

from __future__ import annotations

from dataclasses import dataclass

from darkcli import __version__
from darkcli.common.arguments import check_path
from darkcli.common.files import File, PathLike, label, path_of, writing
from darkcli.common.units import bytes_text
from darkcli.darknet.about import AboutModel
from darkcli.darknet.companions import is_archive, kind_of
from darkcli.errors import note, warn
from darkcli.model import Model, loader_of
from darkcli.runtime.inputs.sources import Source
from darkcli.runtime.loader import Loader
from darkcli.tools.check.bundles import Bundle
from darkcli.tools.check.model import ModelCheck
from darkcli.tools.check.records import Diagnostic
from darkcli.tools.check.subject import Setting
from darkcli.tools.explain.trace import plan, trace
from darkcli.tools.report.facts import Facts, cfg_facts, distributions, file_name, network_facts
from darkcli.tools.report.page import render
from darkcli.tools.report.picture import picture_facts

_LARGE = 5_000_000  # bytes


@dataclass(kw_only=True)
class Report(AboutModel):
    output: str
    bytes: int


def report(
    model: Model | PathLike,
    output: File,
    picture: Source | None = None,
    *,
    data: PathLike | None = None,
    fit: str | None = None,
    layout: str | None = None,
    bgr: bool = False,
) -> Report:
    """Write the page. With a `picture` it also has predictions, a heatmap and feature maps.

    Its findings cover the model's files, and the .data file `data` if that is not one of them.
    """
    check_path("output", output, stream=True)
    check_path("data", data, optional=True)
    loader = loader_of(model).or_random
    files, network = loader.files, loader.network
    feed = None if picture is None else loader.feed(picture, fit, layout, bgr)
    facts = {"version": __version__, **network_facts(files)}
    files.protect(output, inputs=[picture, data])
    program = plan(network, None, loader.settings.max_memory) if feed else None
    facts |= _weights_facts(loader) | cfg_facts(network, _findings(loader, data))
    if feed and program:
        runner, tape, placed = trace(loader, program, feed)
        facts["picture"] = picture_facts(runner, tape, feed, placed, files.names)
    page = render(facts)
    with writing(output) as file:
        file.write(page)
    if path_of(output):
        note(f"wrote {output} ({bytes_text(len(page))})")
    if len(page) > _LARGE:
        warn(f"the page is over {bytes_text(_LARGE)}, because the cfg is so long")
    return Report(**loader.about(), output=label(output), bytes=len(page))


def _weights_facts(loader: Loader) -> Facts:
    weights = loader.read(loader.last)
    name = file_name(loader.path or "weights given in Python")
    return {
        "weights": name if loader.seed is None else None,
        "seen": weights.seen,
        "iterations": loader.network.net.iterations(weights.seen),
        "distributions": distributions(weights),
    }


def _findings(loader: Loader, data: PathLike | None) -> list[Diagnostic]:
    """What `check` says of the same files."""
    files = loader.files
    if data is None and files.given_names and kind_of(files.given_names) == "data":
        data = files.given_names
    weights = None if loader.path is None or is_archive(loader.path) else loader.path
    companions = ([str(path)] if path else [] for path in (weights, files.names_path, data))
    bundle = Bundle(files.document.file, *companions)
    return ModelCheck(bundle, files.document, Setting(files.dialect)).diagnostics()
