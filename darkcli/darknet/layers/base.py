"""What every layer says about itself, and the registry of layer types."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import ClassVar, NamedTuple, TypeVar

from darkcli.common.wording import option
from darkcli.darknet.cfg.options import Choice, Float, Int, Options, words
from darkcli.darknet.dialects import EVERY_FORK, NOT_PJ, PJ, Fork
from darkcli.darknet.findings import Fault, FaultError
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Pair, Shape

INPUT = -1  # stands for the network's input among a layer's sources
REFERENCES = ("layers", "from", "share_index", "embedding_layer", "yolo_layer")  # keys

ACTIVATIONS = {
    **words(EVERY_FORK, "linear", "logistic", "loggy", "tanh", "relu", "leaky", "relie", "ramp"),
    **words(EVERY_FORK, "elu", "selu", "plse", "hardtan", "lhtan", "stair"),
    **words(NOT_PJ, "relu6", "revleaky", "gelu", "swish", "mish", "hard_mish"),
    **words(NOT_PJ, "normalize_channels", "normalize_channels_softmax"),
    **words(NOT_PJ, "normalize_channels_softmax_maxval"),
}


def activation_option(default: str, about: str = "applied to the result") -> Choice:
    return Choice(ACTIVATIONS, default, about, unknown="relu")


class Param(NamedTuple):
    """One array of a layer. A layer lists them in the order of the weights file."""

    name: str  # "weights", or "uf.weights" inside a recurrent layer
    shape: tuple[int, ...]
    fan_in: int = 0  # inputs to each sum, for weights that multiply
    flipped: bool = False  # stored with the first axis last
    dense: bool = False  # a matrix that very old files store flipped

    @property
    def role(self) -> str:
        """biases, scales, mean, variance or weights."""
        return self.name.rpartition(".")[2]

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def learned(self) -> bool:
        return self.role not in ("mean", "variance")


class Reach(NamedTuple):
    """How many input cells one output cell sees, and how far apart neighbours look."""

    span: Pair = (1, 1)
    step: tuple[float, float] = (1, 1)


class Layer(Options):
    """A description of one layer: its options, shape, parameters, cost, and how it lowers to ops.

    The network builder calls `link`, sets `inputs`, then sets `shape` from `out_shape`. After
    that a layer does not change. Methods that cannot answer raise `FaultError`.
    """

    kind: ClassVar[str]  # the section's usual name
    names: ClassVar[tuple[str, ...]]
    forks: ClassVar[Fork]
    sets_channels: ClassVar[bool] = False  # the output's channels do not depend on the input
    sets_area: ClassVar[bool] = False  # nor do its height and width
    takes_flat: ClassVar[bool] = False  # it has no use for the input's height and width
    only_trains: ClassVar[bool] = False  # so it is never the network's output

    index: int
    sources: tuple[int, ...]
    inputs: tuple[Shape, ...]
    shape: Shape

    dontload = Int(0, "the weights file has nothing for this layer")
    dontloadscales = Int(0, "the weights file has no batch-norm arrays for this layer")
    numload = Int(0, "load only this many filters; darkcli refuses it", forks=PJ)
    onlyforward = Int()
    stopbackward = Int()
    learning_rate = Float(1.0)
    clip = Float(0.0, forks=NOT_PJ)
    dont_update = Int(forks=NOT_PJ)
    burnin_update = Int(forks=NOT_PJ)
    train_only_bn = Int(forks=NOT_PJ)
    truth = Int(forks=PJ)
    dontsave = Int(forks=PJ)
    smooth = Float(0.0, forks=PJ)

    def link(self, layers: Sequence[Layer]) -> tuple[int, ...]:
        """The layers that this one reads. Those before it in `layers` have their shapes."""
        return (self.index - 1,)

    def out_shape(self) -> Shape:
        return self.x

    def faults(self) -> Iterator[Fault]:
        """Reasons why the layer cannot run, although its shape is known."""
        return iter(())

    def params(self) -> list[Param]:
        return []

    def flops(self) -> int:
        return 0

    def reach(self) -> Reach | None:
        """None if every output depends on the whole input."""
        return None if self.sets_area else Reach()

    def applied_padding(self) -> int | None:
        """Cells on each side, in a layer that takes them from either `pad` or `padding`."""
        return None

    def detail(self) -> str:
        """Kernel and stride, or whatever else tells two layers of this type apart at a glance."""
        return ""

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        raise NotImplementedError

    @property
    def x(self) -> Shape:
        """The shape of the first input."""
        return self.inputs[0]

    @property
    def param_count(self) -> int:
        """Learned values: rolling means and variances do not count."""
        return sum(param.size for param in self.params() if param.learned)

    def is_loaded(self, param: Param) -> bool:
        """Whether Darknet takes this array from the weights file."""
        return not self.dontload

    def resolve(self, key: str, values: Sequence[int]) -> tuple[int, ...]:
        """References as layer numbers. Negative ones count back from this layer."""
        if not values:
            message = f"[{self.kind}] has no {key}=, so it does not know which layer to read"
            raise self.refuse("missing-key", key, message, f"add a line such as {key}=-3")
        targets = tuple(value + self.index if value < 0 else value for value in values)
        for value, target in zip(values, targets):
            if not 0 <= target < self.index:
                named = f"layer {target}" + (f" ({key}={value})" if value < 0 else "")
                usable = f"can use layers 0 to {self.index - 1}" if self.index else "comes first"
                message = (
                    f"{named} does not exist before this one; "
                    f"this [{self.kind}] is layer {self.index} and {usable}"
                )
                hint = "layers count from 0 after [net]; negative numbers count back from here"
                raise self.refuse("bad-reference", key, message, hint)
        return targets

    def leads_to(self, key: str) -> tuple[int, ...] | None:
        """The layers that a key names, counted from 0. None if it is unset, or of another kind."""
        if key not in REFERENCES or not self.entry(key):
            return None
        value = self.value(key)
        given = value if isinstance(value, tuple) else (value,)
        return tuple(number + self.index if number < 0 else number for number in given)

    def refuse(self, kind: str, key: str, message: str, hint: str = "") -> FaultError:
        return FaultError(self.fault(kind, key, message, hint))

    def cannot_run(self, key: str, what: str, reason: str) -> FaultError:
        message = f"layer {self.index}, {what}, cannot be run, nor can Darknet on a CPU: {reason}"
        hint = f"{option('until', self.index - 1)} runs the layers before it" if self.index else ""
        return self.refuse("unrunnable", key, message, hint)

    def __repr__(self) -> str:
        return f"<layer {self.index} [{self.kind}] {self.shape}>"


L = TypeVar("L", bound=type[Layer])
REGISTRY: dict[str, type[Layer]] = {}  # by every name, in lower case


def layer(*names: str, forks: Fork = EVERY_FORK) -> Callable[[L], L]:
    """Register a layer type under its section names, the usual one first."""

    def register(cls: L) -> L:
        cls.kind, cls.names, cls.forks = names[0], names, forks
        for name in names:
            if REGISTRY.setdefault(name.lower(), cls) is not cls:
                raise ValueError(f"two layer types are called [{name}]")
        return cls

    return register
