"""A file of fixes does the same after a spreadsheet has saved it, or is refused by its row."""

import csv
import io
import shutil
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from PIL import Image

from darkcli import DarkcliError, read_dataset
from darkcli.common.text import printable
from darkcli.dataset.fixes import apply_fixes
from darkcli.dataset.fixes_file import Fix, checksum_of, fixes_bytes, read_fixes

NAMES = ["0004", "=cmd", "Käfer; grün"]
A, B, C = [0.2, 0.2, 0.123456, 0.2], [0.7, 0.2, 0.2, 0.2], [0.2, 0.7, 0.2, 0.2]
NEW, MOVED = [0.7, 0.7, 0.1, 0.1], [0.8, 0.25, 0.2, 0.2]
OLD = [(0, A), (1, B), (2, C), (2, C)]
FIXED = [(1, A), (1, MOVED), (2, C), (2, NEW)]
PICTURE = "set/b/1-2.png"
QUICK = settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def label(path, labels):
    lines = (" ".join(map(str, [class_id, *box])) + "\n" for class_id, box in labels)
    Path(path).with_suffix(".txt").write_text("".join(lines))


@pytest.fixture
def fixes(tmp_path, monkeypatch):
    """One of each action, for the second of two pictures with the same name and labels."""
    monkeypatch.chdir(tmp_path)
    for folder, colour in (("a", "red"), ("b", "blue")):
        Path("set", folder).mkdir(parents=True)
        Image.new("RGB", (8, 8), colour).save(f"set/{folder}/1-2.png")
        label(f"set/{folder}/1-2.png", OLD)
    own = {"picture": PICTURE, "checksum": checksum_of(PICTURE), "confidence": 0.875}
    return [
        Fix(action="add", name=NAMES[2], box=NEW, **own),
        Fix(action="relabel", name=NAMES[1], box=A, old_name=NAMES[0], old_box=A, **own),
        Fix(action="move", name=NAMES[1], box=MOVED, old_name=NAMES[1], old_box=B, **own),
        Fix(action="drop", name=NAMES[2], box=C, old_name=NAMES[2], old_box=C, **own),
    ]


def applied(data, source="set"):
    Path("fixes.csv").write_bytes(data if isinstance(data, bytes) else fixes_bytes(data))
    dataset, _ = apply_fixes(read_dataset(source, names=NAMES), "fixes.csv")
    return [list(zip(p.class_ids.tolist(), p.boxes.tolist())) for p in dataset.splits[0].pictures]


def rows_of(fixes):
    return list(csv.reader(fixes_bytes(fixes).decode("utf-8-sig").splitlines()))


def saved(rows, delimiter=",", encoding="utf-8"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().encode(encoding)


def test_each_action_is_applied_and_counted_on_a_copy(fixes):
    assert applied(fixes) == [OLD, FIXED]
    Path("fixes.csv").write_bytes(fixes_bytes(fixes[1:]))
    dataset = read_dataset("set", names=NAMES)
    assert apply_fixes(dataset, "fixes.csv")[1] == {"add": 0, "relabel": 1, "move": 1, "drop": 1}
    assert dataset.splits[0].pictures[1].class_ids.tolist() == [0, 1, 2, 2]
    assert applied([]) == [OLD, OLD]


def test_the_first_version_of_the_file_opens(fixes):
    text = (
        "action,confidence,picture,class,box,old_class,old_box,checksum,version\r\n"
        "relabel,0.875,set/b/1-2.png,'=cmd,0.200000 0.200000 0.123456 0.200000,"
        f"'0004,0.200000 0.200000 0.123456 0.200000,{fixes[0].checksum},v1\r\n"
    )
    assert fixes_bytes(fixes[1:2]) == text.encode("utf-8-sig")
    assert applied(text.encode("utf-8-sig"))[1] == [(1, A), *OLD[1:]]


SPREADSHEETS = {
    "semicolons": lambda rows: saved(rows, ";", "utf-8-sig"),
    "unicode text": lambda rows: saved(rows, "\t", "utf-16"),
    "commas": lambda rows: saved([[c.replace("0.", "0,") for c in r] for r in rows], ";"),
    "sorted with the header": lambda rows: saved(rows[::-1]),
    "other columns": lambda rows: saved([["", *row[::-1], "note"] for row in rows], "\t"),
    "no confidence": lambda rows: saved([row[:1] + row[2:] for row in rows]),
    "title and gaps": lambda rows: saved([["My fixes"], [], *rows, [""] * 9], ";"),
    "quotes taken off": lambda rows: saved([[c.lstrip("'") for c in row] for row in rows]),
    "macOS": lambda rows: normalize("NFD", saved(rows).decode()).encode(),
    "one column": lambda rows: saved([[saved([row]).decode().strip()] for row in rows], ";"),
}


@pytest.mark.parametrize("way", SPREADSHEETS)
def test_as_spreadsheets_save_it(fixes, way):
    assert applied(SPREADSHEETS[way](rows_of(fixes))) == [OLD, FIXED]


def test_a_picture_is_found_after_its_folders_were_renamed(fixes):
    shutil.move("set", "moved")
    shutil.move("moved/a", "moved/c")
    shutil.move("moved/b", "moved/a")
    windows = [replace(fix, picture="D:\\old\\c\\1-2.png") for fix in fixes]
    assert applied(fixes, "moved") == applied(windows, "moved") == [FIXED, OLD]


def test_a_namesake_is_never_taken_for_the_picture(fixes):
    with pytest.raises(DarkcliError, match=r"row 2: set/b/1-2.png has changed, or is not in"):
        applied(fixes, "set/a")
    by_path = [replace(fix, checksum="") for fix in fixes]
    assert applied(by_path) == [OLD, FIXED]
    with pytest.raises(DarkcliError, match="not among the pictures"):
        applied(by_path, "set/a")
    shutil.copy(PICTURE, "set/a")
    assert applied(fixes) == [OLD, FIXED]
    with pytest.raises(DarkcliError, match="could be"):
        applied([replace(fixes[0], picture="1-2.png")])


def test_a_picture_without_a_label_file_gets_its_box(fixes):
    Path("set/b/1-2.txt").unlink()
    Path("fixes.csv").write_bytes(fixes_bytes(fixes[:1]))
    with pytest.warns(match="no labels"):
        dataset, _ = apply_fixes(read_dataset("set", names=NAMES), "fixes.csv")
    picture = dataset.splits[0].pictures[1]
    assert not picture.unlabelled and picture.boxes.tolist() == [NEW]


@pytest.mark.parametrize(
    ("row", "labels"),
    [
        (2, [*OLD, (2, [0.71, 0.7, 0.1, 0.1])]),
        (2, [*OLD, (0, NEW)]),
        (3, [(2, A), *OLD[1:]]),
        (3, [(0, [0.201, *A[1:]]), *OLD[1:]]),
        (3, [*OLD, (1, A)]),
        (4, [OLD[0], *OLD[2:]]),
        (5, OLD[:3]),  # the one that is left is no repeat
    ],
)
def test_a_label_that_has_changed_since_is_an_error(fixes, row, labels):
    label(PICTURE, labels)
    with pytest.raises(DarkcliError, match=f"row {row}: .*changed"):
        applied(fixes)


def test_other_labels_may_change(fixes):
    label(PICTURE, [(0, [0.5, 0.5, 0.1, 0.1]), *OLD])
    assert applied(fixes)[1][1:] == FIXED


@pytest.mark.parametrize("place", range(4))
def test_two_rows_for_one_object_are_an_error(fixes, place):
    with pytest.raises(DarkcliError, match=f"row 6: it conflicts with row {place + 2}"):
        applied([*fixes, fixes[place]])


def test_three_equal_labels_lose_two_in_any_order(fixes):
    label(PICTURE, [(2, C)] * 3)
    drop, relabel = fixes[3], replace(fixes[3], action="relabel", name=NAMES[0])
    for rows in ([drop, drop, relabel], [relabel, drop, drop], [drop, relabel, drop]):
        assert applied(rows)[1] == [(0, C)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b",v1", b",v2", "row 2: its version is v2.*upgrade.*"),
        (b"move,", b"no,", 'row 4: the action is "no"'),
        (b"old_box", b"was", "lacks old_box"),
        (b"0.800000 ", b"", "row 4: .* is not a box"),
        (b"0.800000", b"nan", "row 4: .*NaN"),
        (b"'=cmd", b"#NAME?", "row 3: .*not one of the classes.*row 4 cannot be applied either"),
        (b"action", b"PK\x03\x04\0", "not a table of fixes"),
    ],
)
def test_a_spoilt_file_is_refused_by_its_cause(fixes, old, new, message):
    with pytest.raises(DarkcliError, match=message):
        applied(fixes_bytes(fixes).replace(old, new))


def test_the_size_has_a_limit(fixes):
    with pytest.raises(DarkcliError, match="16 MiB"):
        applied(fixes_bytes(fixes) + b"\n" * 2**24)


TEXT = st.text(min_size=1).filter(lambda text: text == normalize("NFC", text.strip()))


@QUICK
@given(picture=TEXT, name=TEXT, delimiter=st.sampled_from(",;\t"))
def test_any_text_stays_text_and_comes_back(fixes, picture, name, delimiter):
    assume(normalize("NFC", printable(picture + name)) == printable(picture + name))
    rows = rows_of([replace(fixes[1], picture=picture, name=name)])
    assert len(rows) == 2 and all(cell[0] == "'" or cell[0].isalnum() for cell in rows[1])
    Path("fixes.csv").write_bytes(saved(rows, delimiter, "utf-8-sig"))
    fix = read_fixes("fixes.csv")[2]
    assert (fix.picture, fix.name, fix.old_box) == (printable(picture), printable(name), A)


@QUICK
@given(start=st.integers(0, 600), length=st.integers(0, 30), junk=st.binary(max_size=6))
def test_a_damaged_file_is_refused_or_loses_no_other_label(fixes, start, length, junk):
    data = fixes_bytes(fixes)
    try:
        first, second = applied(data[:start] + junk + data[start + length :])
    except DarkcliError:
        return
    assert first == OLD and 3 <= len(second) <= 5
