"""Small networks against the numbers that real Darknet gave for them."""

import json
from math import prod

import numpy as np
import pytest
from support import RECORDED, synthetic

import darkcli
from darkcli.darknet.layers import layer_types

CASES = {f"{cfg.parent.name}/{cfg.stem}": cfg for cfg in RECORDED}
RECORDINGS = {name: json.loads(cfg.with_suffix(".json").read_text()) for name, cfg in CASES.items()}
RUNNABLE = [name for name, case in RECORDINGS.items() if "forward" in case]
pytestmark = [pytest.mark.lowest, pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")]


@pytest.mark.parametrize("name", CASES)
def test_shapes_and_counts(name):
    case = RECORDINGS[name]
    network = darkcli.read_network(CASES[name], dialect=case["dialect"])
    assert network.weights_bytes == case["weights_bytes"]
    for layer, (shape, flops, params) in zip(network.layers, case["layers"], strict=True):
        assert list(layer.shape) == shape or [prod(layer.shape)] == shape
        assert not flops or layer.flops() == pytest.approx(flops, rel=1e-5, abs=1)
        assert not params or layer.param_count == params


@pytest.mark.parametrize("reuse", [False, True])
@pytest.mark.parametrize("name", RUNNABLE)
def test_outputs(name, reuse, tmp_path):
    case, weights = RECORDINGS[name], tmp_path / "w.weights"
    run = case["forward"]
    synthetic.write_weights(weights, run["arrays"])
    model = darkcli.load(CASES[name], weights, dialect=case["dialect"], reuse=reuse)
    x = synthetic.make_input(run["input"])
    everything = range(len(run["probes"]))

    steps = [model.forward(step, everything) for step in (x[None] if x.ndim == 3 else x)]

    for index, expected in enumerate(run["probes"]):
        if expected:
            found = synthetic.probe(np.stack([step[index] for step in steps]))
            assert synthetic.error(found, expected) < 1e-3, f"layer {index}"


def test_every_layer_type_has_a_case():
    from darknet.test_layers import PASSED_ON, REFUSED

    cfgs = [(CASES[name], RECORDINGS[name]["dialect"]) for name in RUNNABLE]
    seen = {n.kind for cfg, d in cfgs for n in darkcli.read_network(cfg, dialect=d).layers}
    assert {cls.kind for cls in layer_types()} == seen | PASSED_ON.keys() | REFUSED.keys()
