"""Which number is to blame when sizes do not fit.

Before a head it is `filters` or `classes`. Elsewhere it may be the size of the input, which is
found out by building the network at other sizes.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

from darkcli.common.wording import plural
from darkcli.darknet.cfg.edit import Edit, apply_edits, set_option
from darkcli.darknet.findings import Finding, Findings
from darkcli.darknet.layers.head import AnchorHead, Head
from darkcli.darknet.misreadings.view import disagreement
from darkcli.darknet.network import draft_network
from darkcli.darknet.weights_file import payload_of
from darkcli.tools.check.subject import Cfg

_STALENESS = {80: 2, 20: 1}  # COCO's and VOC's class counts
_WEIGHTS, _OTHER_HEAD = "the weights", "another head"
CLASHES = ("sizes-differ", "size-indivisible")
_LARGEST = 2**16


def implied_classes(head: Head) -> int | None:
    """The class count for which the layer before the head would be right."""
    count, rest = divmod(head.given - head.needed(0), head.needed(1) - head.needed(0))
    return count if count > 0 and not rest else None


def _is_leftover(classes: int | None, other: int | None) -> bool:
    """Whether `classes` is likelier than `other` to be left from the cfg that was copied."""
    if classes is None or other is None:
        return False
    return _STALENESS.get(classes, 0) > _STALENESS.get(other, 0)


def was_edited(head: Head, count: int) -> bool:
    """Whether `classes` looks newer than `count`, so that the rest has yet to follow it."""
    return bool(head.entry("classes")) and head.classes > 0 and _is_leftover(count, head.classes)


def _ambiguous_mask(cfg: Cfg, head: Head) -> bool:
    """The forks count `mask=0,1,2,` differently, so `filters` must not be fitted to it."""
    return bool(head.entry("mask") and disagreement(cfg, head, "mask", head.line_of("mask"))[1])


def head_size_findings(cfg: Cfg) -> Findings:
    reported = set(cfg.draft.run_faults)
    faults = {head: fault for head in cfg.heads for fault in head.faults() if fault in reported}
    if not faults:
        return
    count, witness = _witnessed_count(cfg, list(faults))
    unanimous = len({head.classes for head in cfg.heads}) == 1
    for head, fault in faults.items():
        implied, key = implied_classes(head), head.count_key
        message, hint = fault.message + _origin(head), fault.hint
        safe = (
            not cfg.setting.unseen_weights and not head.unread() and not _ambiguous_mask(cfg, head)
        )
        if (boxes := _other_anchor_count(head)) and (count, witness) != (head.classes, _WEIGHTS):
            setting = "mask" if "mask" in head.declared else "num"
            hint = f"{setting} (line {head.line_of(setting)}) should probably give {boxes} anchors"
            safe = False
        elif count is None:
            unsure = not head.entry("classes") or _is_leftover(head.classes, implied)
            safe = safe and unanimous and not witness and not unsure
        elif count == implied and witness == _OTHER_HEAD and was_edited(head, count):
            safe = False
        elif count == implied:
            stated = f"classes={head.classes}"
            if not head.entry("classes"):
                stated += " (the default)"
            message = (
                f"this [{head.kind}] has {stated}, but {key}={head.given} before it "
                f"and {witness} imply classes={count}"
            )
            hint = f"set classes={count}, or retrain with {key}={head.needed(head.classes)}"
            edit = set_option(cfg.document, head.section, "classes", str(count))
            yield Finding(head.line_of("classes"), message, hint, fix=(edit,) if safe else ())
            continue
        elif count != head.classes:
            hint = f"to suit {witness}, set classes={count} and {key}={head.needed(count)}"
            safe = False
        if cfg.setting.unseen_weights:
            hint += f"; give {cfg.setting.unseen_weights} too, to see which"
        fix = tuple(_filter_edits(cfg, [head])) if safe else ()
        yield Finding(fault.line, message, hint, fix=fix)


def class_count_findings(cfg: Cfg) -> Findings:
    """Where the cfg has to change to get the number of classes that the other files agree on."""
    count, network = cfg.setting.names, cfg.network
    if not (count and cfg.setting.agreeing) or cfg.classes in (None, count):
        return
    others = f"but {cfg.setting.agreeing} agree on {count}"
    retrain = ""
    if network and payload_of(network) in cfg.setting.payloads:
        retrain = "; the weights fit the cfg as it is, so retrain, or use the names that are theirs"
    if network and not cfg.heads:
        last = network.layers[network.slots[-1].layer if network.slots else -1]
        message = f"the network has {plural(cfg.classes or 0, 'output')}, {others} classes"
        hint = f"give this layer {plural(count, 'output')}{retrain}"
        yield Finding(last.line_of("filters", "output"), message, hint)
    elif not any(head.classes == count and head.well_fed for head in cfg.heads):  # or else H002
        for head in cfg.heads:
            if head.classes != count and implied_classes(head) != count:  # or else H001
                size = f"{head.count_key}={head.needed(count)}"
                hint = f"set classes={count}, and {size} in the layer before{retrain}"
                yield Finding(head.line_of("classes"), f"classes={head.classes}, {others}", hint)


def _witnessed_count(cfg: Cfg, faulty: list[Head]) -> tuple[int | None, str]:
    """The class count that other evidence supports, and whose it is.

    No count but a witness means that the weights fit neither reading.
    """
    network, payloads = cfg.network, set(cfg.setting.payloads)
    if network:
        before_heads = 4 * network.floats_through(faulty[0].index - 2)
        payloads = {payload for payload in payloads if payload > before_heads}
    if payloads:
        counts: set[int | None] = set()
        if network and payloads == {payload_of(network)}:
            counts = {implied_classes(head) for head in cfg.heads}
        elif network:
            edited = apply_edits(cfg.document, _filter_edits(cfg, faulty))
            draft = draft_network(edited, cfg.draft.dialect)
            if not draft.shape_faults and payloads == {payload_of(draft.network())}:
                counts = {head.classes for head in cfg.heads}
        return counts.pop() if len(counts) == 1 else None, _WEIGHTS
    if cfg.setting.names:
        return cfg.setting.names, "the class names"
    agreed = {head.classes for head in cfg.heads if head.well_fed}
    return (agreed.pop(), _OTHER_HEAD) if len(agreed) == 1 else (None, "")


def _filter_edits(cfg: Cfg, heads: list[Head]) -> list[Edit]:
    return [
        set_option(cfg.document, h.feeder.section, h.count_key, str(h.needed(h.classes)))
        for h in heads
        if h.feeder and h.feeder.entry(h.count_key) and not any(h.decoding_faults())
    ]


def _other_anchor_count(head: Head) -> int | None:
    """The number of anchors for which the size is right, if `mask` or `num` may be at fault."""
    if not isinstance(head, AnchorHead) or _is_leftover(implied_classes(head), head.classes):
        return None
    boxes, rest = divmod(head.given, head.classes + head.box_entries)
    plausible = boxes != head.num and boxes <= max(head.num, len(head.anchors) // 2)
    return boxes if plausible and not rest else None


def _origin(head: Head) -> str:
    """Where the wrong number probably came from."""
    if boxes := _other_anchor_count(head):
        return f" ({head.given} is the value for {plural(boxes, 'anchor')})"
    if isinstance(head, AnchorHead) and head.given == (head.classes + head.box_entries) * head.num:
        return f"; multiply by the {head.boxes_per_cell} entries of mask, not by num={head.num}"
    implied = implied_classes(head)
    return f" ({head.given} is the {implied}-class value)" if implied else ""


class Blame(NamedTuple):
    lines: frozenset[int | None]  # of the clashes that another size removes
    sides: list[tuple[str, int, str]]  # width or height, its stride, and sizes that work


def strides(cfg: Cfg) -> dict[str, int]:
    """The most input cells, along each side, between neighbouring cells of any layer."""
    steps = {-1: (1.0, 1.0)}
    for layer in cfg.layers:
        down, across = steps[layer.sources[0]] if layer.sources else (1.0, 1.0)
        if layer.index not in cfg.draft.broken:
            reach = layer.reach()
            down, across = (down * reach.step[0], across * reach.step[1]) if reach else (1.0, 1.0)
        steps[layer.index] = min(down, _LARGEST), min(across, _LARGEST)
    rows, cols = zip(*steps.values())
    return {"width": round(max(cols)), "height": round(max(rows))}


def multiples_around(size: int, stride: int) -> list[int]:
    below = size // stride * stride
    return [size] if below == size else [n for n in (below, below + stride) if n]


def fault_lines(cfg: Cfg, size: tuple[int, int], *kinds: str) -> frozenset[int | None]:
    draft = draft_network(cfg.document, cfg.draft.dialect, size)
    return frozenset(f.line for f in (*draft.shape_faults, *draft.run_faults) if f.kind in kinds)


def has_size(cfg: Cfg) -> bool:
    return min(cfg.net.width, cfg.net.height, cfg.net.channels) > 0


def size_to_blame(cfg: Cfg) -> Blame | None:
    """The clashes that go away if the input size is a multiple of the network's stride."""
    stride = strides(cfg)
    odd = [key for key in stride if cfg.net.value(key) % stride[key]]
    if not (odd and has_size(cfg)):
        return None
    widths, heights = (multiples_around(cfg.net.value(key), stride[key]) for key in stride)
    now = frozenset(finding.line for finding in cfg.faults(*CLASHES))
    sizes = dict.fromkeys([(widths[0], heights[0]), (widths[-1], heights[-1])])
    left = {size: fault_lines(cfg, size, *CLASHES, "too-small") for size in sizes}
    fewest = min(left.values(), key=len)
    if not now - fewest:
        return None
    good = dict(zip(stride, zip(*(size for size in sizes if left[size] == fewest))))
    sides = [(key, stride[key], " or ".join(map(str, sorted({*good[key]})))) for key in odd]
    return Blame(now - fewest, sides)


def larger_size(cfg: Cfg) -> tuple[int, int] | None:
    """The least size, no smaller than the cfg's, at which every window fits."""

    def at_least(side: int) -> tuple[int, int]:
        return max(side, cfg.net.width), max(side, cfg.net.height)

    def fits(side: int) -> bool:
        return not fault_lines(cfg, at_least(side), "too-small")

    if not has_size(cfg) or not fits(_LARGEST):
        return None
    return at_least(bisect_left(range(_LARGEST), True, key=fits))
