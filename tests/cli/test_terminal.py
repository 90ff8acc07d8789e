"""What a person sees: the commands in a pseudo-terminal, beside the same ones in a pipe."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from support import TINY_DETECTOR, write_cfg

pytestmark = [
    pytest.mark.lowest,
    pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal"),
]
BAR, RULE = "\u2501", "\u2500"


@pytest.fixture
def screen(here):
    """Runs a command, and returns all that it sends to a terminal of that many columns."""

    def run(*args, columns=80, **variables):
        ours, theirs = os.openpty()
        env = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
        env |= {"TERM": "xterm", "COLUMNS": str(columns), "PYTHONUTF8": "1", **variables}
        command, data = [sys.executable, "-m", "darkcli", *args], b""
        with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env):
            os.close(theirs)
            with suppress(OSError):  # how Linux says that the other end is closed
                while part := os.read(ours, 65536):
                    data += part
        os.close(ours)
        return data.decode().replace("\r\n", "\n")

    return run


def plain(text):
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def numbers(text):
    return sorted(re.findall(r"\d+", text))


@pytest.mark.parametrize("name", ["yolov3", "yolov4", "yolov4-tiny", "yolov2-tiny"])
def test_at_80_columns_nothing_overflows_or_is_cut(darkcli, screen, name):
    args = ("summary", name, "--stride", "--receptive-field")
    shown = plain(screen(*args))
    assert max(map(len, shown.splitlines())) <= 80
    assert numbers(shown) == numbers(darkcli(*args).output)


def test_too_narrow_a_terminal_still_gets_every_number(darkcli, screen, detector):
    assert numbers(plain(screen("summary", columns=30))) == numbers(darkcli("summary").output)


def test_bars_follow_the_shares_and_totals_stand_apart(screen, detector):
    lines = plain(screen("summary", columns=100)).splitlines()
    shares = [(re.search(r"([\d.]+)%", line), line) for line in lines]
    rows = [(float(found[1]), line.count(BAR)) for found, line in shares if found]
    most, longest = max(rows)
    assert len(rows) == 4 and longest > 10
    assert all(abs(length - longest * share / most) < 1 for share, length in rows)
    first_total = next(i for i, line in enumerate(lines) if line.startswith("Parameters"))
    assert set(lines[first_total - 1]) == {RULE}


def test_a_pipe_gets_one_plain_line_for_each_row(darkcli):
    text = darkcli("summary", "yolov4", env={"COLUMNS": "40", "FORCE_COLOR": "1"}).stdout
    assert text.isascii() and "\x1b" not in text
    assert [line.split()[0] for line in text.splitlines()[2:164]] == list(map(str, range(162)))


def test_severities_have_colours_and_defaults_are_dim(screen):
    write_cfg("m.cfg", TINY_DETECTOR.replace("filters=14", "filters=15 strid=1", 1))
    shown = screen("check", "m.cfg")
    assert "\x1b[1;31merror H001" in shown and "\x1b[1;33mwarning K001" in shown
    assert ";31m" not in screen("check", "m.cfg", NO_COLOR="1")
    assert re.search(r"\x1b\[2m +defaults:", screen("parse", "m.cfg"))


def test_a_files_text_is_neither_markup_nor_control(screen, detector):
    Path("tiny.names").write_text("[red]a:smile:\n\x1b]0;b\x07\n")
    shown = screen("detect", "picture.png")
    assert "[red]a:smile:" in shown and r"\x1b]0;b\x07" in shown and "\x07" not in shown


def test_a_terminal_without_unicode_gets_plain_bars(screen, detector):
    shown = plain(screen("summary", PYTHONIOENCODING="ascii"))
    assert "####" in shown and "\\u" not in shown


def test_a_terminal_gets_text_and_never_bytes(screen):
    command = ["tensor", "make", "2", "--value", "7"]
    assert ["0", "7", "7"] in map(str.split, plain(screen(*command)).splitlines())
    refused = screen(*command, "-o", "-")
    assert "not written to a terminal" in refused and "NUMPY" not in refused
