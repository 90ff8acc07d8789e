"""Decoding pictures: their quirks, their memory, and leaving the process as it was."""

import io
import struct
import threading
import warnings
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFile, ImageOps, PngImagePlugin

from darkcli.errors import DarkcliError, DarkcliWarning
from darkcli.media import pictures
from darkcli.media.headers import read_header
from darkcli.media.pictures import read_image, read_picture

pytestmark = [pytest.mark.lowest, pytest.mark.filterwarnings("error")]

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 56, 3), np.uint8)
IMAGE = Image.fromarray(PIXELS)
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
JPEGS = [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"quality": 20, "optimize": True}]


def saved(kind, image=IMAGE, **options):
    Image.init()
    if kind not in Image.SAVE:
        pytest.skip(f"this Pillow has no {kind}")
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def read(data, **options):
    return read_picture(io.BytesIO(data), "p", **options)


def by_pillow(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def exif_of(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def chunk(body):
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


@pytest.mark.parametrize("kind", ["AVIF", "JPEG2000", "PPM", "GIF"])
def test_further_formats(kind):
    np.testing.assert_array_equal(read(saved(kind)), by_pillow(saved(kind)))


def test_heic_is_named():
    with pytest.raises(DarkcliError, match="HEIC"):
        read(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_applied_once_and_said(kind, orientation, caplog):
    data = saved(kind, exif=exif_of(orientation), lossless=True)
    expected = ImageOps.exif_transpose(
        Image.open(io.BytesIO(saved("PNG", exif=exif_of(orientation))))
    )
    with caplog.at_level("INFO", "darkcli"):
        np.testing.assert_array_equal(read(data), expected)
    assert ("EXIF" in caplog.text) == (orientation != 1)
    np.testing.assert_array_equal(read_image(Image.open(io.BytesIO(data)), "p"), expected)
    assert read_header(io.BytesIO(data), "p") == (56, 40, orientation, kind)


def test_a_pngs_orientation_may_follow_its_pixels():
    data = saved("PNG")
    data = data[:-12] + chunk(b"eXIf" + exif_of(6).tobytes()[6:]) + data[-12:]
    assert read_header(io.BytesIO(data), "p").orientation == 6
    np.testing.assert_array_equal(read(data), np.rot90(PIXELS, -1))


def test_xmps_orientation_is_not_applied():
    jpeg, segment = saved("JPEG"), b"http://ns.adobe.com/xap/1.0/\0" + XMP
    marked = jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(segment) + 2) + segment + jpeg[2:]
    np.testing.assert_array_equal(read(marked), by_pillow(jpeg))
    texts = PngImagePlugin.PngInfo()
    texts.add_itxt("XML:com.adobe.xmp", XMP.decode())
    for data in (
        saved("PNG", pnginfo=texts),
        saved("WEBP", xmp=XMP, lossless=True),
        saved("TIFF", tiffinfo={700: XMP}),
    ):
        np.testing.assert_array_equal(read(data), PIXELS)


def test_a_damaged_exif_block_does_no_harm():
    data = saved("JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\xff\xff\x01\x02")
    with pytest.warns(UserWarning, match="Corrupt EXIF"):  # Pillow's own
        np.testing.assert_array_equal(read(data), by_pillow(saved("JPEG")))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "TGA"])
def test_a_header_is_read_without_decoding(kind, monkeypatch):
    data = saved(kind)
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("it was decoded"))
    assert read_header(io.BytesIO(data), "p") == (56, 40, 1, kind)
    with pytest.raises(DarkcliError, match="neither a picture"):
        read_header(io.BytesIO(b"0 0.5 0.5 0.1 0.1\n"), "p")


@pytest.mark.parametrize("kind", ["GIF", "PNG", "TIFF", "WEBP"])
def test_later_frames_are_not_dropped_in_silence(kind):
    data = saved(kind, save_all=True, append_images=[ImageOps.invert(IMAGE)])
    with pytest.warns(DarkcliWarning, match="only the first"):
        np.testing.assert_array_equal(read(data), by_pillow(data))


def test_further_frames_of_a_jpeg_get_a_note(caplog):
    data = saved("MPO", save_all=True, append_images=[ImageOps.invert(IMAGE)])
    with caplog.at_level("INFO", "darkcli"):
        np.testing.assert_array_equal(read(data), by_pillow(data))
    assert "only the first" in caplog.text


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("missing", [1, 2])
def test_a_jpeg_needs_no_end_marker(options, mode, missing):
    data = saved("JPEG", IMAGE.convert(mode), **options)
    np.testing.assert_array_equal(read(data[:-missing]), by_pillow(data))


@pytest.mark.parametrize("options", JPEGS)
def test_a_jpeg_that_is_cut_anywhere_else_is_refused(options):
    data = saved("JPEG", **options)
    markers = [i for i, byte in enumerate(data[:-2]) if byte == 0xFF]
    for length in [*range(3, len(data) - 4, 23), *markers[2:], len(data) - 5]:
        with pytest.raises(DarkcliError, match="cut short"):
            read(data[:length])


@pytest.mark.parametrize("options", [o for o in JPEGS if not o.get("progressive")])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_jpeg_whose_end_marker_comes_too_soon_is_warned_of(options, mode):
    data = saved("JPEG", IMAGE.convert(mode), **options)
    middle = (data.index(b"\xff\xda") + len(data)) // 2
    with pytest.warns(DarkcliWarning, match="cut short"):
        read(data[:middle] + b"\xff\xd9")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", JPEGS)
def test_a_jpeg_that_is_truly_grey_is_not_taken_for_a_cut_one(options):
    grey = Image.new("RGB", (50, 40), (128, 128, 128))
    assert (read(saved("JPEG", grey, **options)) == 128).all()


@pytest.mark.parametrize("start", [b"zTXtnote\0\0", b"iTXtnote\0\1\0\0\0", b"iCCPname\0\0"])
@pytest.mark.parametrize("at", [33, -12], ids=["before the pixels", "after"])
def test_a_png_may_have_a_long_text(start, at):
    data, text = saved("PNG"), chunk(start + zlib.compress(b"a" * 3_000_000))
    whole = data[:at] + text + text + data[at:]
    np.testing.assert_array_equal(read(whole), PIXELS)
    with pytest.raises(DarkcliError, match="cut short"):
        read(data[:33] + text + data[33:-400])


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1", "CMYK", "I;16", "I"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_large_picture_is_converted_in_bands_to_the_same_pixels(mode, channels, monkeypatch):
    deep = Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257)
    image = (deep if mode[0] == "I" else Image.fromarray(PIXELS[..., [0, 1, 2, 0]])).convert(mode)
    whole = read_image(image, "p", channels)
    monkeypatch.setattr(pictures, "_BAND", 170)
    np.testing.assert_array_equal(read_image(image, "p", channels), whole)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (2**23, 0), (257, -32768)])
def test_integers_of_an_unknown_range_are_refused(scale, offset):
    image, file = Image.fromarray(PIXELS[..., 0].astype(np.int32) * scale + offset), io.BytesIO()
    image.save(file, "TIFF")
    with pytest.raises(DarkcliError, match="could be white"):
        read(file.getvalue())
    with pytest.raises(DarkcliError, match="could be white"):
        read_image(image, "p")


def test_memory_is_judged_by_the_header():
    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 10000, 10000, 8, 2, 0, 0, 0))
    with pytest.raises(DarkcliError, match="10000x10000 pixels needs about 700"):
        read(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"), max_memory=10**8)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "GIF", "TIFF", "PPM", "TGA"])
def test_pillows_limit_is_neither_heeded_nor_changed(kind, monkeypatch):
    data = saved(kind)
    expected, filters = by_pillow(data), list(warnings.filters)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    monkeypatch.setattr(pictures, "_BAND", 170)
    seen = []

    class Watched(io.BytesIO):
        def read(self, *size):
            seen.append((Image.MAX_IMAGE_PIXELS, list(warnings.filters)))
            return super().read(*size)

    np.testing.assert_array_equal(read_picture(Watched(data), "p"), expected)
    assert len(seen) > 1 and all(state == (10, filters) for state in seen)


def test_one_picture_is_read_in_the_middle_of_another():
    data, done = saved("PNG"), []

    class Interrupted(io.BytesIO):
        def read(self, *size):
            other = threading.Thread(target=read, args=[data], daemon=True)
            other.start()
            other.join(60)
            done.append(not other.is_alive())
            return super().read(*size)

    read_picture(Interrupted(data), "p")
    assert done and all(done)


@pytest.mark.filterwarnings("ignore")
@given(
    st.sampled_from(["JPEG", "PNG", "GIF", "TIFF", "WEBP", "BMP"]),
    st.integers(0, 400),
    st.binary(max_size=4),
    st.integers(0, 3000),
)
def test_a_spoilt_file_gives_pixels_or_a_clear_error(kind, at, patch, cut):
    data = saved(kind, exif=exif_of(6))
    data = data[:at] + patch + data[at + len(patch) : len(data) - cut]
    with suppress(DarkcliError):
        pixels = read(data, max_memory=10**7)
        assert pixels.dtype == np.uint8 and pixels.shape[2] == 3
