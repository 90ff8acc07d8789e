"""Pictures and arrays, as `preprocess` gives them to a network."""

import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import loops, write_cfg


@pytest.fixture
def pixels(rng):
    return rng.integers(0, 256, (6, 8, 3), np.uint8)


@pytest.fixture
def seen(darkcli):
    """What a network, by default of the pictures' own size, sees of an input."""

    def run(name, *options, net="width=8 height=6 channels=3 [dropout]", status=0):
        write_cfg("m.cfg", f"[net] {net}")
        result = darkcli("preprocess", "m.cfg", name, "-o", "x.npy", *options, status=status)
        return result.stderr if status else np.load("x.npy")

    return run


def chw(pixels):
    return np.atleast_3d(pixels).transpose(2, 0, 1) / np.float32(255)


def test_stretch_is_bilinear_with_corners_aligned(seen, pixels):
    Image.fromarray(pixels).save("p.png")
    np.testing.assert_allclose(
        seen("p.png", "--size", "5x13"), loops.resize(pixels, 13, 5), atol=1e-5
    )


def test_the_last_row_is_never_black(seen):
    for height in range(2, 60):
        Image.new("RGB", (3, height), "white").save("p.png")
        assert seen("p.png", "--size", "4x416").min() == 1


def test_letterbox_centres_the_picture_on_grey(seen, pixels):
    Image.fromarray(pixels).save("p.png")
    expected = np.full((3, 12, 12), 0.5)
    expected[:, 1:10] = loops.resize(pixels, 9, 12)
    for net in ("letter_box=1 [dropout]", "center=1 [dropout]"):  # the second is pjreddie's
        found = seen("p.png", net=f"width=12 height=12 channels=3 {net}")
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_classifier_crops_the_middle(seen, pixels):
    Image.fromarray(pixels).save("p.png")
    found = seen("p.png", net="width=9 height=9 channels=3 [avgpool]")
    np.testing.assert_allclose(found, loops.resize(pixels, 9, 12)[:, :, 1:10], atol=1e-5)


@pytest.mark.parametrize("name", ["p.bmp", "p.webp", "p.tif", "p.ppm", "p.tga", "no extension"])
def test_lossless_formats(seen, pixels, name):
    Image.fromarray(pixels).save(name, None if "." in name else "PNG", lossless=True)
    np.testing.assert_array_equal(seen(name), chw(pixels))


def test_grey_palette_alpha_cmyk_and_sixteen_bits(seen, pixels):
    grey, rgb = pixels[..., 0], Image.fromarray(pixels)
    palette = rgb.quantize(16)
    cases = {
        "grey.png": (Image.fromarray(grey), np.dstack([grey] * 3)),
        "deep.png": (Image.fromarray(grey.astype(np.uint16) * 256 + 200), np.dstack([grey] * 3)),
        "palette.png": (palette, np.reshape(palette.getpalette(), (-1, 3))[np.asarray(palette)]),
        "alpha.png": (Image.fromarray(np.dstack([pixels, grey])), pixels),
        "cmyk.tif": (rgb.convert("CMYK"), pixels),
    }
    for name, (image, expected) in cases.items():
        image.save(name)
        np.testing.assert_allclose(seen(name), chw(expected), atol=1e-7, err_msg=name)


def test_exif_rotation(seen, pixels):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    Image.fromarray(np.rot90(pixels)).save("p.jpg", exif=exif)
    np.testing.assert_array_equal(seen("p.jpg"), chw(np.rot90(Image.open("p.jpg"), -1)))


def test_one_channel_networks_get_darknets_grey(seen, pixels):
    net = "width=8 height=6 channels=1 [dropout]"
    red, green, blue = pixels.astype(int).transpose(2, 0, 1)
    Image.fromarray(pixels).save("p.png")
    expected = chw((77 * red + 150 * green + 29 * blue) // 256)
    np.testing.assert_allclose(seen("p.png", net=net), expected, atol=1e-7)
    Image.fromarray(pixels).save("p.jpg")
    luma = Image.open("p.jpg")
    luma.draft("YCbCr", None)
    np.testing.assert_array_equal(seen("p.jpg", net=net), chw(np.asarray(luma)[..., 0]))


@pytest.mark.parametrize(
    "form",
    [
        lambda p: p,
        lambda p: p.transpose(2, 0, 1),
        lambda p: chw(p).astype(">f8"),
        lambda p: np.asfortranarray(chw(p)),
        lambda p: chw(p).transpose(1, 2, 0),
    ],
)
def test_arrays_in_any_layout_and_type(seen, pixels, form):
    np.save("a.npy", form(pixels))
    np.testing.assert_array_equal(seen("a.npy"), chw(pixels), strict=True)
    np.save("a.npy", np.stack([form(pixels)] * 2))
    np.testing.assert_array_equal(seen("a.npy"), np.stack([chw(pixels)] * 2), strict=True)


def test_hw_and_flat_arrays(seen, rng):
    np.save("a.npy", values := rng.random((2, 5), np.float32))
    assert seen("a.npy", net="width=5 height=2 channels=1 [dropout]").tolist() == [values.tolist()]
    assert seen("a.npy", net="inputs=5 [dropout]").shape == (2, 5, 1, 1)


def test_an_ambiguous_shape_asks_for_the_layout(seen, rng):
    net = "width=3 height=3 channels=3 [dropout]"
    np.save("a.npy", values := rng.random((3, 3, 3), np.float32))
    errors = seen("a.npy", net=net, status=2)
    assert "could be CHW or HWC" in errors and "--layout chw or --layout hwc" in errors
    np.testing.assert_array_equal(
        seen("a.npy", "--layout", "hwc", net=net), values.transpose(2, 0, 1)
    )


def test_floats_of_another_size_need_fit(seen, pixels):
    np.save("a.npy", chw(pixels[:4]))
    message = seen("a.npy", status=2)
    assert all(words in message for words in ("3x4x8", "3x6x8", "--fit", "--size 8x4"))
    found = seen("a.npy", "--fit", "stretch")
    np.testing.assert_allclose(found, loops.resize(pixels[:4], 6, 8), atol=1e-5)


def test_floats_that_look_like_bytes_get_a_warning(darkcli, detector):
    np.save("a.npy", np.full((3, 32, 32), 200.0))
    assert "looks like 0..255" in darkcli("forward", "a.npy").stderr
    for command in (["detect"], ["detect", "--why", "0"], ["report", "-o", "r.html"]):
        said = darkcli(*command, "a.npy", status=2).stderr
        assert said.count("divide it by 255") == 1 and "looks like" not in said


def cut(name, count):
    Path(name).write_bytes(Path(name).read_bytes()[:count])


def huge_png(name):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 20000, 10001, 8, 2, 0, 0, 0))
    Path(name).write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))


@pytest.mark.parametrize(
    "name, make, words",
    [
        ("a.npy", lambda n: np.save(n, np.array([{}])), "pickled"),
        ("a.npy", lambda n: Path(n).write_bytes(pickle.dumps([1])), "pickle"),
        ("a.npy", lambda n: (np.save(n, np.zeros((3, 6, 8))), cut(n, 300)), "cut short"),
        ("a.npy", lambda n: (np.save(n, np.zeros(3)), cut(n, 20)), "header is damaged"),
        ("a.npy", lambda n: np.save(n, np.zeros((3, 6, 8), complex)), "not real numbers"),
        ("a.npy", lambda n: np.save(n, np.zeros((5, 6, 8))), "5x6x8 cannot be"),
        ("a.npy", lambda n: np.save(n, np.zeros((0, 3, 6, 8))), "cannot be"),
        ("p.jpg", lambda n: (Image.effect_noise((99, 99), 50).save(n), cut(n, 900)), "cut short"),
        ("p.jpg", lambda n: Path(n).write_text("<!DOCTYPE html>"), "an HTML page"),
        ("p.jpg", lambda n: Path(n).write_text("hello"), "neither a picture nor an array"),
        ("p.jpg", lambda n: Path(n).touch(), "empty"),
        ("p.jpg", lambda n: None, "no such file"),
        ("p.png", huge_png, "200 megapixels"),
    ],
)
def test_bad_inputs_get_one_clear_message(seen, name, make, words):
    make(name)
    message = seen(name, status=2)
    assert message.startswith(f"error: {name}: ") and words in message
    assert not Path("x.npy").exists()
