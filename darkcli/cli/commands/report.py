from __future__ import annotations

from pathlib import Path

import click

from darkcli import __version__
from darkcli.cli.options.inputs import single_feed
from darkcli.cli.options.model import Request
from darkcli.cli.options.running import Run, run_options
from darkcli.cli.options.shared import HTML, examples, fit_option, layout_option, model_options
from darkcli.cli.render.output import binary_output, note, warning
from darkcli.common.units import bytes_text
from darkcli.darknet.companions import names_file
from darkcli.tools.check.records import Diagnostic

_LARGE = 5_000_000  # bytes


@click.command(
    "report",
    epilog=examples(
        "report yolov4.cfg -o report.html",
        "report my.cfg my_best.weights my.names dog.jpg -o report.html",
    ),
)
@model_options("weights", "names", "input")
@click.option("-o", "--output", type=HTML, required=True, metavar="OUT.html", help="The page.")
@fit_option
@layout_option
@run_options()
def command(request: Request, output: str, fit: str | None, layout: str | None, run: Run) -> None:
    """Write one self-contained HTML page about a model.

    It has the layer graph, the costs, check's findings, the weights, the learning rate and the
    anchors. With a picture, also its predictions, a heatmap and feature maps. Without weights, it
    shows what random ones give.
    """
    from darkcli.common.memory import require_memory
    from darkcli.runtime.runner import get_weights
    from darkcli.tools.explain.backward import plan, trace
    from darkcli.tools.report.facts import cfg_facts, distributions, file_name, network_facts
    from darkcli.tools.report.page import render
    from darkcli.tools.report.picture import picture_facts

    network, names, limit = request.network, request.names, run.settings.max_memory
    feed = single_feed(request, "report", fit, layout) if request.inputs else None
    source = run.weights(request, just_looking=True)
    request.protect(output, inputs=[feed.name] if feed else [])
    require_memory(network.weights_bytes, limit, "reading the weights", network.document.file)
    program = plan(network, None, limit) if feed else None
    weights = get_weights(network, source)
    facts = {
        "version": __version__,
        **network_facts(network, names),
        **cfg_facts(network, _findings(request, source)),
        "weights": file_name(source) if isinstance(source, Path) else None,
        "seen": weights.header.seen,
        "iterations": network.net.iterations(weights.header.seen),
        "distributions": distributions(weights),
    }
    if feed and program:
        x, placed = feed.single()
        runner, tape = trace(program, weights, run.settings, x)
        facts["picture"] = picture_facts(runner, tape, feed, placed, names)
    page = render(facts)
    with binary_output(output) as file:
        file.write(page)
    if output != "-":
        note(f"wrote {output} ({bytes_text(len(page))})")
    if len(page) > _LARGE:
        warning(f"the page is over {bytes_text(_LARGE)}, because the cfg is so long")


def _findings(request: Request, weights: Path | int) -> list[Diagnostic]:
    """What `darkcli check` says of the same files."""
    from darkcli.tools.check import Setting
    from darkcli.tools.check.bundles import Bundle
    from darkcli.tools.check.model import ModelCheck

    data = request.given.get("data")
    names = names_file(request.network, request.given.get("names") or data)
    paths = [weights if isinstance(weights, Path) else None, names, data]
    bundle = Bundle(request.document.file, *([str(path)] if path else [] for path in paths))
    return ModelCheck(bundle, request.document, Setting(request.dialect)).diagnostics()
