"""Videos that are cut, damaged or something else, and playlists that lead elsewhere."""

import socket
import threading
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.clips import Pipe, av, number_on, write_clip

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


def saved(data):
    Path("cut.mp4").write_bytes(data)
    return "cut.mp4"


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("wrap", [bytes, Pipe])
def test_a_cut_file_gives_its_good_frames_and_then_an_error(name, wrap):
    data = write_clip(name, 40, **KINDS[name]).read_bytes()
    whole = list(read_frames(wrap(data)))
    for part in np.linspace(0.5, 0.9, 9):
        good, error = until_error(wrap(data[: int(part * len(data)) | 1]))
        assert f"cut short after {good[-1].number + 1} frames" in error.message
        assert 40 * part - 14 < len(good) < 40
        for frame in good:
            expected = whole[frame.number]
            assert frame.time == expected.time
            assert np.array_equal(frame.pixels, expected.pixels)


@pytest.mark.parametrize("wrap", [bytes, Pipe, saved])
def test_a_cut_in_a_fragments_index_keeps_the_fragments_before_it(wrap):
    data = write_clip("fragments.mp4", 18, **KINDS["fragments.mp4"]).read_bytes()
    for size in range(data.rindex(b"moof") + 4, data.rindex(b"mdat") + 5, 3):
        good, error = until_error(wrap(data[:size]))
        assert [number_on(frame.pixels) for frame in good] == list(range(9))
        assert error.message == "the video is cut short after 9 frames"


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


def hls(*parts, end="#EXT-X-ENDLIST\n"):
    lines = "".join(part if part[0] == "#" else f"#EXTINF:0.4,\n{part}\n" for part in parts)
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n{lines}{end}"


@pytest.mark.parametrize(
    "name, text",
    [
        ("all.m3u8", hls(*["a.ts"] * 5)),
        ("unfinished.m3u8", hls(*["a.ts"] * 5, end="")),
        ("all.txt", "ffconcat version 1.0\n" + "file 'a.ts'\n" * 5),
    ],
    ids=["hls", "unfinished", "concat"],
)
def test_a_playlists_local_parts_are_found_beside_it(name, text):
    Path("parts").mkdir()
    write_clip("parts/a.ts")
    Path("parts", name).write_text(text)
    frames = list(read_frames(Path("parts", name)))
    assert [number_on(frame.pixels) for frame in frames] == list(range(10)) * 5
    assert [frame.time for frame in frames] == pytest.approx(np.arange(50) / 25)


def test_a_playlists_missing_part_is_not_passed_over():
    write_clip("a.ts")
    Path("all.m3u8").write_text(hls("a.ts", "b.ts", "a.ts"))
    assert until_error("all.m3u8")[1].headline == "all.m3u8:7: its part b.ts is missing"


@pytest.mark.parametrize("part", ["my clip.ts", "./a.ts", "{here}/a.ts", "é.ts"])
def test_a_path_that_ffconcat_does_not_take_is_named(part):
    part = part.format(here=Path.cwd())
    write_clip(part)
    Path("all.txt").write_text(f"ffconcat version 1.0\nfile '{part}'\n", "utf-8")
    error = until_error("all.txt")[1]
    assert error.line == 2 and f"does not take the path {part}" in error.message


def test_a_playlist_that_includes_itself_is_refused():
    Path("all.txt").write_text("ffconcat version 1.0\nfile all.txt\n")
    assert "include themselves" in until_error("all.txt")[1].message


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


@pytest.mark.parametrize("explained", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        hls("ADDRESS"),
        hls('#EXT-X-KEY:METHOD=AES-128,URI="ADDRESS"\n', "a.ts"),
        hls('#EXT-X-MAP:URI="ADDRESS"\n', "a.ts"),
        "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\ninner.m3u8\n",
        "ffconcat version 1.0\nfile ADDRESS\n",
        "ffconcat version 1.0\nfile inner.m3u8\n",
    ],
    ids=["part", "key", "header", "inner", "concat", "concat of hls"],
)
def test_a_playlist_never_reaches_the_network(server, monkeypatch, text, explained):
    address, calls = server
    write_clip("a.ts")
    Path("inner.m3u8").write_text(hls(address))
    Path("all.m3u8").write_text(text.replace("ADDRESS", address))
    if not explained:  # FFmpeg must be held back even where our own reading misses an address
        monkeypatch.setattr("darkcli.media.video.opening.check_playlist", lambda *_: None)
    _, error = until_error("all.m3u8")
    until_error(Pipe(Path("all.m3u8").read_bytes()))
    assert calls == []
    assert not explained or error.message == f"{address} is not a local file"


def test_an_address_is_not_opened_though_ffmpeg_could(server):
    address, calls = server
    until_error(address)
    assert calls == []
    with pytest.raises(av.FFmpegError):
        av.open(address)
    assert calls
