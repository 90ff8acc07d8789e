"""Picking frames, and those of pictures, for which PyAV is not needed."""

import io
import shlex
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from darkcli import DarkcliError, InputError, read_frames

COLOURS = [(200, 0, 0), (0, 200, 0), (0, 0, 200), (90, 90, 90), (250, 250, 0)]


@pytest.fixture(autouse=True)
def _without_pyav(here, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)


def animate(name, **options):
    first, *others = (Image.new("RGB", (12, 8), colour) for colour in COLOURS)
    first.save(name, save_all=True, append_images=others, **options)
    return name


def colours(frames):
    return [tuple(frame.pixels[4, 6]) for frame in frames]


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp"])
def test_an_animation_has_its_frames_and_their_times(name):
    frames = list(read_frames(animate(name, duration=[40, 200, 30, 50, 60], lossless=True)))
    assert colours(frames) == COLOURS
    assert [frame.time for frame in frames] == [0, 0.04, 0.24, 0.27, 0.32]
    assert [frame.time for frame in read_frames(name, "2::2")] == [0.24, 0.32]


def test_a_gif_without_delays_runs_as_in_a_browser():
    assert [frame.time for frame in read_frames(animate("a.gif"), ":3")] == [0, 0.1, 0.2]


def test_a_pngs_stand_in_is_no_frame():
    assert colours(read_frames(animate("a.png", default_image=True))) == COLOURS[1:]


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_pages_have_no_time_and_each_its_own_size_and_mode(rng, compression):
    noise = Image.fromarray(rng.integers(0, 256, (8, 12, 3), np.uint8))
    pages = [noise, noise.resize((5, 20)).convert("L"), noise.convert("P"), noise.rotate(90)]
    pages[0].save("a.tif", save_all=True, append_images=pages[1:], compression=compression)
    frames = list(read_frames("a.tif"))
    assert [(frame.number, frame.time) for frame in frames] == [(n, None) for n in range(4)]
    assert all(np.array_equal(f.pixels, page.convert("RGB")) for f, page in zip(frames, pages))


def test_every_page_is_turned_upright(rng):
    page = Image.fromarray(rng.integers(0, 256, (8, 12, 3), np.uint8))
    page.getexif()[0x0112] = 6
    page.save("a.tif", save_all=True, append_images=[page], tiffinfo={0x0112: 6})
    upright = ImageOps.exif_transpose(page)
    assert [np.array_equal(f.pixels, upright) for f in read_frames("a.tif")] == [True, True]


def test_a_still_picture_is_frame_0_whatever_its_name():
    Image.new("RGB", (12, 8), COLOURS[0]).save("a.mp4", "BMP")
    assert [(f.number, f.time) for f in read_frames("a.mp4")] == [(0, None)]
    with pytest.raises(InputError, match="it has 1 frame, so there is no frame 1"):
        list(read_frames("a.mp4", 1))


@pytest.mark.parametrize(
    "frames, numbers",
    [
        (":", [0, 1, 2, 3, 4]),
        ("1:3", [1, 2]),
        (" 1 : : 2 ", [1, 3]),
        ("3:99", [3, 4]),
        ("0", [0]),
        (np.int64(4), [4]),
        (slice(None, None, 3), [0, 3]),
        (range(2, 4), [2, 3]),
    ],
)
@pytest.mark.parametrize("name", ["a.gif", "a.tif"])
def test_frames_are_picked_as_by_a_slice(name, frames, numbers):
    picked = list(read_frames(animate(name), frames))
    assert [frame.number for frame in picked] == numbers
    assert colours(picked) == [COLOURS[n] for n in numbers]


@pytest.mark.parametrize(
    "frames", ["", "1-5", "1,2", "1.5:", "-3:", ":-1", "::0", "5:5", "1:2:3:4", "²", 1.5, True, [1]]
)
def test_a_wrong_pick_is_refused_before_any_reading(frames):
    with pytest.raises(DarkcliError, match=r"^frames must be"):
        read_frames("missing.gif", frames)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.tif"])
def test_a_cut_picture_gives_its_good_frames_and_then_an_error(rng, name):
    pages = [Image.fromarray(rng.integers(0, 256, (40, 40), np.uint8)) for _ in range(4)]
    pages[0].save(name, save_all=True, append_images=pages[1:])
    data, good = Path(name).read_bytes(), []
    with pytest.raises(InputError, match="cut short"):
        good.extend(read_frames(io.BytesIO(data[: len(data) * 5 // 8])))
    assert [np.array_equal(f.pixels[..., 0], page) for f, page in zip(good, pages)] == [True] * 2


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning", "ignore::UserWarning")
@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp", "a.tif"])
def test_any_spoilt_animation_gives_frames_or_an_input_error(name):
    whole = Path(animate(name)).read_bytes()

    @settings(max_examples=80, suppress_health_check=list(HealthCheck))
    @given(st.dictionaries(st.integers(0, len(whole) - 1), st.integers(0, 255), max_size=4))
    def check(changes):
        data, frames = bytes(changes.get(at, byte) for at, byte in enumerate(whole)), []
        with suppress(InputError):
            frames.extend(read_frames(data, max_memory=2**26))
        assert [(f.number, f.pixels.shape[2]) for f in frames] == [
            (n, 3) for n in range(len(frames))
        ]

    check()


@pytest.mark.parametrize(
    "name, text",
    [
        ("all.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:0.4,\na.ts\n"),
        ("my list.m3u", "\ufeff#EXTM3U\r\na.ts\r\n"),
        ("all.mp4", "ffconcat version 1.0\nfile a.ts\n"),
        ("all.txt", "file 'a.ts'\n"),
        ("all.mpd", '<?xml version="1.0"?>\n<!-- a comment -->\n<MPD type="static">'),
        ("camera.sdp", "v=0\no=- 0 0 IN IP4 127.0.0.1\n"),
    ],
)
def test_a_playlist_is_refused_with_the_pipe_that_reads_it(darkcli, detector, name, text):
    Path(name).write_text(text, "utf-8")
    for source in (name, text.encode()):
        with pytest.raises(InputError, match=r"this is a playlist.*ffmpeg .*-f matroska -"):
            list(read_frames(source))
    said = darkcli("detect", "tiny.cfg", "tiny.weights", name, status=2).stderr
    assert f"-i {shlex.quote(name)} -an -c copy -f matroska - | darkcli detect" in said


def test_a_video_without_the_extra_gets_the_command_that_installs_it():
    Path("a.mkv").write_bytes(b"\x1a\x45\xdf\xa3")
    with pytest.raises(InputError, match=r"a\.mkv: reading a video needs av.*pip install av"):
        list(read_frames("a.mkv"))
