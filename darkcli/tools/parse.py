"""What a cfg says, section by section, with every option typed."""

from __future__ import annotations

from dataclasses import dataclass, field

from darkcli.common.files import File, PathLike
from darkcli.common.records import NOT_IN_JSON, ONLY_IF_SET, Record
from darkcli.common.wording import command
from darkcli.darknet.about import AboutModel
from darkcli.darknet.cfg.net import NET_NAMES
from darkcli.darknet.cfg.options import Options
from darkcli.darknet.layers import Layer
from darkcli.darknet.network import Draft, Network, UnknownLayer
from darkcli.darknet.selection import Layers, select_layers
from darkcli.errors import DarkcliError
from darkcli.project.locate import ModelFiles

Value = int | float | str | tuple[float, ...] | None
_RARE = ("dontload", "dontloadscales", "numload")  # so their defaults are not worth listing


@dataclass(kw_only=True)
class OptionValue(Record):
    value: Value
    line: int | None  # None for a default
    leads_to: tuple[int, ...] | None = field(metadata=ONLY_IF_SET)  # the layers that it names
    matters: bool = field(metadata=NOT_IN_JSON)  # to inference


@dataclass
class UnreadEntry(Record):
    key: str
    text: str | None
    line: int


@dataclass(kw_only=True)
class ParsedSection(Record):
    index: int | None  # None for [net]
    type: str
    line: int
    options: dict[str, OptionValue]
    unread: list[UnreadEntry]
    padding: int | None = field(metadata=ONLY_IF_SET)  # what `pad` and `padding` come to


@dataclass(kw_only=True)
class ParsedCfg(AboutModel):
    sections: list[ParsedSection]
    layer_types: list[str] = field(metadata=NOT_IN_JSON, repr=False)  # of all layers
    errors: list[DarkcliError] = field(metadata=NOT_IN_JSON)  # why no network can be built


def parse(
    cfg: File | None = None,
    weights: PathLike | None = None,
    *,
    dialect: str = "auto",
    layers: Layers | None = None,
) -> ParsedCfg:
    """Read a cfg as Darknet does. `weights` serve only to find it. `layers` may name `net` too.

    Of a broken cfg it gives every section that could be read, and the `errors`.
    """
    files = ModelFiles(cfg, weights, dialect=dialect)
    if files.given_cfg and files.given_weights:
        message = "parse uses weights only to find their cfg"
        hint = f"{command('check')} tells if they fit"
        raise DarkcliError(message, hint=hint, file=files.given_weights)
    draft = files.draft
    sections = [_section(draft, options) for options in (draft.net, *draft.layers)]
    kinds = [section.type for section in sections[1:]]
    if not draft.shape_faults:
        chosen = _chosen(files.network, layers)
        sections = [section for section in sections if section.index in chosen]
    errors = [draft.document.error(f.line, f.message, f.hint) for f in draft.shape_faults]
    return ParsedCfg(**files.about(), sections=sections, layer_types=kinds, errors=errors)


def _chosen(network: Network, layers: Layers | None) -> set[int | None]:
    """The indices of the sections to show."""
    if not isinstance(layers, str):
        numbers = select_layers(network, layers)
        return {None, *numbers} if layers is None else {*numbers}
    items = layers.split(",")
    others = [item for item in items if item.strip(" []").lower() not in NET_NAMES]
    numbers = select_layers(network, ",".join(others)) if others else []
    return {*numbers} if others == items else {None, *numbers}


def _section(draft: Draft, options: Options) -> ParsedSection:
    layer = options if isinstance(options, Layer) else None
    kind = layer.kind if layer else "net"
    if isinstance(layer, UnknownLayer):
        kind, options = layer.section.name, Options(layer.section, draft.dialect)
    values = {
        key: OptionValue(
            value=value,
            line=entry.line if (entry := options.entry(key)) else None,
            leads_to=layer.leads_to(key) if layer else None,
            matters=bool(options.declared[key].about) and key not in _RARE,
        )
        for key, value in options.values().items()
    }
    return ParsedSection(
        index=layer.index if layer else None,
        type=kind,
        line=options.line,
        options=values,
        unread=[UnreadEntry(*entry) for entry in options.unread()],
        padding=layer.applied_padding() if layer and layer.index not in draft.broken else None,
    )
