"""`eval`'s table of checkpoints and sizes."""

from __future__ import annotations

import os
from collections.abc import Sequence

from darkcli.cli.render.numbers import percent
from darkcli.cli.render.output import Styled, say
from darkcli.cli.render.table import Bar, bars, echo_table, folding, right
from darkcli.darknet.shape import Shape
from darkcli.tools.evaluate.bootstrap import Lead
from darkcli.tools.evaluate.records import Evaluation, FailedCheckpoint


def score_text(score: float | None) -> str:
    return "-" if score is None else percent(score)


def size_text(shape: Shape | None) -> str:
    return f"{shape.w}x{shape.h}" if shape else ""


def model_title(scores: Evaluation) -> str:
    return scores.results or f"{scores.weights or scores.cfg} at {size_text(scores.input_shape)}"


def echo_ranking(evaluations: Sequence[Evaluation], failed: Sequence[FailedCheckpoint]) -> None:
    paths = [own.weights or "" for own in evaluations] + [own.weights or "" for own in failed]
    in_one_folder = len(set(map(os.path.dirname, paths))) == 1

    def name(path: str | None) -> str:
        return (os.path.basename(path) if path and in_one_folder else path) or "-"

    best = evaluations[0]
    headings = ["top-1", f"top-{best.top}"] if best.metric == "top" else ["mAP", "best F1"]
    headings = list(dict.fromkeys(headings))  # k may be 1
    rows: list[list[object]] = []
    for own in evaluations:
        second = own.best.f1 if own.best else own.topk
        iterations = "-" if own.iterations is None else f"{own.iterations:,}"
        cells = ["=" if own.same_as else own.rank, name(own.weights), size_text(own.input_shape)]
        scores = [f"{own.score:.2%}", score_text(second)][: len(headings)]
        cells += [iterations, f"{own.bflops:.3f}", *scores]
        style = "bold" if own is best else "dim" if own.same_as else ""
        rows.append([*(Styled(cell, style) for cell in cells), Bar(own.score)])
    for lost in failed:
        cells = ["-", name(lost.weights), size_text(lost.input_shape), "-", "-"]
        cells += ["failed", "-"][: len(headings)]
        rows.append([*(Styled(cell, "red") for cell in cells), Bar(0)])
    numbers = map(right, ["size", "iterations", "BFLOPs", *headings])
    echo_table([right("#"), folding("weights"), *numbers, bars()], rows)
    if best.lead:
        _echo_lead(best.lead)


def _echo_lead(lead: Lead) -> None:
    if round(100 * lead.lead, 2) == 0:
        say("#1 and #2 are tied")
        return
    interval = f"95% interval {100 * lead.low:.2f} to {100 * lead.high:.2f}"
    if lead.significant:
        verdict = Styled("more than chance", "green")
    else:
        verdict = Styled("which may be chance", "yellow")
    say(f"#1 leads #2 by {100 * lead.lead:.2f} points ({interval}), ", verdict)
