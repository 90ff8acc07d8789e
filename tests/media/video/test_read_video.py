"""Whole videos: every frame, with its time, as a player shows it."""

import logging
import pickle
import struct
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from support.clips import Pipe, av, number_on, numbered, write_clip

from darkcli import DarkcliWarning, InputError, read_frames
from darkcli.media.video.decoding import Decoder

pytestmark = [pytest.mark.lowest, pytest.mark.usefixtures("here")]
KINDS = {
    "a.mp4": {"muxing": {"movflags": "faststart"}},
    "fragments.mp4": {"muxing": {"movflags": "frag_keyframe+empty_moov"}},
    "a.mkv": {},
    "a.webm": {"codec": "libvpx-vp9"},
    "vp8.webm": {"codec": "libvpx"},
    "a.avi": {},
    "xvid.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "a.ts": {},
    "a.m2ts": {},
    "a.flv": {},
    "a.wmv": {"codec": "wmv2"},
    "a.mpg": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "a.h264": {},
    "a.y4m": {"codec": "wrapped_avframe"},
}


def seen(*args, **options):
    return [(frame.number, number_on(frame.pixels)) for frame in read_frames(*args, **options)]


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_is_known_by_its_content_as_a_file_bytes_or_a_pipe(name):
    data = write_clip(name, 12, **KINDS[name]).rename("clip.jpg").read_bytes()
    for source in ("clip.jpg", data, Pipe(data)):
        frames = list(read_frames(source))
        assert [(f.number, number_on(f.pixels)) for f in frames] == [(i, i) for i in range(12)]
        assert [f.time for f in frames] == pytest.approx(np.arange(12) / 25)


@pytest.mark.parametrize("name", ["pipe:0", "http:x.mp4", "%03d.mp4", "é 猫.mp4"])
def test_a_files_name_is_never_a_protocol_or_a_pattern(name):
    write_clip("a.mp4", 2).rename(name)
    assert seen(name) == [(0, 0), (1, 1)]


def test_jpegs_in_a_row_are_a_video_by_their_name():
    assert seen(write_clip("a.mjpeg", 3, codec="mjpeg", pix_fmt="yuvj420p"))[-1] == (2, 2)


def test_a_frame_pickles():
    (frame,) = read_frames(write_clip("a.mp4"), 3)
    copy = pickle.loads(pickle.dumps(frame))
    assert (copy.file, copy.number, copy.time, copy.duration) == ("a.mp4", 3, 0.12, 0.04)
    assert np.array_equal(copy.pixels, frame.pixels)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_times_are_each_frames_own_and_start_at_zero(name):
    times = np.array([0, 33, 50, 400, 410, 1500, 1533])
    write_clip(name, len(times), times=(times + 5000).tolist())
    assert [frame.time for frame in read_frames(name)] == pytest.approx(times / 1000)


def test_a_video_without_timestamps_says_what_is_assumed(caplog):
    caplog.set_level(logging.INFO)
    seen(write_clip("a.h264"))
    assert "its times assume 25 frames a second" in caplog.text


def test_joined_recordings_go_on_in_time_and_may_change_size():
    large = write_clip("b.ts", [numbered(i, 96, 64) for i in range(5, 10)])
    frames = list(read_frames(write_clip("a.ts", 5).read_bytes() + large.read_bytes()))
    assert [number_on(frame.pixels) for frame in frames] == list(range(10))
    assert [frame.pixels.shape[:2] for frame in frames] == [(48, 64)] * 5 + [(64, 96)] * 5
    assert [frame.time for frame in frames] == pytest.approx(np.arange(10) / 25)


@pytest.mark.parametrize(
    "a, b, c, d",
    [(s, 0, 0, t) for s in (1, -1) for t in (1, -1)]
    + [(0, s, t, 0) for s in (1, -1) for t in (1, -1)],
)
def test_a_phones_matrix_turns_and_mirrors(a, b, c, d):
    data = write_clip("a.mp4", 2).read_bytes()
    stored = [frame.pixels for frame in read_frames(data)][1]
    at = data.index(b"tkhd") + 44
    matrix = struct.pack(">9i", a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30)
    shown = [frame.pixels for frame in read_frames(data[:at] + matrix + data[at + 36 :])][1]
    y, x = np.indices(stored.shape[:2])
    new_x, new_y = a * x + c * y, b * x + d * y  # as the MP4 standard defines the matrix
    assert np.array_equal(shown[new_y - new_y.min(), new_x - new_x.min()], stored)


def test_pixels_that_are_not_square_are_made_so():
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    (frame,) = read_frames(write_clip("a.mp4", prepare=widen), 5)
    assert (frame.pixels.shape, number_on(frame.pixels)) == ((48, 96, 3), 5)


def test_of_several_streams_the_largest_is_read():
    with av.open("a.nut", "w") as container:
        streams = [container.add_stream("ffv1", 25, width=w, height=48) for w in (32, 96, 64)]
        for stream in streams:
            frame = av.VideoFrame.from_ndarray(numbered(7, stream.width), "rgb24")
            container.mux([*stream.encode(frame), *stream.encode()])
    assert [frame.pixels.shape for frame in read_frames("a.nut")] == [(48, 96, 3)]


def test_an_odd_size_is_kept():
    write_clip("a.webm", [numbered(9, 65, 47)], codec="libvpx-vp9")
    assert [(f.pixels.shape, number_on(f.pixels)) for f in read_frames("a.webm")] == [
        ((47, 65, 3), 9)
    ]


@pytest.mark.parametrize("bits", [8, 10])
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    "tag, kr, kb", [(1, 0.2126, 0.0722), (2, 0.299, 0.114), (6, 0.299, 0.114), (9, 0.2627, 0.0593)]
)
def test_colours_follow_the_videos_matrix_and_range(tag, kr, kb, full, bits):
    r, g, b = np.array([200, 60, 30]) / 255
    luma = kr * r + (1 - kr - kb) * g + kb * b
    chroma = np.array([(b - luma) / (2 - 2 * kb), (r - luma) / (2 - 2 * kr)])
    values = (
        [255 * luma, *(128 + 255 * chroma)] if full else [16 + 219 * luma, *(128 + 224 * chroma)]
    )
    pix_fmt, dtype = ("yuv420p", "u1") if bits == 8 else ("yuv420p10le", "<u2")
    frame = av.VideoFrame(64, 48, pix_fmt)
    frame.colorspace, frame.color_range = tag, 1 + full
    for plane, value in zip(frame.planes, values):
        np.frombuffer(plane, dtype)[:] = round(value * 2 ** (bits - 8))

    def tag_it(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = tag, 1 + full

    write_clip("a.mkv", [frame], codec="ffv1", pix_fmt=pix_fmt, prepare=tag_it)
    (read,) = read_frames("a.mkv")
    assert np.abs(read.pixels - np.array([200, 60, 30])).max() <= 1


def test_hdr_is_warned_of():
    write_clip("a.mp4", 1, prepare=lambda stream: setattr(stream.codec_context, "color_trc", 16))
    with pytest.warns(DarkcliWarning, match=r"HDR \(PQ\)"):
        assert seen("a.mp4") == [(0, 0)]


@pytest.fixture
def decoded(monkeypatch):
    """The packets that reach the decoder."""
    packets, decode = [], Decoder._decode
    monkeypatch.setattr(Decoder, "_decode", lambda self, p: packets.append(p) or decode(self, p))
    return packets


@pytest.mark.parametrize(
    "name, codec, options",
    [
        ("a.mp4", "libx264", {"x264-params": "keyint=12:scenecut=0:b-adapt=0"}),
        ("open.mkv", "libx264", {"x264-params": "keyint=11:scenecut=0:b-adapt=0:open-gop=1"}),
        ("a.mov", "libx265", {"x265-params": "keyint=11:scenecut=0:b-adapt=0:log-level=none"}),
        ("a.webm", "libvpx-vp9", {"g": "12", "cpu-used": "8"}),
        ("a.mkv", "ffv1", {"g": "1"}),
    ],
)
def test_late_frames_are_reached_without_decoding_all_before(name, codec, options, decoded):
    write_clip(name, 250, codec=codec, options=options)
    every = list(read_frames(name))
    assert [number_on(frame.pixels) for frame in every] == list(range(250))
    for picked in [
        *(slice(n, n + 2) for n in range(200, 212)),
        slice(3, None, 240),
        slice(249, 300),
    ]:
        decoded.clear()
        frames = list(read_frames(name, picked))
        assert [(f.number, f.time) for f in frames] == [(f.number, f.time) for f in every[picked]]
        assert all(np.array_equal(a.pixels, b.pixels) for a, b in zip(frames, every[picked]))
        assert len(decoded) < 100
    with pytest.raises(InputError, match="it has 250 frames, so there is no frame 900"):
        seen(name, "900:")


def test_frames_that_an_edit_has_trimmed_are_not_counted():
    times = [40 * (i - 5) for i in range(150)]  # those before 0 are stored, and not shown
    write_clip("a.mp4", 150, times=times, options={"g": "12"})
    assert seen("a.mp4", "::130") == [(0, 5), (130, 135)]


def test_a_pipe_is_read_only_as_far_as_frames_are_taken():
    data = write_clip("a.mkv", 200, codec="ffv1").read_bytes()
    pipe = Pipe(data)
    assert seen(pipe, ":3") == [(0, 0), (1, 1), (2, 2)]
    assert pipe.file.tell() < len(data) / 3


def test_ctrl_c_while_ffmpeg_waits_for_a_pipe_is_not_lost():
    class Interrupted(Pipe):
        def readinto(self, buffer):
            if self.file.tell() > 300_000:
                raise KeyboardInterrupt
            return super().readinto(buffer)

    with pytest.raises(KeyboardInterrupt):
        seen(Interrupted(write_clip("a.mkv", 200, codec="ffv1").read_bytes()))


def test_a_frame_too_large_for_memory_is_refused_by_the_header(decoded):
    with pytest.raises(InputError, match=r"decoding 64x48 video needs .* max_memory="):
        seen(write_clip("a.mp4"), max_memory=20_000)
    assert decoded == []


def test_a_frame_over_the_limit_is_refused():
    Path("a.y4m").write_bytes(b"YUV4MPEG2 W15000 H15000 F25:1 C420\nFRAME\n")
    with pytest.raises(InputError, match="15000x15000, over the limit of 200 megapixels"):
        seen("a.y4m")
