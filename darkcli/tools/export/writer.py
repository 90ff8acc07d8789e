"""All that the one way of exporting asks of a format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar, NamedTuple

from darkcli.common.outputs import Outputs
from darkcli.runtime.runner import Runner
from darkcli.runtime.stored import Interface, OpenSession
from darkcli.runtime.translation import INPUT, STATE_IN, Shapes, outputs_of, state_key
from darkcli.tools.export.calibration import Calibration
from darkcli.tools.export.layouts import Decoding
from darkcli.tools.export.steps import Steps


class Form(NamedTuple):
    """How the file looks from outside."""

    batch: int | None  # None is dynamic
    decoding: Decoding | None  # without one, the outputs are layers
    metadata: Mapping[str, str] | None = None
    input_name: str = INPUT

    def outputs(self, runner: Runner) -> Shapes:
        if self.decoding:
            return self.decoding.shapes | outputs_of(runner.program, ())
        return outputs_of(runner.program, runner.outputs)

    def interface(self, runner: Runner) -> Interface:
        """A dynamic batch counts as one sample."""
        inputs: Shapes = {self.input_name: runner.program.input.shape}
        inputs |= {state_key(own, STATE_IN): own.old.shape for own in runner.program.states}
        given, found = (
            {name: (self.batch or 1, *shape) for name, shape in shapes.items()}
            for shapes in (inputs, self.outputs(runner))
        )
        return Interface.of(given, found, self.decoding.box_units if self.decoding else None)


class Writer(ABC):
    """Each `build_` method gives a whole model, as the bytes that `session` opens."""

    session: ClassVar[OpenSession]
    opset: ClassVar[int | None] = None

    def __init__(self, runner: Runner, form: Form) -> None:
        self.runner, self.form = runner, form

    @abstractmethod
    def build_float(self) -> bytes: ...

    @abstractmethod
    def build_layers(self, layers: Sequence[int], batch: int | None, fed_from: int | None) -> bytes:
        """A copy whose outputs are these layers. `fed_from` is as for `add_program`."""

    @abstractmethod
    def build_fp16(self, steps: Steps, float_layers: Collection[int]) -> bytes: ...

    def build_int8(
        self, steps: Steps, float_layers: Collection[int], calibration: Calibration
    ) -> bytes:
        """For a format that has int8 among its `precisions`."""
        raise NotImplementedError

    def input_shape(self) -> list[int | None]:
        """As the file declares it."""
        return [self.form.batch, *self.runner.program.input.shape]

    def output_shape(self, name: str, shape: Sequence[int]) -> list[int | None]:
        return [self.form.batch, *shape]

    @classmethod
    def claim(cls, path: str, files: Outputs) -> None:
        """Refuse now what could not be written."""
        files.claim(path)

    def files(self, path: str, model: bytes) -> dict[str, bytes]:
        """What to write, by path."""
        return {path: model}
