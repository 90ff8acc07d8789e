"""Reaching a late frame without decoding all before it.

Seeking finds a time, but not the number of the frame there. So packets are counted instead, which
is hundreds of times as fast as decoding them, and works on a pipe too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    import av

Packet: TypeAlias = "av.Packet[av.VideoStream]"
REORDERED = 16  # the most frames by which the orders of decoding and of showing differ
_MOST_HELD = 32 * 2**20  # bytes
_PACKET_COST = 1024  # bytes that a packet takes beside its data


class Jump(NamedTuple):
    """Decoding starts afresh with the next packet, which is a key frame."""

    number: int  # of that frame
    pts: int


def skipping(
    packets: Iterable[Packet], picked: range, may_skip: Callable[[], bool]
) -> Iterator[Packet | Jump]:
    """The packets, without the runs from one key frame to another that no picked frame needs.

    `may_skip` says whether each packet is known to be one frame.
    """
    held: list[Packet] = []  # from a key frame on, until it is known whether they are needed
    size = count = start = 0  # `start` is the count before the first that is held
    skipped = False

    def release() -> Iterator[Packet | Jump]:
        nonlocal size, skipped
        if skipped:
            key = held[0].pts or 0
            shown_before = sum(not p.is_discard and (p.pts or 0) < key for p in held)
            yield Jump(start + shown_before, key)
        yield from held
        held.clear()
        size, skipped = 0, False

    for packet in packets:
        if not _is_far(count, picked) or packet.pts is None or not may_skip() or size > _MOST_HELD:
            yield from release()
            yield packet
        elif packet.is_keyframe and _is_far(count + REORDERED, picked):
            skipped |= bool(held)
            held[:], size, start = [packet], packet.size, count
        elif held:
            held.append(packet)
            size += packet.size + _PACKET_COST
        else:
            yield packet
        count += not packet.is_discard
    yield from release()


def _is_far(index: int, picked: range) -> bool:
    """Whether the packet at this place cannot be a picked frame."""
    earliest = max(index - REORDERED, picked.start)
    next_picked = earliest + (picked.start - earliest) % picked.step
    return next_picked > index + REORDERED
