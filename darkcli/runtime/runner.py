"""The predictor of a cfg with weights, which can also give the output of any layer."""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

from darkcli.common.machine import fits, require_memory
from darkcli.common.wording import command, option
from darkcli.darknet import ops
from darkcli.darknet.memory import planned_bytes
from darkcli.darknet.network import Network
from darkcli.darknet.selection import upstream
from darkcli.engines import ENGINES, Settings
from darkcli.errors import DarkcliError
from darkcli.runtime.numpy.forward import Engine, NumpyEngine
from darkcli.runtime.numpy.tuning import prepared_bytes, tune
from darkcli.runtime.predictor import Outputs, Predictor, RawHeads, State, is_finite, not_finite
from darkcli.runtime.weights.constants import Constants
from darkcli.tensor import Array

# Activations that turn infinity of either sign into a finite value.
_BOUNDED = {"logistic", "loggy", "tanh", "clip", "relu6", "sign"}


def open_runner(
    network: Network,
    program: ops.Program,
    constants_of: Callable[[ops.Program], Constants],
    settings: Settings,
) -> Runner:
    """The constants are asked for only once it is clear that there is memory for the run."""
    engine = ENGINES[settings.engine]
    if engine.runner is None:
        hint = f"give it {engine.file_kind}, or leave out {option('engine')}"
        raise DarkcliError(f"the {engine.name} engine does not run a cfg with weights", hint=hint)
    needed = planned_bytes(network, program)
    if engine.name == "numpy":
        if not fits(needed + prepared_bytes(program, tune(program, settings)), settings.max_memory):
            settings = settings._replace(reuse=False)  # which is only slower
        needed += prepared_bytes(program, tune(program, settings))
    require_memory(needed, settings.max_memory, "running it", network.file)
    runner: Runner = resolve_name(engine.runner)(network, program, constants_of(program), settings)
    runner.prepare()
    return runner


class Runner(Predictor):
    """It runs in NumPy; other engines subclass it. Pickling keeps all but the prepared engine.

    `program` may stop short of the network's end.
    """

    network: Network

    def __init__(
        self, network: Network, program: ops.Program, constants: Constants, settings: Settings
    ) -> None:
        super().__init__(network, settings)
        self.program, self.constants = program, constants
        whole = len(program.layers) == len(network.layers)
        self.outputs = network.outputs if whole else (len(program.layers) - 1,)
        self.raw_heads = RawHeads(network, program.trees)
        self.tree = program.trees.get(self.outputs[0])
        self.weights_bytes = sum(array.nbytes for array in constants.values())

    @cached_property
    def engine(self) -> Engine:
        return NumpyEngine(self.program, self.constants, self.settings)

    def prepare(self) -> None:
        self.engine  # noqa: B018

    @property
    def recurrent(self) -> bool:
        return bool(self.program.states)

    @property
    def running_bytes(self) -> int:
        prepared = prepared_bytes(self.program, tune(self.program, self.settings))
        return planned_bytes(self.network, self.program) + prepared

    def run_layers(
        self, x: Array, wanted: Collection[int], state: State | None = None
    ) -> Iterator[tuple[int, Array]]:
        """One sample's outputs as they are computed, with no check of their values.

        Recurrent layers remember it in `state`, or else in the runner's own.
        """
        return self.engine.run(x, wanted, self.state if state is None else state)

    def compute(self, x: Array, state: State) -> Outputs:
        return dict(self.run_layers(x, self.checked_layers, state))

    def check(self, x: Array, outputs: Outputs) -> Outputs:
        def again() -> Generator[tuple[int, Array], None, None]:
            """Every layer, and then those of the first run, which may have rounded otherwise."""
            yield from self.run_layers(x, range(len(self.program.layers)), dict(self.state))
            yield from outputs.items()

        with closing(again()) as layers:
            self.require_finite(outputs.values(), layers)
        return {index: outputs[index] for index in self.outputs}

    def require_finite(self, checked: Iterable[Array], layers: Iterable[tuple[int, Array]]) -> None:
        """`checked` are the outputs of the `checked_layers`. Only if one fails are all the `layers`
        looked at, to name where it starts: in a layer's weights, or in a layer's arithmetic.
        """
        broken = self._broken_weights
        if broken is None and all(map(is_finite, checked)):
            return
        leading = upstream(self.network, self.outputs)
        first = next((i for i, output in layers if i in leading and not is_finite(output)), None)
        if broken is not None and (first is None or broken <= first):
            hint = f"training may have diverged; {command('check')} judges a checkpoint"
            raise not_finite(f"the weights of {self.network.title(broken)}", hint)
        assert first is not None
        hint = f"{command('forward')} shows the range of each layer's values"
        raise not_finite(self.network.title(first), hint)

    @cached_property
    def checked_layers(self) -> list[int]:
        """The outputs, and the layers whose infinities a final sigmoid or softmax would hide.

        Further up, a convolution would mix infinities of both signs, which gives NaN.
        """
        weighted, bounded = set(), set()
        for node in self.program.nodes:
            if isinstance(node.op, ops.Conv | ops.Deconv | ops.Dense | ops.Local):
                weighted.add(node.layer)
            if isinstance(node.op, ops.Conv | ops.Activate) and node.op.activation.name in _BOUNDED:
                bounded.add(node.layer)
        found = set(self.outputs)
        for layer in reversed(self.network.layers):
            if layer.index in found and (layer.index in bounded or layer.index not in weighted):
                found.update(layer.sources)
        return sorted(index for index in found if index >= 0)

    @cached_property
    def _broken_weights(self) -> int | None:
        """The first layer that leads to an output and has NaN or infinity in its folded weights.

        The outputs need not show it: onnxruntime's max pooling, for one, passes over NaN.
        """
        leading = upstream(self.network, self.outputs)
        for node in self.program.nodes:
            arrays = (self.constants[const] for const in ops.constants_of(node.op))
            if node.layer in leading and not all(map(is_finite, arrays)):
                return node.layer
        return None

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "engine"}
