"""Darknet's label files, as people save them."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from darkcli import DarkcliError, DarkcliWarning, read_dataset

CLEAN = "1 0.5 0.25 0.2 0.1\n0 0.125 0.75 0.25 0.5\n"
NAMES = ["cat", "hot dog"]
SAVED_AS = {
    "clean": (CLEAN, None),
    "crlf, tabs and blank lines": (CLEAN.replace(" ", "\t").replace("\n", " \r\n\r\n"), None),
    "cr": (CLEAN.replace("\n", "\r"), None),
    "one line": (CLEAN.replace("\n", " "), None),
    "exponents": (CLEAN.replace("0.5", "5e-01").replace("0.1\n", ".1\n"), None),
    "bom": (CLEAN.encode("utf-8-sig"), "byte-order mark"),
    "utf-16": (CLEAN.encode("utf-16"), "UTF-16"),
    "commas": (CLEAN.replace(" ", ","), "commas"),
    "commas and blanks": (CLEAN.replace(" ", ", "), "commas"),
    "decimal commas": (CLEAN.replace(".", ","), "decimal commas"),
    "a German spreadsheet": (CLEAN.replace(".", ",").replace(" ", ";"), "semicolons"),
    "quoted": ('"1","0,5","0,25","0,2","0,1"\n"0","0.125","0.75","0.25","0.5"', "quotes"),
    "float classes": (CLEAN.replace("1 0.5", "1.0 0.5").replace("\n0 ", "\n0e+00 "), "like 1.0"),
    "comments": (f"# class x y w h\n{CLEAN}", "comments"),
    "names": (CLEAN.replace("1 0.5", "hot dog 0.5").replace("\n0 ", "\nCat "), "names"),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_labels_as_people_save_them_read_like_clean_ones(picture, caplog, how):
    text, oddity = SAVED_AS[how]
    paths = [picture(f"{name}.png", text) for name in "ab"]
    with caplog.at_level("INFO", "darkcli"):
        found = read_dataset(paths, names=NAMES).splits[0].pictures[1]
    assert found.class_ids.tolist() == [1, 0]
    assert found.boxes.tolist() == [[0.5, 0.25, 0.2, 0.1], [0.125, 0.75, 0.25, 0.5]]
    assert len(caplog.messages) == (oddity is not None)
    assert all(oddity in text and "in 2 files" in text for text in caplog.messages)


@pytest.mark.parametrize(
    "line, says",
    [
        ("2 0.5 0.5 0.2 0.2", "class 2 is not one of the classes.*count from 0"),
        ("-1 0.5 0.5 0.2 0.2", "class -1"),
        ("0.5 0.5 0.5 0.2 0.2", "not a whole number"),
        ("cot 0.5 0.5 0.2 0.2", "did you mean cat"),
        ("1 80 60 30 24", "pixels"),
        ("1 0.5 0.5 -0.2 0.2", "negative size"),
        ("1 1.5 0.5 0.2 0.2", "wholly outside"),
        ("1 0.5 0.5 1e999 0.2", "infinity"),
        ("1 nan 0.5 0.2 0.2", '"nan" is not a number'),
        ("1 0.5 0.5 0.2", "4 numbers"),
        ("1 0.5 0.5 0.2 0.2 0.93", "sixth"),
        ("1 0.1 0.1 0.5 0.1 0.3 0.4", "polygon"),
        ("1,0,5,0,5,0,2,0,2", "9 numbers.*decimal"),
    ],
)
def test_what_is_ambiguous_or_impossible_is_an_error_with_its_line(picture, line, says):
    with pytest.raises(DarkcliError, match=says) as caught:
        read_dataset(picture("a.png", f"{CLEAN}\n{line}\n"), names=NAMES)
    assert (caught.value.file, caught.value.line) == ("a.txt", 4)


def test_the_error_counts_the_other_bad_files(picture):
    with pytest.raises(DarkcliError, match="2 more files"):
        read_dataset([picture(f"{name}.png", "1 80 60 30 24") for name in "abc"])


def test_odd_boxes_are_kept(picture):
    with pytest.warns(DarkcliWarning, match="no size"):
        found = read_dataset(picture("a.png", "0 0.5 0.5 0 0.2\n0 1.05 0.5 0.3 1.2\n"))
    assert found.splits[0].pictures[0].boxes.tolist() == [[0.5, 0.5, 0, 0.2], [1.05, 0.5, 0.3, 1.2]]


def test_a_label_file_has_a_limit(picture):
    with pytest.raises(DarkcliError, match="16 MiB"):
        read_dataset(picture("a.png", b" " * (2**24 + 1)))


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.binary(max_size=60) | st.text('019.,;e- \n"#a\t', max_size=40).map(str.encode))
def test_any_bytes_give_boxes_or_a_message(picture, data):
    if not Path("a.png").exists():
        picture("a.png")
    Path("a.txt").write_bytes(data)
    try:
        boxes = read_dataset("a.png").splits[0].pictures[0].boxes
    except DarkcliError as error:
        assert error.file == "a.txt"
    else:
        assert ((boxes > -1) & (boxes <= 2)).all()
