"""Label files are read as C's fscanf reads them, and any bytes give findings and no crash."""

import ctypes
import platform

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.label_examples import write, write_labelled_project

import darkcli
from darkcli.tools.check.labelled.scanning import scan

WORDS = ["0", "1", "15", "-1", "+2", "0.5", ".25", "1.", "1.0", "2e-1", "1e+00", "-0.75", "0x1p-2"]
ODD = ["cat", ",", ";", "#", "\ufeff", "\xa0", "\0", "1,5", "0.5.5", "1-2", "inf", "nan"]
BLANKS = st.sampled_from([" ", " ", " ", "\t", "\n", "\r\n", "\r", "\x0c"])
NUMBERS = st.sampled_from(WORDS)
BOXES = st.tuples(st.sampled_from(WORDS[:5]), *[NUMBERS] * 4).map(lambda box: " ".join(box) + "\n")
PIECES = BOXES | st.tuples(NUMBERS | st.sampled_from(ODD), BLANKS).map("".join)
TEXTS = st.lists(PIECES, max_size=12).map(lambda pieces: "".join(pieces).encode())
QUICK = settings(
    deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def read_by_c(data):
    libc, boxes = ctypes.CDLL(None), []
    class_id, used, floats = ctypes.c_int(), ctypes.c_int(), [ctypes.c_double() for _ in range(4)]
    fields = [ctypes.byref(field) for field in (class_id, *floats, used)]
    while libc.sscanf(data, b"%d %lf %lf %lf %lf%n", *fields) == 5:
        boxes.append((class_id.value, *(field.value for field in floats)))
        data = data[used.value :]
    return boxes


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs the GNU C library")
@settings(QUICK, max_examples=400)
@given(TEXTS)
def test_the_boxes_are_those_that_c_reads(data):
    boxes, _, garbled = scan(data)

    assert sorted(repr(box[1:]) for box in boxes + garbled) == sorted(map(repr, read_by_c(data)))


@settings(QUICK, max_examples=60)
@given(TEXTS | st.binary(max_size=60), st.sampled_from(["train/1.txt", "train.txt", "valid/0.png"]))
def test_any_bytes_are_judged(here, data, path):
    files = write_labelled_project()
    write(path, data)

    result = darkcli.check(*files, select="P,A,C")

    assert result.failures == []
    assert result.diagnostics or path == "train/1.txt"


@pytest.mark.parametrize("text", ["9" * 50_000, "0 " * 50_000 + "x", " " * 100_000 + "x"], ids=len)
def test_very_long_numbers_and_lines_are_judged(here, text):
    files = write_labelled_project()
    write("train/1.txt", f"{text} .5 .5 .1 .1\n")

    assert darkcli.check(*files, select="A").diagnostics


@settings(QUICK, max_examples=60)
@given(
    st.permutations([f"train/{number}.png" for number in range(3)]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
)
def test_a_list_has_the_same_pictures_however_it_is_saved(here, paths, ending, encoding, ended):
    files = write_labelled_project()
    write("train.txt", (ending.join(paths) + (ending if ended else "")).encode(encoding))

    result = darkcli.check(*files, select="P,A,C")

    assert result.checked[0].pictures == 3 + 2
    darknet_reads_it = encoding == "utf-8" and ending != "\r"
    assert {d.code for d in result.diagnostics} == (set() if darknet_reads_it else {"P102"})
