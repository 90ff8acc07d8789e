"""A crowded picture can be read, and so can the names of classes and files."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.reports import PHONE, facts_in, in_sight, overflowing, rows_of

from darkcli.tools.evaluate.verdicts import COLOURS

BEST = "backup/shapes_final.weights"


@pytest.fixture
def crowded(report, shapes):
    """The page of one picture, with 20 more squares in its labels than can be found."""
    with open("valid/0004.txt", "a") as labels:
        labels.writelines(f"1 {0.025 + i / 20} 0.03 0.04 0.04\n" for i in range(20))
    return report("--eval", BEST, "valid/0004.png", "shapes.names", "-j1", window=PHONE)


def test_a_crowded_picture_has_a_list_and_switches(crowded):
    page = crowded
    counts = {own["name"]: own["count"] for own in facts_in()["gallery"][0]["verdicts"]}
    page.click("#worst button")
    rows, boxes, tags = (page.locator(f"dialog {q}") for q in (".port button", ".box", ".tag"))
    assert rows.count() == boxes.count() == sum(counts.values()) > 20 and tags.count() == 0

    rows.first.press("End")
    assert rows.last.inner_text() == tags.inner_text() + " hit"
    assert in_sight(rows.last) and in_sight(tags)
    page.click('dialog .box[data-number="3"]')
    assert rows.nth(3).get_attribute("aria-current") and in_sight(rows.nth(3))

    page.get_by_role("checkbox", name="missed").uncheck()
    assert rows.count() == boxes.count() == tags.count() == sum(counts.values()) - counts["missed"]
    page.get_by_role("checkbox", name="missed").check()
    assert page.locator("dialog .box.missed").count() == counts["missed"]


def test_a_printed_caption_names_the_classes(crowded):
    crowded.emulate_media(media="print")
    assert "20 missed: 20\N{NO-BREAK SPACE}square" in crowded.inner_text("#worst figcaption")


@pytest.mark.parametrize("kinds", [["hit", "false alarm"], ["false alarm", "hit"]])
def test_a_hit_and_a_false_alarm_on_one_spot_both_show(visit, scored, kinds):
    page, corners = visit(scored), [0.2, 0.2, 0.8, 0.8]
    boxes = [
        {"corners": corners, "kind": kind.replace(" ", "-"), "colour": COLOURS[kind]}
        for kind in kinds
    ]
    page.evaluate("boxes => enlarge('', photo(facts.gallery[0].image, [9, 9], '', boxes))", boxes)
    shot = Image.open(io.BytesIO(page.locator("dialog .photo").screenshot())).convert("RGB")
    middle_row = np.array(shot)[shot.height // 2].tolist()
    assert all(list(COLOURS[kind]) in middle_row for kind in kinds)


def test_long_names_are_whole_on_a_phone_and_on_paper(report, shapes):
    names = [f"speed_limit_sign_with_a_red_border_{speed}" for speed in (30, 50, 80)]
    Path("shapes.names").write_text("\n".join(names))
    for path in sorted(Path("valid").glob("*.txt"))[:5]:
        path.write_text("".join(f"0{line[1:]}\n" for line in path.read_text().splitlines()))
    page = report("--eval", "shapes.data", BEST, "-j1", window=PHONE)
    cut = """all => all.filter((name) =>
      name.scrollWidth > name.clientWidth + 1 || name.scrollHeight > name.clientHeight + 1)"""
    for media in ("screen", "print"):
        page.emulate_media(media=media)
        page.evaluate("new Promise(requestAnimationFrame)")
        assert page.locator(".confusion td .name").count() > 0
        assert page.locator(".name").evaluate_all(cut) == []
    assert overflowing(page) == []


def test_files_of_one_name_are_told_apart(darkcli, visit, shapes):
    for folder, weights in [("monday", "backup/shapes_1000.weights"), ("friday", BEST)]:
        Path(folder).mkdir()
        shutil.copy(weights, f"{folder}/best.weights")
        shutil.copy("valid/0004.png", f"{folder}/a.png")
        Path(folder, "a.txt").write_text("0 0.1 0.1 0.1 0.1\n")
    Path("both.txt").write_text("monday/a.png\nfriday/a.png\n")
    line = "shapes.cfg monday/best.weights friday/best.weights --list both.txt friday/a.png"
    said = darkcli("report", "--eval", *line.split(), "-j1", "-o", "r.html").stderr

    page = visit("r.html")
    number = {day: n for day in ("monday", "friday") for n in "12"
              if f"folder {n} in the page is {Path(day).resolve()}" in said}  # fmt: skip
    iterations = {row[1]: row[-1] for row in rows_of(page.locator("#checkpoints"))}
    assert iterations == {
        f"best.weights (folder {number['monday']})": "1,000",
        f"best.weights (folder {number['friday']})": "4,000",
    }
    titles = sorted(page.locator("#worst .name").all_inner_texts())
    assert titles == ["a.png (folder 1)", "a.png (folder 2)"]
    assert f"a.png (folder {number['friday']})" in page.inner_text("#picture")
    assert "monday" not in Path("r.html").read_text("utf-8")
