"""Exports and verifies every conformance network that `forward` runs, up to a size of weights.

    python scripts/export_conformance.py [../shared/conformance] [--format tflite] [-k PATTERN]

Trained detectors must also give Darknet's recorded boxes, from the file alone, in its runtime.
--keep saves their ONNX files for check_opencv5.py. Larger networks are not run: the format only
has to have a rule for each of their ops. Those that need an op which it lacks are listed.
"""

from __future__ import annotations

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
from click.testing import CliRunner

from darkcli import DarkcliError, load, read_network
from darkcli.cli import main as darkcli
from darkcli.darknet.decoding import lower_decoding
from darkcli.darknet.network import lower
from darkcli.media.feed import read_feed
from darkcli.predict.boxes import on_picture, to_centres
from darkcli.predict.nms import suppress
from darkcli.predict.records import NMS

RULES = {
    ".onnx": "darkcli.runtime.onnx.rules:RULES",
    ".tflite": "darkcli.runtime.tflite.graph:TfliteGraph.RULES",
    ".param": "darkcli.runtime.ncnn.graph:NcnnGraph.RULES",
}
ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))
from support import synthetic  # noqa: E402

Case = tuple[str, Callable[[Path], None]]  # it takes the file to write, in an empty folder


class MismatchError(Exception):
    pass


class LackingError(Exception):
    pass


def export(*args: object) -> None:
    result = CliRunner().invoke(darkcli, ["export", "--threads", "1", *map(str, args)])
    if result.exit_code and (lacking := re.search(r"layer .* this format lacks", result.stderr)):
        raise LackingError(lacking[0])
    if result.exit_code or "\nverified " not in result.stdout:
        raise MismatchError(f"status {result.exit_code}: {' '.join(result.output.split())}")


def check_recorded(cfg: Path, case: dict, model: Path) -> None:
    run = case["forward"]
    weights, x = model.with_name("w.weights"), model.with_name("x.npy")
    synthetic.write_weights(weights, run["arrays"])
    np.save(x, synthetic.make_input(run["input"]))
    size = ["--size", run["size"]] if run["size"] else []
    export(cfg, weights, x, "--dialect", case["dialect"], *size, "-o", model)


def check_unrecorded(cfg: Path, model: Path) -> None:
    export(cfg, "--random-weights", "-o", model)


def ops_of(cfg: Path, dialect: str) -> set[type]:
    network = read_network(cfg, dialect=dialect)
    program = lower(network)
    decoding = lower_decoding(network, program.trees).nodes if network.heads else ()
    return {type(node.op) for node in (*program.nodes, *decoding)}


def check_ops(ops: set[type], model: Path) -> None:
    if lacking := ops - resolve_name(RULES[model.suffix]).keys():
        raise LackingError(f"it needs {', '.join(sorted(op.__name__ for op in lacking))}")


def check_boxes(cfg: Path, picture: Path, case: dict, keep: Path | None, model: Path) -> None:
    model = keep / (cfg.stem + model.suffix) if keep else model
    export(cfg, cfg.with_suffix(".weights"), picture, "-o", model)
    network = read_network(cfg)
    fit = "letterbox" if case["letterbox"] else "stretch"
    x, placed = read_feed(picture, network, fit=fit).single()
    outputs = load(model, threads=1).predictor().run(x)
    corners, confs = outputs["boxes"][None], outputs["confs"][None]
    boxes = on_picture(to_centres(corners[0, :, 0]), placed)
    kept = suppress(boxes, confs[0], case["thresh"], NMS, network.heads[-1].overlap())
    rows = [[cls, confs[0, box, cls], *boxes[box]] for box, cls in zip(*kept)]
    if len(rows) != len(case["boxes"]):
        raise MismatchError(f"{len(rows)} boxes, Darknet {len(case['boxes'])}")
    for box in case["boxes"]:
        if not any(np.allclose(row, box, atol=1e-3) for row in rows):
            raise MismatchError(f"no match for {box}")
    if keep:
        np.savez(model.with_suffix(".npz"), input=x[None], boxes=corners, confs=confs)


def cases(root: Path, max_mb: float, keep: Path | None) -> Iterator[Case]:
    large = 0
    for cfg in sorted(root.glob("networks/**/*.cfg")):
        name, recording = cfg.relative_to(root).as_posix(), cfg.with_suffix(".json")
        case = json.loads(recording.read_text()) if recording.exists() else {}
        try:
            if (case.get("weights_bytes") or read_network(cfg).weights_bytes) > max_mb * 1e6:
                yield name, partial(check_ops, ops_of(cfg, case.get("dialect", "auto")))
                large += 1
            elif "forward" in case:
                yield name, partial(check_recorded, cfg, case)
            else:
                lower(read_network(cfg))
                yield name, partial(check_unrecorded, cfg)
        except DarkcliError as error:
            print(f"left out, as forward refuses it: {name}: {error.message}")
    print(f"judged by their ops alone, with weights over {max_mb:g} MB: {large} networks")
    for path in sorted(root.glob("trained/*/detections.json")):
        for case in json.loads(path.read_text()):
            name = f"trained/{path.parent.name}/{case['picture']}"
            if case["letterbox"]:
                name += "/letterbox"
            picture = root / "pictures" / case["picture"]
            yield name, partial(check_boxes, path.parent / case["cfg"], picture, case, keep)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("root", nargs="?", type=Path, default=ROOT.parent / "shared/conformance")
    parser.add_argument("--format", choices=["onnx", "tflite", "param"], default="onnx")
    parser.add_argument("-k", default="", help="only cases that match this regular expression")
    parser.add_argument("--max-mb", type=float, default=60, help="cap on a network's weights")
    parser.add_argument("--keep", type=Path, help="folder for the trained detectors' files")
    options = parser.parse_args()
    if not (options.root / "trained/yolo-fastest/detections.json").exists():
        parser.error(f"{options.root} is not the conformance folder")
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    passed = failed = refused = 0
    for name, check in cases(options.root, options.max_mb, options.keep):
        if re.search(options.k, name):
            try:
                with tempfile.TemporaryDirectory() as folder:
                    check(Path(folder) / f"m.{options.format}")
                passed += 1
            except LackingError as why:
                refused += 1
                print(f"refused {name}: {why}", flush=True)
            except MismatchError as why:
                failed += 1
                print(f"FAIL {name}: {why}", flush=True)
    print(f"{passed} passed, {refused} refused, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
