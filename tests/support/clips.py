"""Small videos for tests. Each frame spells its own number, so that none can pass for another."""

import io
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

av = pytest.importorskip("av", reason="needs the video extra")
BITS = 8


def numbered(number, width=64, height=48):
    """White and black bars above, and noise below, which gives each frame some bytes to lose."""
    pixels = np.random.default_rng(number).integers(96, 160, (height, width, 3), np.uint8)
    bits = number >> (np.arange(width) * BITS // width) & 1
    pixels[: height // 2] = 255 * bits[:, None]
    return pixels


def number_on(pixels):
    height, width = pixels.shape[:2]
    bars = pixels[height // 4, (2 * np.arange(BITS) + 1) * width // (2 * BITS), 1] > 128
    return int(bars @ 2 ** np.arange(BITS))


def write_clip(
    path, frames=10, *, codec="libx264", times=None, options=None, muxing=None, pix_fmt="yuv420p",
    prepare=None,
):  # fmt: skip
    """`frames` are a count, RGB arrays or PyAV's frames. `times` are in ms; by default, 25 fps."""
    frames = list(map(numbered, range(frames))) if isinstance(frames, int) else frames
    frames = [
        av.VideoFrame.from_ndarray(f, "rgb24") if isinstance(f, np.ndarray) else f for f in frames
    ]
    options = {"threads": "1", **(options or {})}
    if codec == "libx264":  # which with AVX-512 would write other bytes on every run
        options["x264-params"] = "cpu-independent=1:" + options.get("x264-params", "")
    tick = Fraction(1, 1000 if times else 25)
    with av.open(f"file:{path}", "w", container_options=muxing or {}) as container:
        stream = container.add_stream(codec, 25, options)
        stream.width, stream.height, stream.pix_fmt = frames[0].width, frames[0].height, pix_fmt
        stream.codec_context.time_base = tick
        if prepare:
            prepare(stream)
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base = times[number] if times else number, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Path(path)


def played(path):
    """The time and the RGB pixels of each frame, by PyAV alone."""
    with av.open(str(path)) as container:
        return [(f.time, f.to_ndarray(format="rgb24")) for f in container.decode(video=0)]


class Pipe(io.RawIOBase):
    """It cannot seek, and gives little at a time."""

    def __init__(self, data, piece=700):
        self.file, self.piece = io.BytesIO(data), piece

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.file.readinto(memoryview(buffer)[: self.piece])
