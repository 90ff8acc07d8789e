"""Which values are rounded to bytes, given the layers that stay in float."""

from __future__ import annotations

from collections.abc import Collection

from darkcli.darknet import ops
from darkcli.tools.export.smaller.steps import Steps, Weighted

_RELU = ops.Activate(ops.Activation("relu"))


def rounded_values(steps: Steps, float_layers: Collection[int]) -> set[int]:
    """What an int8 layer reads, and all that lies between that and the int8 layers before it.

    So a runtime can stay in integers from one such layer to the next. What leads only to an
    output or to a float layer is not rounded, such as the sums that a head decodes.
    """
    nodes = [node for node in steps.nodes if node.layer not in float_layers]
    read: set[int] = set()
    before: set[int] = set()  # what leads to those, by steps without weights
    for node in reversed(nodes):
        if isinstance(node.op, Weighted):
            read.add(node.inputs[0].id)
        elif node.output.id in read or node.output.id in before:
            before.update(value.id for value in node.inputs)
    after = set(read)
    for node in nodes:
        if isinstance(node.op, Weighted) or any(value.id in after for value in node.inputs):
            after.add(node.output.id)
    return read | {value for value in before & after if not _only_relu_reads(steps, value)}


def _only_relu_reads(steps: Steps, value: int) -> bool:
    """Runtimes fold relu into the rounding of its result, which clips at zero anyway."""
    return all(node.op == _RELU for node in steps.readers[value])


def copies(steps: Steps, rounded: Collection[int]) -> dict[int, int]:
    """Rounded values that only pick or repeat cells of another, and so have its range."""
    copying = ops.MaxPool | ops.Upsample | ops.Slice
    pairs = ((n.output.id, n.inputs[0].id) for n in steps.nodes if isinstance(n.op, copying))
    return {copy: original for copy, original in pairs if copy in rounded and original in rounded}


def runs_in_integers(steps: Steps, node: ops.Node, rounded: Collection[int]) -> bool:
    """For an int8 node. If its sums are not rounded, a runtime multiplies it out in float."""
    readers = steps.readers.get(node.output.id, [])
    relus = [reader.output.id for reader in readers if reader.op == _RELU]
    return any(value in rounded for value in (node.output.id, *relus))
