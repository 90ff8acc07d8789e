"""Which pictures are copies of each other, and which only look a little alike."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from support import SHAPES
from support.photos import frame, photo, save

from darkcli.dataset import duplicates
from darkcli.dataset.duplicates import find_duplicates, find_originals, variant_names
from darkcli.dataset.thumbnails import SIDE, Thumbnails, read_thumbnails

pytestmark = pytest.mark.usefixtures("here")
CHANGES = {
    "saved.jpg": lambda picture: picture,
    "squeezed.jpg": lambda picture: picture.resize((416, 416)),
    "halved.webp": lambda picture: picture.resize((100, 75)),
    "brighter.jpg": lambda picture: ImageEnhance.Brightness(picture).enhance(1.3),
    "darker.png": lambda picture: ImageEnhance.Brightness(picture).enhance(0.7),
    "mirrored.jpg": ImageOps.mirror,
    "flipped.bmp": ImageOps.flip,
    "alpha.png": lambda picture: picture.convert("RGBA"),
    "cmyk.jpg": lambda picture: picture.convert("CMYK"),
}


def groups(paths):
    return find_duplicates(read_thumbnails(map(str, paths)))


def in_memory(pixels):
    names = [str(row) for row in range(len(pixels))]
    return Thumbnails(names, [name.encode() for name in names], pixels.astype(np.uint8))


@pytest.mark.lowest
def test_each_picture_is_grouped_with_all_its_copies():
    planted = [
        sorted(save(f"{seed}/{name}", change(photo(seed))) for name, change in CHANGES.items())
        for seed in range(8)
    ]
    others = [save(f"other/{seed}.jpg", photo(seed)) for seed in range(8, 40)]

    assert groups([*others, *(path for own in planted for path in own)]) == planted


def test_a_picture_is_compared_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = photo(0).transpose(Image.Transpose.ROTATE_90)

    assert groups([save("a.jpg", stored, exif=exif), save("b.png", photo(0))]) == [
        ["a.jpg", "b.png"]
    ]


def test_plain_drawings_are_no_duplicates_but_their_copies_are():
    drawings = sorted(map(str, SHAPES.glob("*/*.png")))
    copies = {path: save(f"{i}.jpg", Image.open(path)) for i, path in enumerate(drawings[:40])}

    assert len(drawings) == 160
    assert set(map(frozenset, groups([*drawings, *copies.values()]))) == set(
        map(frozenset, copies.items())
    )


def test_blank_and_dark_pictures_are_copies_only_if_identical():
    paths = [save(f"{level}.png", Image.new("L", (64, 64), level)) for level in (0, 1, 254, 255)]
    noise = np.random.default_rng(0).integers(0, 20, (10, 64, 64), np.uint8)
    paths += [save(f"night{i}.png", Image.fromarray(own)) for i, own in enumerate(noise)]

    assert groups([*paths, shutil.copy("0.png", "black.png")]) == [["0.png", "black.png"]]


def test_frames_in_which_something_has_moved_are_no_duplicates():
    assert groups(save(f"{step}.jpg", frame(0, step)) for step in range(40)) == []


def test_a_slow_fade_does_not_chain_its_ends():
    fade = [save(f"{i}.bmp", Image.blend(photo(0), photo(1), i / 59)) for i in range(60)]

    found = groups(fade)

    assert found and max(map(len, found)) < 20


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_damaged_files_stop_nothing():
    chance, paths = random.Random(0), ["missing.jpg", ".", "nul\0.jpg"]
    for number, ending in enumerate(["jpg", "png", "gif", "webp", "tif"] * 8):
        path = Path(save(f"{number}.{ending}", photo(number, (40, 30))))
        data = bytearray(path.read_bytes())
        data[chance.randrange(100)] = chance.randrange(256)
        path.write_bytes(data[: chance.choice([0, 60, len(data) // 2, len(data)])])
        paths.append(path)

    found = groups([*paths, save("a.jpg", photo(99)), save("b.png", photo(99))])

    assert [own for own in found if "a.jpg" in own] == [["a.jpg", "b.png"]]
    assert groups([]) == []


def test_variants_are_known_by_name_whatever_was_done_to_them():
    planted = [
        [save(f"cat{seed}_jpg.rf.{turn}f.jpg", photo(seed).rotate(turn)) for turn in (0, 15, 90)]
        for seed in range(3)
    ]

    assert groups(path for own in planted for path in own) == planted


@pytest.mark.parametrize(
    "source, count, usual, believed",
    [
        ("image_jpg", 3, 3, True),
        ("image_jpg", 6, 3, False),
        ("images-2-_jpeg", 2, 1, False),
        ("frame_0001_jpg", 2, 1, False),
        ("7_png", 2, 1, False),
        ("harbour_at_dusk_jpg", 4, 3, True),
        ("harbour_at_dusk_jpg", 2, 1, True),
        ("harbour_at_dusk_jpg", 20, 20, True),
        ("youtube-0_jpg", 30, 3, False),
    ],
)
def test_a_source_that_unrelated_pictures_share_is_not_believed(source, count, usual, believed):
    paths = [f"{source}.rf.{i:x}.jpg" for i in range(count)]
    paths += [f"{name}_jpg.rf.{i:x}.jpg" for name in ("dog", "cat") for i in range(usual)]

    assert variant_names(paths)[0] == (source if believed else "")


def test_originals_are_sought_only_among_the_others():
    train = [save(f"train/{seed}.png", photo(seed)) for seed in range(5)]
    copies = [save(f"valid/{q}.jpg", photo(2), quality=q) for q in range(60, 90)]
    twins = [save(f"valid/new.{ending}", photo(7)) for ending in ("png", "jpg")]
    valid = [*copies, *twins, train[0]]

    found = find_originals(read_thumbnails(train + valid), valid, train)

    assert found == dict.fromkeys(copies, train[2]) | {train[0]: train[0]}


def test_the_index_finds_copies_among_thousands():
    rng = np.random.default_rng(0)
    originals = rng.integers(20, 200, (3000, 3, 16, 16)).repeat(2, axis=2).repeat(2, axis=3)
    copies = 1.2 * originals[:300, :, :, ::-1] + rng.integers(0, 3, (300, 3, SIDE, SIDE))

    found = find_duplicates(in_memory(np.concatenate([originals, copies])))

    assert found == [[str(row), str(3000 + row)] for row in range(300)]


def test_a_fixed_camera_costs_a_few_comparisons_for_each_frame(monkeypatch):
    rng, compared, real = np.random.default_rng(0), [], duplicates.are_copies
    still = rng.integers(20, 200, (3, SIDE, SIDE)) + rng.integers(0, 3, (600, 3, SIDE, SIDE))
    monkeypatch.setattr(
        duplicates, "are_copies", lambda a, b: compared.append(len(a)) or real(a, b)
    )

    found = find_duplicates(in_memory(still))

    assert max(map(len, found)) > 500 and sum(compared) < 6 * 600
