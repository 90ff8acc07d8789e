"""What a cfg says, section by section, with every option typed."""

from __future__ import annotations

from typing import Any

from darkcli.darknet.cfg.options import Options
from darkcli.darknet.network import Draft, UnknownLayer


def section_records(draft: Draft) -> list[dict[str, Any]]:
    records = [_record(None, "net", draft.net)]
    for layer in draft.layers:
        if isinstance(layer, UnknownLayer):
            records.append(
                _record(layer.index, layer.section.name, Options(layer.section, draft.dialect))
            )
        else:
            records.append(_record(layer.index, layer.kind, layer))
    return records


def _record(index: int | None, kind: str, options: Options) -> dict[str, Any]:
    return {
        "index": index,
        "type": kind,
        "line": options.line,
        "options": {
            key: {"value": value, "line": entry.line if (entry := options.entry(key)) else None}
            for key, value in options.values().items()
        },
        "unread": [entry._asdict() for entry in options.unread()],
    }
