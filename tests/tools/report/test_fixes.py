"""Proposed fixes: from spoilt labels, through the page, to a new project."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.reports import PHONE, facts_in, in_sight, overflowing, rectangles, write_noise

import darkcli as library
from darkcli.dataset.fixes_file import read_fixes

BEST = "backup/shapes_final.weights"


def labels(path):
    return np.loadtxt(path, ndmin=2)


def spoil(path, change):
    np.savetxt(path, change(labels(path)), "%d %.6f %.6f %.6f %.6f")


def saved(page):
    with page.expect_download() as download:
        page.click("text=Save fixes.csv")
    download.value.save_as(download.value.suggested_filename)
    return Path("fixes.csv").read_bytes()


def card(page, picture):
    return page.locator(".fix", has_text=picture)


def test_accepted_fixes_undo_what_was_spoilt(darkcli, report, shapes):
    Path("valid").rename("Secret Buyer")
    Path("valid.txt").write_text(Path("valid.txt").read_text().replace("valid/", "Secret Buyer/"))
    lone = [Path(f"Secret Buyer/00{n}.txt") for n in (49, 48, 24, 46)]  # each of one plain object
    changes = {
        "Add": lambda rows: rows[:0],
        "Change": lambda rows: [[(rows[0, 0] + 1) % 3, *rows[0, 1:]]],
        "Move": lambda rows: rows * [1, 1, 1, 0.6, 0.6],
        "Drop": lambda rows: np.vstack([rows, rows * [1, 1, 1, 0.9, 1]]),
    }
    sound = {path: labels(path) for path in lone}
    for path, change in zip(sound, changes.values()):
        spoil(path, lambda rows, change=change: np.reshape(change(rows), (-1, 5)))
    page = report("--eval", "shapes.data", BEST, "-j1", window=PHONE)
    assert "model-labelled" in page.inner_text("#fixes")
    assert "Secret" not in Path("r.html").read_text("utf-8")
    assert page.is_disabled("text=Save fixes.csv")
    for path, verb in zip(sound, changes):
        assert card(page, path.stem).inner_text().startswith(verb)
        card(page, path.stem).get_by_text("Accept").click()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    moved = card(page, lone[2].stem).locator(".box")
    now, proposed = rectangles(moved)
    assert now["width"] / proposed["width"] == pytest.approx(0.6, abs=0.08)

    page.reload()
    assert "4 accepted, 0 rejected, 1 undecided" in page.inner_text("#fixes")
    darkcli("eval", "shapes.data", BEST, "-j1", "--fixes", "all.csv")
    rows = Path("all.csv").read_bytes().replace(b"Secret Buyer/", b"'").splitlines(keepends=True)
    assert saved(page) == b"".join(row for row in rows if b"0025.png" not in row)
    darkcli(*shlex.split(page.inner_text("#fixes .command code"))[1:])
    for path, rows in sound.items():
        (fixed,) = Path("fixed").glob(f"**/val*/**/{path.name}")
        assert labels(fixed) == pytest.approx(rows, abs=0.04)


def repeat_labels():
    for path in Path("valid").glob("*.txt"):
        path.write_text(path.read_text() * 2)


def test_by_keyboard(report, shapes):
    repeat_labels()
    page = report("--eval", "shapes.data", BEST, "-j1")
    shown = facts_in()["fixes"]["shown"]
    page.locator("#worst button").last.focus()
    for key in ["Tab", "a", "r", "ArrowRight", "a", "A", "ArrowLeft", "u", "Enter"]:
        page.keyboard.press(key)
    assert shown[4]["picture"] in page.inner_text("dialog")
    for key in ["a", "Escape", "End", "r"]:
        page.keyboard.press(key)
    assert in_sight(page.locator(".fix").last)
    assert f"2 accepted, 2 rejected, {len(shown) - 4} undecided" in page.inner_text("#fixes")
    page.keyboard.press("Tab")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    lines = Path(download.value.path()).read_text("utf-8-sig").splitlines()
    assert lines[1:] == [shown[0]["line"], shown[3]["line"]]
    page.emulate_media(media="print")
    page.evaluate("new Promise(requestAnimationFrame)")
    assert page.locator(".fix:visible").count() == 12 and overflowing(page) == []


@pytest.mark.parametrize("source", ["shapes.data", "valid.txt", "valid"])
def test_the_command_runs_and_tells_a_picture_from_its_copy(
    darkcli, report, shapes, source, monkeypatch
):
    repeat_labels()
    shutil.copytree("valid", "train", dirs_exist_ok=True)
    shutil.copy("shapes.names", "valid")
    names = ["valid/shapes.names" if source == "valid" else "shapes.names"]
    page = report("--eval", source, "shapes.cfg", *names, BEST, "-j1")
    page.locator(".fix").first.get_by_text("Accept").click()
    monkeypatch.chdir("valid" if source == "valid" else ".")
    saved(page)
    (fix,) = read_fixes("fixes.csv").values()
    assert re.fullmatch(r"valid/\d+\.png", fix.picture)
    words = shlex.split(page.inner_text("#fixes .command code"))
    darkcli(*words[1:])
    assert Path(words[-1], "obj.data").exists()


@pytest.mark.filterwarnings("ignore:1 class does not work")
def test_hundreds_of_proposals_keep_to_the_limit(visit, detector, rng):
    Path("pictures").mkdir()
    for i in range(3):
        write_noise(f"pictures/{i}.bmp", 600, 400, i)
        boxes = [[0, x / 20, y / 11, 0.04, 0.08] for x in range(1, 20) for y in range(1, 11)]
        np.savetxt(f"pictures/{i}.txt", boxes * 2, "%d %.3f %.3f %.3f %.3f")
    written = library.report("tiny.cfg", "r.html", dataset="pictures", checkpoints="tiny.weights")
    fixes = facts_in()["fixes"]
    assert written.bytes < 5_000_000 and 200 < len(fixes["shown"]) < 570 <= fixes["count"]
    said = visit("r.html").inner_text("#fixes .notice")
    assert f"last {fixes['count'] - len(fixes['shown'])}." in said and "--fixes" in said


def test_a_crop_is_of_the_upright_picture_and_its_box_lies_on_the_object(report, detector):
    Path("pictures").mkdir()
    upright, turned = Image.new("RGB", (400, 200)), Image.Exif()
    upright.paste("red", (340, 20, 390, 60))
    turned[0x0112] = 6
    upright.rotate(90, expand=True).save("pictures/1.jpg", exif=turned)
    Path("pictures/1.txt").write_text("0 0.9125 0.2 0.125 0.2\n" * 2)
    page = report("--eval", "tiny.cfg", "tiny.weights", "pictures", "-j1")
    fix = page.locator(".fix", has_text="Drop")
    fix.locator(".box").last.screenshot(path="box.png")
    inside = np.asarray(Image.open("box.png").convert("RGB"))[8:-8, 8:-8]
    assert inside.min(axis=(0, 1))[0] > 200
