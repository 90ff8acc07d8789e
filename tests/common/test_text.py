"""Bytes become the letters that were meant, and a guess is never silent."""

import warnings
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TINY_DETECTOR, cfg_text

from darkcli import DarkcliError, DarkcliWarning
from darkcli.common.text import lines_of
from darkcli.darknet.bundled import COCO_NAMES

pytestmark = pytest.mark.lowest
LEGACY = [
    ("gbk", "GB18030", ["行人", "自行车"]),
    ("big5", "Big5", ["行人", "腳踏車"]),
    ("cp932", "Shift JIS", ["歩行者", "自転車"]),
    ("cp949", "Windows-949", ["사람", "자전거"]),
    ("cp1252", "Windows-1252", ["Fußgänger", "vélo"]),
    ("cp1252", "Windows-1252", ["BMW", "Citroën"]),
    ("cp1251", "Windows-1251", ["человек", "велосипед"]),
    ("cp1253", "Windows-1253", ["άνθρωπος", "ποδήλατο"]),
    ("cp1254", "Windows-1254", ["trafik ışığı", "yaya geçidi"]),
    ("cp1250", "Windows-1250", ["człowiek", "ciężarówka"]),
    ("cp874", "Windows-874", ["คน", "จักรยาน"]),
    ("cp1256", "Windows-1256", ["شخص", "دراجة"]),
]


@pytest.mark.parametrize("codec, title, names", LEGACY)
@pytest.mark.parametrize("ending", [b"", b"\r\n"])
def test_a_code_page_is_read_and_named(codec, title, names, ending):
    with pytest.warns(DarkcliWarning, match=f"a.names .*{title}.*UTF-8 settles it") as said:
        assert lines_of("\r\n".join(names).encode(codec) + ending, "names", "a.names") == names
    assert len(said) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("names", [names for _, _, names in LEGACY])
@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_unicode_is_no_guess(codec, names):
    assert lines_of(("\ufeff" + "\n".join(names)).encode(codec), "names", "a.names") == names


@given(st.sampled_from([b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"]), st.binary())
def test_any_bytes_give_lines_or_a_message(mark, data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DarkcliWarning)
        try:
            assert all(isinstance(line, str) for line in lines_of(mark + data, "names", "a"))
        except DarkcliError as error:
            assert "not names" in error.message


@pytest.mark.parametrize("codec, title, names", LEGACY)
def test_retarget_finds_a_name_by_the_letters_that_were_meant(
    darkcli, detector, codec, title, names
):
    Path("tiny.names").write_bytes("\n".join(names).encode(codec))
    result = darkcli("retarget", detector, "--keep", f"{names[1]},0", "-o", "new")
    assert Path("new/tiny.names").read_text(codec).splitlines() == names[::-1]
    assert result.stderr.count(title) == 1


@pytest.mark.parametrize(
    "mark, comment",
    [
        (b"", "类别数量".encode("gbk")),
        (b"", "学習の設定です".encode("cp932") + b"\x87\x90\xfa\x5b"),  # each has a twin code
        (b"", b"caf\xe9 \x81\x8d"),  # no letters of any encoding
        (b"\xef\xbb\xbf", b"gr\xf6\xdfer"),
    ],
)
def test_an_edited_cfg_keeps_every_other_byte(darkcli, here, mark, comment):
    body = cfg_text(TINY_DETECTOR).encode().replace(b"width=32", b"width=32 # " + comment)
    data = mark + b"# " + comment + b"\n" + body
    Path("m.cfg").write_bytes(data)
    darkcli("retarget", "m.cfg", "--set", "net.width=64", "-o", "new")
    assert Path("new/m.cfg").read_bytes() == data.replace(b"width=32", b"width=64")


def test_a_big_endian_cfg_stays_so_when_edited(darkcli, here):
    text = "\ufeff" + cfg_text(TINY_DETECTOR)
    Path("m.cfg").write_bytes(text.encode("utf-16-be"))
    darkcli("retarget", "m.cfg", "--set", "net.width=64", "-o", "new")
    wanted = text.replace("width=32", "width=64").encode("utf-16-be")
    assert Path("new/m.cfg").read_bytes() == wanted


def test_bytes_that_are_no_letters_are_warned_of():
    with pytest.warns(DarkcliWarning, match="no letters"):
        lines = lines_of(b"\xef\xbb\xbfcaf\xe9\ndog\n\x1a", "names", "a.names")
    assert lines == ["caf\ufffd", "dog"]


@pytest.mark.parametrize("codec, title, names", LEGACY)
@pytest.mark.parametrize(
    "before, ending",
    [(COCO_NAMES.read_bytes(), b""), (b"", b"\n\x1a")],
    ids=["among English names", "before Ctrl-Z"],
)
def test_a_file_that_may_be_misread_is_warned_of(codec, title, names, before, ending):
    with pytest.warns(DarkcliWarning, match="UTF-8 settles it"):
        lines = lines_of(before + "\n".join(names).encode(codec) + ending, "names", "a.names")
    assert lines[:-2] == before.decode().splitlines()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("first", ["BMW", "BMW X5 (2019)", "MZ", "RIFF", "PK", "+/v8"])
def test_a_name_that_starts_like_a_signature_is_text(first):
    names = [first, "Škoda Octavia", "Citroën Berlingo"]
    assert lines_of("\n".join(names).encode(), "names", "a.names") == names
