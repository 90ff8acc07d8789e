"""What an exported file says about itself. It is a stored format, so keys are only ever added."""

from __future__ import annotations

import json

from darkcli.common.paths import file_name
from darkcli.common.text import printable
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network import Network, lower

BOXES, CONFS, OBJECTNESS = "boxes", "confs", "objectness"  # a detector's outputs
DETECT, CLASSIFY, FEATURES = "detect", "classify", "features"  # the values of `task`


def describe(
    network: Network, names: Names, fit: str, seed: int | None, *, whole: bool = True
) -> dict[str, str]:
    """What a program needs to know to use the model. Files are named without their folders.

    Unless it is `whole`, the file holds only the network's first layers.
    """
    colour = {1: "grey", 3: "RGB", 4: "RGBA"}.get(network.input_shape.c)
    preprocessing = {"layout": "NCHW", "color": colour, "range": [0, 1], "fit": fit}
    return {
        "cfg": printable(file_name(network.document.file)),
        "dialect": network.dialect.name,
        "names": json.dumps(names),
        "preprocessing": json.dumps(preprocessing | ({"fill": 0.5} if fit == "letterbox" else {})),
        **({} if seed is None else {"random_weights_seed": str(seed)}),
        **(_predictions(network) if whole else {"task": FEATURES}),
    }


def _predictions(network: Network) -> dict[str, str]:
    """How the outputs of the whole network become predictions, and what a run costs."""
    said = {"task": FEATURES, "flops": str(network.flops)}
    if network.heads:
        nms = {"distance_exponent": network.heads[-1].overlap()}
        said |= {"task": DETECT, "nms": json.dumps(nms)}
    elif network.classes:
        said["task"] = CLASSIFY
        if tree := lower(network, len(network.layers) - 1).trees.get(network.outputs[0]):
            leaves_only = network.dialect.classifies_leaves_only
            said["tree"] = json.dumps({"parents": tree.parents, "leaves_only": leaves_only})
    return said
