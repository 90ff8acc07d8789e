"""Lists of pictures, also of projects that have moved, and folders."""

import io
import os
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from darkcli.errors import DarkcliError, DarkcliWarning
from darkcli.project import lists
from darkcli.project.lists import Listed, numbered_paths, read_list, stream_list
from darkcli.project.pictures import pictures_in

pytestmark = pytest.mark.usefixtures("here")


def make(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def found(lines, listing="list.txt"):
    make(listing)
    Path(listing).write_text("\n".join(lines))
    return [listed.path.replace(os.sep, "/") for listed in read_list(listing)]


def test_lines_keep_their_numbers_and_their_text():
    make("a/1.png")
    Path("list.txt").write_bytes(b'\r\n "a\\1.png" \r\n\r\na/2.png\r\n\x1a')
    first, second = read_list(Path("list.txt"))
    assert first[:2] == (2, "a\\1.png") and os.path.samefile(first.path, "a/1.png")
    assert second == Listed(4, "a/2.png", "a/2.png")


@pytest.mark.parametrize(("listing", "notes"), [("copy/l.txt", 1), ("l.txt", 0), ("data/l.txt", 0)])
def test_namesakes_beside_the_list_are_pointed_out(listing, notes, caplog):
    make("a/1.png", "a/2.png", "copy/a/1.png", "copy/a/2.png")
    with caplog.at_level("INFO", "darkcli"):
        assert found(["a/1.png", "a/2.png"], listing) == ["a/1.png", "a/2.png"]
    assert caplog.text.count("a/1.png is read and not copy") == len(caplog.records) == notes


def test_paths_count_from_the_lists_folder_if_not_from_here():
    make("data/a/1.png", "data/2.png")
    assert found(["a/1.png", "2.png", "3.png"], "data/l") == ["data/a/1.png", "data/2.png", "3.png"]


@pytest.mark.parametrize(
    "lines",
    [
        ["a/2.png"],
        ["a/1.png", "a/2.png"],
        ["a/1.png", "gone/2.png"],
        ["a/1.png", "/gone/b/2.png"],
        ["/gone/2.png", "/gone/3.png"],
        ["/gone/b/2.png", "/gone/b/3.png", "/gone/b/4.png"],
    ],
)
def test_a_missing_picture_is_not_replaced_by_a_namesake(lines):
    make("a/1.png", "2.png", "b/2.png", "data/2.png")
    assert found(lines) == found(lines, "data/list.txt") == lines


@pytest.mark.parametrize("listing", ["list.txt", "data/list.txt", "data/lists/list.txt"])
@pytest.mark.parametrize(
    "old", ["/content/darknet/", "C:\\Users\\Jo Li\\", "\\\\server\\share\\", "build/x64/", "../x/"]
)
def test_a_moved_project_is_found_and_said_once(old, listing, caplog):
    names = ["data/a/1.png", "data/a/2.png", "data/b/1.png", "data/b/c/1.png"]
    make(*names, "data/3.png", "data/b/3.png")
    lines = [old + name for name in (*names, "data/a/3.png")]
    if "\\" in old:
        lines = [line.replace("/", "\\") for line in lines]
    with caplog.at_level("INFO", "darkcli"):
        assert found(lines, listing) == [*names, lines[-1]]
    assert len(caplog.messages) == 1 and old.replace("\\", "/") in caplog.text


def test_pictures_handed_over_beside_their_list():
    make("data/1.png", "data/2.png")
    assert found(["/old/1.png", "/old/2.png"], "data/list.txt") == ["data/1.png", "data/2.png"]


def test_a_folder_of_the_same_name_beats_more_namesakes():
    make("valid/1.png", "valid/2.png", "1.png", "2.png", "3.png")
    lines = [f"/old/valid/{i}.png" for i in (1, 2, 3)]
    assert found(lines) == ["valid/1.png", "valid/2.png", lines[2]]


def test_two_equally_good_places_are_named_and_neither_is_taken():
    make("obj/1.png", "data/obj/1.png")
    with pytest.raises(DarkcliError, match="equally well"):
        found(["/old/obj/1.png"], "data/list.txt")


@pytest.mark.filterwarnings("ignore:.*taken as a guess")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\0"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "gbk"])
def test_a_stream_reads_as_a_file_does(codec, end):
    names = ["set/a b.png", "set/\u5706\u5f62\u548c\u6b63\u65b9\u5f62.png"]
    make(*names)
    data = "".join(f"/old/{name}{end}" for name in names).encode(codec)
    Path("list.txt").write_bytes(data)
    streamed = [line for batch in stream_list(io.BytesIO(data), "-") for line in batch]
    assert [listed.path for listed in streamed] == names and streamed == read_list("list.txt")


def test_names_between_nuls_are_taken_as_they_are():
    Path("list.txt").write_bytes(b' a\nb.png\0"c".png \0')
    assert [listed.path for listed in read_list("list.txt")] == [" a\nb.png", '"c".png ']


def test_a_name_that_is_no_utf8_is_opened_by_its_bytes():
    try:
        make(name := os.fsdecode(b"caf\xe9.png"))
    except (OSError, UnicodeError):
        pytest.skip("this system's names are Unicode")
    Path("list.txt").write_bytes(b"caf\xe9.png\r\n")
    assert read_list("list.txt")[0].path == name


@given(
    st.lists(st.from_regex(r"[a-z\xe9/]{1,9}\.png", fullmatch=True), min_size=2, max_size=9),
    st.sampled_from(["\n", "\r\n", "\0"]),
    st.integers(1, 20),
)
def test_where_a_pipe_cuts_the_text_does_not_matter(names, end, step):
    data = end.join(["first.png", *names]).encode()
    pieces = [data[:9], *(data[i : i + step] for i in range(9, len(data), step))]
    lines = [line for batch in numbered_paths(pieces, "-") for line in batch]
    assert lines == list(enumerate(["first.png", *names], 1))


@pytest.mark.filterwarnings("ignore::darkcli.errors.DarkcliWarning")
@given(st.lists(st.binary(min_size=1, max_size=30), max_size=4))
def test_any_bytes_give_paths_or_a_clear_error(pieces):
    with suppress(DarkcliError):
        assert all(path for batch in numbered_paths(pieces, "-") for _, path in batch)


@pytest.mark.parametrize(
    "piece, words",
    [
        (bytes(4096), "binary file"),
        (bytes(range(255, -1, -1)) * 16, "binary file"),
        (b"PK\x03\x04" * 1024, "zip archive"),
        (b"a" * 40_000, "32,768 letters"),
    ],
    ids=["zeros", "binary", "zip", "one line"],
)
def test_what_is_no_list_is_refused_by_its_first_piece(piece, words):
    pieces = iter([piece] * 3)
    with pytest.raises(DarkcliError, match=words):
        list(numbered_paths(pieces, "-"))
    assert len(list(pieces)) == 2


@pytest.mark.parametrize("limit", ["MAX_LIST_BYTES", "MAX_LIST_PATHS"])
def test_a_list_has_limits(monkeypatch, limit):
    monkeypatch.setattr(lists, limit, 10)
    with pytest.raises(DarkcliError, match="over the limit"):
        found(["a.png"] * 11)


def test_folders_come_in_natural_order():
    names = ["1.pnm", "2.JPG", "10.avif", "a2/x.png", "a10/x.png", "B9.png", "b10.png"]
    make(*(f"set/{name}" for name in [*names, ".hidden.png", ".git/x.png", "1.txt", "x.npy"]))
    assert pictures_in("set", recursive=True) == [str(Path("set", name)) for name in names]
    assert pictures_in("set") == [str(Path("set", name)) for name in names if "/" not in name]


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_links_are_followed_but_not_in_circles():
    make("set/a.png", "more/b.png")
    os.symlink("../more", "set/more")
    os.symlink("../set", "more/back")
    assert pictures_in("set", recursive=True) == ["set/a.png", "set/more/b.png"]


def test_pictures_that_cannot_be_read_are_not_passed_over_in_silence():
    make("set/a.png", "set/b.HEIC", "set/c.dng")
    with pytest.warns(DarkcliWarning, match=r"2 files .*b\.HEIC: \.dng, \.heic"):
        assert len(pictures_in("set")) == 1
