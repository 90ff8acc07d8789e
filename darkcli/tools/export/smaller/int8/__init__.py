"""A model in 8-bit integers: `calibration` measures, `choosing` decides, and `qdq` writes."""

from __future__ import annotations

from collections.abc import Collection

from darkcli.common.wording import option
from darkcli.darknet.ops import DISCONTINUOUS, Activate
from darkcli.errors import DarkcliError
from darkcli.tools.agreement.samples import Samples
from darkcli.tools.export.editing import serialised
from darkcli.tools.export.model import Form
from darkcli.tools.export.records import LayerPrecision
from darkcli.tools.export.smaller.int8.calibration import calibrate
from darkcli.tools.export.smaller.int8.choosing import Costs, choose_float_layers
from darkcli.tools.export.smaller.int8.qdq import build_int8
from darkcli.tools.export.smaller.steps import Steps

MOST_SIZE = 0.5  # of the float file, up to which layers are left in float
_GROWTH = 0.05  # of a file that is over that anyway, since it has many layers with few weights


def require_int8(steps: Steps, keep_float: Collection[int] | None) -> None:
    """Refuse a network that cannot be quantised, before any picture is read."""
    network, half = steps.network, f"{option('precision', 'fp16')} halves its size"

    def refusal(index: int, why: str, hint: str) -> DarkcliError:
        return network.document.error(network.layers[index].line, f"layer {index} {why}", hint)

    for state in steps.program.states:
        why = "is recurrent, and single pictures do not show what range its state needs in int8"
        raise refusal(state.layer, why, half)
    for node in steps.nodes:
        if isinstance(node.op, Activate) and node.op.activation.name in DISCONTINUOUS:
            why = "jumps between values (xnor or stair), and int8's rounding would flip them"
            raise refusal(node.layer, why, f"leave out {option('precision')}")
    if not steps.weighted:
        message = "it has no convolution or connected layer, so there is nothing to quantise"
        raise network.document.error(None, message, half)
    if all(node.layer in (keep_float or ()) for node, _ in steps.weighted):
        message = f"{option('keep_float')} leaves no layer to quantise"
        raise DarkcliError(message, hint=f"name fewer layers, or leave out {option('precision')}")


def to_int8(
    steps: Steps, samples: Samples, keep_float: Collection[int] | None, form: Form, float_bytes: int
) -> tuple[bytes, list[LayerPrecision]]:
    """The file, and its layers with the most sensitive first."""
    calibration = calibrate(steps, samples)
    costs, kept = Costs(steps, calibration), set(keep_float or ())

    def build() -> bytes:
        return serialised(build_int8(steps, calibration, kept, form), form.input_name)

    model = build()
    if keep_float is None:
        spare = int(MOST_SIZE * float_bytes) - len(model)
        kept = choose_float_layers(costs, spare if spare > 0 else int(_GROWTH * len(model)))
        model = build() if kept else model
    sensitivities = costs.sensitivities()
    layers = [
        LayerPrecision.of(steps.network, i, i in kept, sensitivity=sensitivities.get(i))
        for i in sorted(kept | sensitivities.keys())
    ]
    return model, sorted(layers, key=lambda layer: -(layer.sensitivity or 0))
