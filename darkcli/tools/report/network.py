"""What the page says from the cfg alone: the layers, the anchors and the learning rate."""

from __future__ import annotations

from darkcli.common.wording import bytes_text
from darkcli.darknet.cfg.options import atoi
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.layers.head import AnchorHead
from darkcli.darknet.network import Network
from darkcli.project.locate import ModelFiles
from darkcli.tools.report.page import Facts, class_text, file_text, first_within
from darkcli.tools.report.schedule import schedule_facts
from darkcli.tools.summary import summary_of

_MOST_NAMES, _NAMES_BYTES = 2000, 100_000


def network_facts(files: ModelFiles, names: Names) -> Facts:
    network, net = files.network, files.network.net
    summary = summary_of(network, files.about()).to_dict()
    for record, layer in zip(summary["layers"], network.layers):
        record["activation"] = getattr(layer, "activation", None)
    for record, head in zip(summary["heads"], network.heads):
        if isinstance(head, AnchorHead):
            down, across = record["stride"] if head.anchors_in_cells else (1, 1)
            record["anchors"] = [(w * across, h * down) for w, h in record["anchors"]]
    sizes = ("weights_bytes", "activation_bytes", "peak_activation_bytes")
    named = min(len(names), _MOST_NAMES) if any(names) else 0
    return {
        **summary,
        **{key: bytes_text(summary[key]) for key in sizes},
        "cfg": file_text(network.document.file),
        "dialect": network.dialect.name,
        "written_size": _written_size(network) if files.size else None,
        "classes": network.classes,
        "names": first_within((class_text(names, i) for i in range(named)), _NAMES_BYTES),
        "schedule": schedule_facts(net),
        "training_bytes": bytes_text(summary["training"]["bytes"]),
    }


def _written_size(network: Network) -> list[int] | None:
    """The width and height in the cfg's text, if the network was built at another size."""
    entries = map(network.net.entry, ("width", "height"))
    size = [atoi(entry.text or "") if entry else 0 for entry in entries]
    return None if size == [network.input_shape.w, network.input_shape.h] else size
