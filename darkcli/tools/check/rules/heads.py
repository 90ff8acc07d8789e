"""Detection heads: their filters, classes, masks and anchors."""

from __future__ import annotations

from collections import Counter

from darkcli.common.wording import listed, numbered, plural, short
from darkcli.darknet.dialects import AB, HK
from darkcli.darknet.findings import ERROR, NOTE, WARNING, Finding, Findings, rule
from darkcli.darknet.layers.convolutional import Convolutional
from darkcli.darknet.layers.head import AnchorHead
from darkcli.darknet.layers.yolo import MaskedHead, Yolo
from darkcli.tools.check.sizes import (
    class_count_findings,
    has_size,
    head_size_findings,
    implied_classes,
    multiples_around,
    strides,
    was_edited,
)
from darkcli.tools.check.subject import Cfg


@rule("H001", ERROR)
def head_size(cfg: Cfg) -> Findings:
    """The layer before a head, such as `[yolo]`, has the wrong number of `filters`.

    `[yolo]` needs (classes + 5) x the number of entries in `mask`, so 3 classes and `mask=0,1,2`
    need `filters=24`. `[Gaussian_yolo]` needs (classes + 9) x that number, and `[region]` needs
    (classes + coords + 1) x `num`.

    Either `filters` or `classes` may be the wrong one. To tell which, `check` goes by the size of
    the weights, if you gave them; or else by the names or .data file; or else by the other heads.
    `--fix` changes nothing if that leaves a doubt, or if weights lie beside the cfg and you did not
    give them.
    """
    yield from head_size_findings(cfg)


@rule("H002", ERROR)
def heads_disagree(cfg: Cfg) -> Findings:
    """The heads have different class counts, or a `[Gaussian_yolo]` follows another kind of head.

    Usually `classes` was changed in one `[yolo]` section and not in the others. Darknet allocates
    every detection to suit one head, and overruns that memory for the others.
    """
    right = {head.classes for head in cfg.heads if head.well_fed}
    heads = [  # without those that are told to change `classes` because of their size
        head
        for head in cfg.heads
        if (implied := implied_classes(head)) not in right
        or implied == head.classes
        or was_edited(head, implied or 0)
    ]
    for head in heads:
        first = next((x for x in heads if x.classes == cfg.setting.names), heads[0])
        if head.classes != first.classes:
            message = (
                f"the [{head.kind}] layers have different class counts, {first.classes} "
                f"(line {first.line_of('classes')}) and {head.classes}; they must be equal"
            )
            needs = f"{head.count_key}={head.needed(first.classes)}"
            hint = f"for classes={first.classes}, the layer before this head needs {needs}"
            yield Finding(head.line_of("classes"), message, hint)
        if head.kind == "Gaussian_yolo" != heads[0].kind:
            message = f"[{head.kind}] after a [{heads[0].kind}] crashes Darknet as it decodes boxes"
            yield Finding(head.line, message, "use one kind of head")


@rule("H003", ERROR)
def mask_beyond_anchors(cfg: Cfg) -> Findings:
    """`mask` names an anchor that does not exist, as `mask=6,7,8` does with `num=6`.

    Anchors count from 0 to `num` - 1. Darknet does not check, and reads past the end of its array.
    """
    for head in cfg.every(MaskedHead):
        for fault in head.decoding_faults():
            listed_pairs = len(head.anchors) // 2
            enough = min(head.mask) >= 0 and max(head.mask) < listed_pairs
            hint = f"{listed_pairs} anchors are listed, so set num={listed_pairs}"
            yield Finding(fault.line, fault.message, hint if enough else fault.hint)


@rule("H004", WARNING)
def anchor_count(cfg: Cfg) -> Findings:
    """`anchors` does not have a width and a height for each of the `num` anchors.

    Missing values silently become 0.5. Surplus ones are ignored by AlexeyAB's `[yolo]` and
    `[region]`, and by hank-ai's `[region]`. Other heads and forks write them past the end of an
    array, which is an error.
    """
    for head in cfg.every(AnchorHead):
        have, need, line = len(head.anchors), 2 * head.num, head.line_of("anchors")
        pairs = (
            f"set num={have // 2}, or " if have > 2 * max(head.anchor_ids) and not have % 2 else ""
        )
        hint = f"{pairs}list {plural(head.num, 'pair')} of width and height"
        if have < need:
            message = f"num={head.num} needs {need} anchor values and there are {have}"
            if lost := [i for i in head.anchor_ids if have <= 2 * i + 1 < need]:
                used = ", which mask uses," if head.entry("mask") else ""
                size = "0.5 high" if have % 2 and len(lost) == 1 else "0.5x0.5"
                verb = "becomes" if len(lost) == 1 else "become"
                message += f"; {numbered('anchor', lost)}{used} silently {verb} {size}"
            yield Finding(line, message, hint)
        elif have > need and not any(head.decoding_faults()):
            extra = short(",".join(f"{value:g}" for value in head.anchors[need:]))
            count = f"{have} anchor values" if have % 2 else f"{have // 2} anchors"
            which = "last" if have - need <= 2 else "excess"
            message = f"{count} are listed but num={head.num}; the {which} ({extra}) "
            drops = {AB: ("yolo", "region"), HK: ("region",)}.get(cfg.fork, ())
            if head.kind not in drops:
                yield Finding(line, f"{message}overflows an array in {cfg.title}", hint, ERROR)
            elif any(head.anchors[need:]):  # or else it is a stray comma, reported as that
                yield Finding(line, f"{message}is ignored", hint)


@rule("H005", WARNING)
def mask_coverage(cfg: Cfg) -> Findings:
    """An anchor is in no head's `mask`, or is listed twice in one.

    For example, `mask=3,4,5` and `mask=1,2,3` leave out anchor 0, so objects that match it best are
    not learnt. If your weights were trained with these masks, as the official tiny models were,
    keep them.
    """
    heads = cfg.every(MaskedHead)
    if not heads or len(heads) < sum(isinstance(x, MaskedHead) for x in cfg.layers):
        return
    for head in heads:
        if twice := [i for i, count in Counter(head.mask).items() if count > 1]:
            message = f"mask has {numbered('anchor', twice)} more than once"
            yield Finding(head.line_of("mask"), message, "list each anchor once")
    if len({(h.num, h.anchors) for h in heads}) > 1 or any(any(h.decoding_faults()) for h in heads):
        return
    users = Counter(i for head in heads for i in set(head.mask))
    unused = [i for i in range(heads[0].num) if i not in users]
    if not unused:
        return
    shared = sorted(i for i, count in users.items() if count > 1)
    head = min(heads, key=lambda h: min(abs(i - unused[0]) for i in h.mask))
    message = f"{numbered('anchor', unused)} {'is' if len(unused) == 1 else 'are'} used by no head"
    hint = "fix the masks"
    if shared:
        message += f", and {numbered('anchor', shared)} by {'both' if len(heads) == 2 else 'two'}"
    meant = sorted({*head.mask, *unused} - {*shared})
    if len(meant) == len(head.mask):
        hint = f"probably mask={short(','.join(map(str, meant)))}"
    hint += ", but keep it for weights trained this way, such as the official tiny models"
    yield Finding(head.line_of("mask"), message, hint)


@rule("H006", WARNING)
def activation_before_head(cfg: Cfg) -> Findings:
    """The convolution before a head has the wrong activation.

    It should be linear, because the head applies the sigmoid. With `new_coords=1` the head applies
    none, and the convolution should be logistic.
    """
    for head in cfg.every(AnchorHead):
        conv = head.feeder
        if not isinstance(conv, Convolutional):
            continue
        wanted = "logistic" if isinstance(head, Yolo) and head.new_coords else "linear"
        ignored = any(entry.key == "new_coords" for entry in head.unread())
        if conv.activation == wanted or (ignored and conv.activation == "logistic"):
            continue
        message = (
            f"the convolution before [{head.kind}] should have activation={wanted}, "
            f"not {conv.activation}"
        )
        hint = f"use activation={wanted}, unless the weights were trained this way"
        if wanted == "logistic":
            message = f"with new_coords=1 the head applies no sigmoid, so {message}"
            hint = "use activation=logistic, or delete new_coords=1"
        elif conv.activation == "logistic":
            message = "the sigmoid is applied twice, so every objectness is 0.5 to 0.73"
            hint = "use activation=linear"
            if isinstance(head, Yolo):
                hint += ", or add new_coords=1"
        yield Finding(conv.line_of("activation"), message, hint)


@rule("H007", WARNING)
def anchor_units(cfg: Cfg) -> Findings:
    """The anchors seem to be in the wrong unit, or one is not positive.

    `[region]` measures them in cells of its grid; `[yolo]` in pixels of the network's input.
    """
    for head in cfg.sound(AnchorHead):
        values, (rows, cols) = head.anchors[: 2 * head.num], head.grid
        line, stride = head.line_of("anchors"), cfg.draft.input_shape.w / cols
        beyond = [w > cols or h > rows for w, h in zip(values[::2], values[1::2])]
        if not beyond or len(values) < 2 * head.num:
            continue
        far = 2 * sum(beyond) > len(beyond) and max(values) > 3 * max(rows, cols)
        if not all(value > 0 for value in values):
            message = "an anchor's width or height is not positive, so its boxes have no size"
            yield Finding(line, message, "look for a doubled comma or a stray character")
        elif head.anchors_in_cells and (far or all(beyond)) and stride > 1:
            message = f"[region] anchors are in grid cells, and these exceed the {cols}x{rows} grid"
            yield Finding(line, message, f"they look like pixels: divide by the stride {stride:g}")
        elif not head.anchors_in_cells and max(values) > 2 * max(cfg.draft.input_shape.area):
            message = f"an anchor of {max(values):g} pixels is over twice the size of the input"
            yield Finding(line, message, "measure anchors at the network's size, not the pictures'")
        elif not head.anchors_in_cells and max(values) <= 1:
            message = f"[{head.kind}] anchors are in pixels, and none of these is above 1"
            yield Finding(line, message, "they look like fractions: multiply by width and height")
        elif not head.anchors_in_cells and max(values) < stride / 2 and max(values) % 1:
            message = f"[{head.kind}] anchors are in pixels, and these are all under half a cell"
            yield Finding(line, message, f"they look like grid cells: multiply by {stride:g}")


@rule("H008", WARNING)
def anchors_differ(cfg: Cfg) -> Findings:
    """The heads have different `anchors`, although each picks from the same list by `mask`.

    Usually new anchors were pasted into one head only. Training gives each object to the best
    anchor of the whole list, so all heads must have the same list.
    """
    heads = [h for h in cfg.every(MaskedHead) if len(h.mask) < h.num == len(h.anchors) // 2]
    for head in heads[1:]:
        if head.anchors[: 2 * head.num] != heads[0].anchors[: 2 * heads[0].num]:
            message = f"these anchors differ from those on line {heads[0].line_of('anchors')}"
            yield Finding(head.line_of("anchors"), message, "give every head the same list")


@rule("H009", WARNING)
def size_off_grid(cfg: Cfg) -> Findings:
    """A detector's input size is not a multiple of its stride, although the layers still fit.

    The stride is the number of input pixels for each cell of the coarsest grid, usually 32. If it
    does not divide the size, the grid does not cover the picture evenly, so boxes are shifted.
    """
    if not any(cfg.sound(AnchorHead)) or not has_size(cfg) or cfg.draft.shape_faults:
        return
    for key, stride in strides(cfg).items():
        size = cfg.net.value(key)
        if size % stride:
            message = f"{key}={size} is not a multiple of the network's stride {stride}"
            near = multiples_around(size, stride)
            message, hint = f"{message}, so boxes are shifted", f"use {listed(near, 'or')}"
            yield Finding(cfg.net.line_of(key), message, hint, settings=(f"net.{key}={near[0]}",))


@rule("H010", NOTE)
def masks_reversed(cfg: Cfg) -> Findings:
    """The head with the finest grid has the largest anchors, and the coarsest the smallest.

    It runs, but large objects are best found on the coarse grid, which sees more of the picture.
    """
    heads = sorted(cfg.sound(MaskedHead), key=lambda head: head.grid)
    if len(heads) > 1 and heads[0].grid != heads[-1].grid:
        coarse, fine = ([w * h for w, h in x.anchor_sizes()] for x in (heads[0], heads[-1]))
        if max(coarse) < min(fine) and min(coarse) > 0.25:
            message = "this head has the finest grid but the largest anchors"
            yield Finding(heads[-1].line_of("mask"), message, "the masks may be swapped")


@rule("H011", ERROR)
def outvoted_classes(cfg: Cfg) -> Findings:
    """The .data file and the names agree on the number of classes, and the cfg has another.

    Usually a published cfg was copied, and still has `classes=80` and `filters=255`.
    """
    yield from class_count_findings(cfg)
