"""Layers that Darknet itself cannot run for inference on a CPU. They have shapes only."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from darkcli.darknet.cfg.options import Int
from darkcli.darknet.dialects import AB, PJ
from darkcli.darknet.faults import Fault
from darkcli.darknet.layers.base import Layer, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Shape


class Unrunnable(Layer):
    reason: str

    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        raise self.cannot_run("", f"[{self.kind}]", self.reason)


@layer("iseg", forks=PJ)
class Iseg(Unrunnable):
    """Instance segmentation. darkcli cannot run it, since it needs labels even at inference."""

    reason = "it needs labels even at inference"

    classes = Int(20, "channels that are classes", minimum=0)
    ids = Int(32, "channels that are an embedding", minimum=0)

    def faults(self) -> Iterator[Fault]:
        if self.x.c != self.classes + self.ids:
            needed = f"{self.classes + self.ids} = {self.classes} classes + {self.ids} ids"
            message = f"[iseg] gets {self.x.c} channels and needs {needed}"
            yield self.fault("channels-differ", "classes", message, "change the filters above")


@layer("history", forks=AB)
class History(Unrunnable):
    """Stacks the last few inputs. darkcli cannot run it: Darknet fills it only in training."""

    reason = "it remembers nothing from one picture to the next"

    history_size = Int(4, "inputs kept", minimum=1)

    def out_shape(self) -> Shape:
        return self.x._replace(c=self.x.c * self.history_size)
