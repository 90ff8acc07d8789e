"""Layers that do no work at inference: they pass their input on, or Darknet cannot run them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from darkcli.darknet.cfg.options import FLT_MAX, Choice, Float, Int, words
from darkcli.darknet.dialects import AB, EVERY_FORK, HK, NOT_PJ, PJ
from darkcli.darknet.findings import Fault
from darkcli.darknet.layers.base import Layer, layer
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.ops import Value
from darkcli.darknet.shape import Shape

_COSTS = {**words(EVERY_FORK, "sse", "masked", "smooth"), **words(PJ | HK, "seg", "wgan")}
_COSTS |= {"L1": PJ, "l1": HK}


class Identity(Layer):
    def lower(self, g: Builder, xs: Sequence[Value]) -> Value:
        return g.reshape(xs[0], self.shape)


class Loss(Identity):
    takes_flat = only_trains = sets_area = True

    def out_shape(self) -> Shape:
        return Shape(self.x.size)


@layer("dropout")
class Dropout(Identity):
    """Drops values in training only. At inference it passes its input on."""

    takes_flat = True

    probability = Float(0.2, pjreddie_default=0.5)
    dropblock = Int(forks=NOT_PJ)
    dropblock_size_rel = Float(0.0, forks=NOT_PJ)
    dropblock_size_abs = Int(forks=NOT_PJ)


@layer("empty", "silence", forks=AB)
class Empty(Identity):
    """Passes its input on."""


@layer("cost")
class Cost(Loss):
    """A loss for training. darkcli passes its input on, flattened; Darknet outputs zeros."""

    type_ = Choice(_COSTS, "sse", unknown="sse", key="type")
    scale = Float(1.0)
    ratio = Float(0.0)
    noobj = Float(1.0, forks=PJ)
    thresh = Float(0.0, forks=PJ)


@layer("contrastive", forks=NOT_PJ)
class Contrastive(Loss):
    """A loss for training. darkcli passes its input on, flattened; Darknet outputs zeros."""

    yolo_layer = Int()
    classes = Int(1000)
    temperature = Float(1.0)
    cls_normalizer = Float(1.0)
    max_delta = Float(FLT_MAX)
    contrastive_neg_max = Int(3)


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
