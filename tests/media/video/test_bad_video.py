"""Videos that are cut, damaged or something else, and whole ones that only look so."""

import socket
import struct
import threading
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.clips import Pipe, av, number_on, numbered, write_clip

from darkcli import InputError, read_frames

pytestmark = pytest.mark.usefixtures("here")
KINDS = {
    "a.mp4": {"muxing": {"movflags": "faststart"}},
    "fragments.mp4": {"muxing": {"movflags": "frag_keyframe+empty_moov"}, "options": {"g": "9"}},
    "a.mkv": {},
    "live.mkv": {"muxing": {"live": "1"}},
    "a.webm": {"codec": "libvpx-vp9"},
    "a.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "a.ts": {},
    "a.flv": {},
}
STARTS = [
    b"", b"\0\0\0\x10ftypisom", b"\x1a\x45\xdf\xa3", b"RIFF\x40\0\0\0AVI ", b"FLV\x01", b"OggS",
    b"YUV4MPEG2 W2 H2 F25:1\nFRAME\n", b"\0\0\1\xba", b"\0\0\0\1\x67", b"GIF89a", b"II*\0",
    b"#EXTM3U\n#EXTINF:1,\n", b"ffconcat version 1.0\nfile ",
]  # fmt: skip


def until_error(source, frames=None):
    good = []
    with pytest.raises(InputError) as caught:
        good.extend(read_frames(source, frames))
    return good, caught.value


@pytest.mark.parametrize("name", [name for name in KINDS if name != "live.mkv"])  # it has no length
@pytest.mark.parametrize("wrap", [bytes, Pipe])
def test_a_cut_file_gives_its_good_frames_and_then_an_error(name, wrap):
    data = write_clip(name, 40, **KINDS[name]).read_bytes()
    whole = list(read_frames(wrap(data)))
    for part in np.linspace(0.5, 0.9, 9):
        size = int(part * len(data)) | 1
        if data.rfind(b"moof", 0, size + 8) > data.rfind(b"mdat", 0, size):
            size = data.index(b"mdat", size - 4) + 9  # between fragments, nothing tells of a cut
        good, error = until_error(wrap(data[:size]))
        assert f"cut short after {good[-1].number + 1} frames" in error.message
        assert 40 * part - 14 < len(good) < 40
        for frame in good:
            expected = whole[frame.number]
            assert frame.time == expected.time
            assert np.array_equal(frame.pixels, expected.pixels)


def packet_places(name):
    with av.open(name) as container:
        return [packet.pos for packet in container.demux(video=0) if packet.size]


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.flv"])
def test_a_cut_between_two_frames_is_noticed_by_the_stated_length(name):
    data = write_clip(name, 40, **KINDS[name]).read_bytes()
    start = packet_places(name)[30] - (8 if name == "a.avi" else 0)
    assert "cut short" in until_error(data[:start])[1].message


@pytest.mark.parametrize("wrap", [bytes, Pipe])
@pytest.mark.parametrize("first, last", [(30, 50), (41, 44), (52, 70), (13, 60)])
def test_a_gap_in_a_transport_stream_is_an_error_and_later_frames_keep_their_numbers(
    wrap, first, last
):
    data = write_clip("a.ts", 100, options={"g": "10", "sc_threshold": "0"}).read_bytes()
    places = packet_places("a.ts")
    good, error = until_error(wrap(data[: places[first] + 188] + data[places[last] :]))
    assert f"damaged: {100 - len(good)} frames left out" in error.message
    assert [f.time for f in good] == pytest.approx([f.number / 25 for f in good])
    assert [(f.number, number_on(f.pixels)) for f in good[-20:]] == [(n, n) for n in range(80, 100)]


@pytest.mark.parametrize("name", ["a.ts", "a.mkv"])
def test_a_gap_without_a_sign_of_damage_gets_a_note(name, caplog):
    write_clip(name, 40, times=[40 * n + 1000 * (n >= 20) for n in range(40)])
    with caplog.at_level("INFO", "darkcli"):
        assert len(list(read_frames(name))) == 40
    assert "a gap of 1.040 s before frame 20" in caplog.text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("wrap", [bytes, Pipe])
@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize(
    "steps",
    [[1000] * 5 + [40] * 25, [40] * 25 + [1000] * 5, [40, 80, 400, 40, 120, 2000] * 5],
    ids=["faster", "slower", "uneven"],
)
def test_a_varying_frame_rate_is_no_fault(name, wrap, steps):
    data = write_clip(name, 30, times=np.cumsum([0, *steps]).tolist(), **KINDS[name]).read_bytes()
    assert [frame.number for frame in read_frames(wrap(data))] == list(range(30))


@pytest.mark.parametrize("start, end", [(0, 20), (15, 40), (15, 25)])
def test_a_file_that_an_edit_has_trimmed_is_not_cut(start, end):
    data = bytearray(write_clip("a.mp4", 60, options={"g": "10", "bf": "0"}).read_bytes())
    at = data.index(b"elst") + 12  # a length in milliseconds, and a start in the track's ticks
    data[at : at + 8] = struct.pack(">II", 40 * (end - start), 512 * start)
    assert [number_on(f.pixels) for f in read_frames(bytes(data))] == list(range(start, end))


@pytest.mark.parametrize("wrap", [bytes, Pipe])
@pytest.mark.parametrize("name", [name for name in KINDS if name != "a.webm"])
def test_sound_that_outlasts_the_video_is_no_cut(name, wrap):
    codec = "pcm_s16le" if name.endswith((".mkv", ".avi")) else "aac"
    with av.open(name, "w", container_options=KINDS[name].get("muxing", {})) as container:
        video = container.add_stream("libx264", 25, width=64, height=48)
        sound = container.add_stream(codec, 8000, layout="mono")
        for number in range(20):
            container.mux(video.encode(av.VideoFrame.from_ndarray(numbered(number), "rgb24")))
        container.mux(video.encode())
        for number in range(30):
            frame = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), "s16", "mono")
            frame.sample_rate, frame.pts = 8000, 800 * number
            container.mux(sound.encode(frame))
        container.mux(sound.encode())
    assert len(list(read_frames(wrap(Path(name).read_bytes())))) == 20


@pytest.mark.shared
@pytest.mark.parametrize("name, count", [("walk.mkv", 89), ("car-detection.mp4", 377)])
def test_a_real_clip_is_whole_until_it_is_cut(shared, name, count):
    data = (shared / "video" / name).read_bytes()
    assert [frame.number for frame in read_frames(data, f"{count - 1}:")] == [count - 1]
    assert "cut short" in until_error(data[: len(data) * 9 // 10], "::1000")[1].message


def test_a_cut_beyond_the_picked_frames_is_no_error():
    data = write_clip("a.mkv", 40).read_bytes()
    assert len(list(read_frames(data[: len(data) * 2 // 3], ":5"))) == 5


def test_what_a_phone_appends_to_an_mp4_is_no_cut():
    data = write_clip("a.mp4").read_bytes()
    assert len(list(read_frames(data + b"\x7f\0\0\0SEFH and more"))) == 10


def test_an_mp4_that_lacks_its_index_says_so():
    data = write_clip("a.mp4", 40).read_bytes()
    assert "cut short before its index" in until_error(data[: len(data) // 2])[1].message


def test_an_mp4_with_its_index_last_cannot_come_through_a_pipe():
    good, error = until_error(Pipe(write_clip("a.mp4").read_bytes()))
    assert (good, "cannot be read from a pipe" in error.message) == ([], True)
    assert "-f matroska" in error.hint


def test_a_lost_frame_keeps_its_number_and_the_rest_is_read():
    data = bytearray(write_clip("a.mp4", 30, options={"g": "1"}).read_bytes())
    with av.open("a.mp4") as container:
        at = [packet.pos for packet in container.demux()][12]
    data[at : at + 8] = b"\xff" * 8
    good, error = until_error(bytes(data))
    assert [f.number for f in good] == [number_on(f.pixels) for f in good]
    assert [f.number for f in good] == [n for n in range(30) if n != 12]
    assert error.message == "the video is damaged: 1 frame left out, from frame 12"


def test_a_recording_that_starts_between_key_frames_is_read_from_the_first():
    data = write_clip("a.ts", 40, options={"g": "10", "sc_threshold": "0"}).read_bytes()
    frames = list(read_frames(data[188 * (len(data) // 188 // 8) :]))
    assert [(f.number, number_on(f.pixels)) for f in frames] == list(enumerate(range(10, 40)))


@pytest.mark.parametrize(
    "name, codec", [("a.m4a", "aac"), ("a.mka", "flac"), ("a.wav", "pcm_s16le")]
)
def test_sound_alone_is_named(name, codec):
    with av.open(name, "w") as container:
        stream = container.add_stream(codec, 8000)
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), "s16", "mono")
        frame.sample_rate, frame.pts = 8000, 0
        container.mux([*stream.encode(frame), *stream.encode()])
    assert "sound" in until_error(name)[1].message


@pytest.mark.parametrize(
    "data, words",
    [
        (b"", "the file is empty"),
        (b"some words\n" * 200, "no video that FFmpeg knows"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        (b"<!DOCTYPE html><p>Sign in", "an HTML page"),
        (b"\x93NUMPY", "an array, which has no frames"),
    ],
)
def test_what_is_only_called_a_video_is_named(data, words):
    Path("a.mp4").write_bytes(data)
    _, error = until_error("a.mp4")
    assert (error.file, words in error.message) == ("a.mp4", True), error


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
@pytest.mark.parametrize("name", KINDS)
def test_any_spoilt_video_gives_rising_frames_or_an_input_error(name):
    whole = write_clip(name, 8, **KINDS[name]).read_bytes()
    places = st.integers(0, 900) | st.integers(0, len(whole) - 1)

    @settings(max_examples=40, suppress_health_check=list(HealthCheck))
    @given(st.dictionaries(places, st.integers(0, 255), max_size=6), places, st.booleans())
    def check(changes, lost, piped):
        data, frames = bytearray(whole), []
        for at, value in changes.items():
            data[at] = value
        data = bytes(data[: len(data) - lost])
        with suppress(InputError):
            frames.extend(read_frames(Pipe(data) if piped else data, max_memory=2**27))
        assert all(a.number < b.number and a.time <= b.time for a, b in pairwise(frames))

    check()


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning", "ignore::UserWarning")
@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(STARTS), st.binary(max_size=300), st.sampled_from(["a.mp4", "a.dv", "a"]))
def test_any_bytes_give_frames_or_an_error_that_names_the_file(start, rest, name):
    Path(name).write_bytes(start + rest)
    try:
        assert list(read_frames(name, max_memory=2**27))
    except InputError as error:
        assert error.file == name and error.message


@pytest.fixture
def server():
    """Its address, and a list with an entry for each connection that it has had."""
    calls, done = [], threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(0.02)

        def answer():
            while not done.is_set():
                with suppress(TimeoutError), listener.accept()[0]:
                    calls.append(1)

        thread = threading.Thread(target=answer)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/a.ts", calls
        done.set()
        thread.join()


@pytest.mark.parametrize(
    "name, text",
    [
        ("all.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:0.4,\nPART\n#EXT-X-ENDLIST\n"),
        ("all.mp4", "ffconcat version 1.0\nfile PART\n"),
    ],
    ids=["hls", "concat"],
)
def test_ffmpeg_opens_no_part_of_a_playlist_that_we_fail_to_recognise(
    server, monkeypatch, name, text
):
    address, calls = server
    write_clip("a.ts")
    monkeypatch.setattr("darkcli.media.reading_frames.refuse_playlist", lambda *_: None)
    for part in (address, "a.ts"):
        Path(name).write_text(text.replace("PART", part))
        assert (until_error(name)[0], calls) == ([], [])


def test_an_address_is_not_opened_though_ffmpeg_could(server):
    address, calls = server
    until_error(address)
    assert calls == []
    with pytest.raises(av.FFmpegError):
        av.open(address)
    assert calls
