"""The page in narrow and short windows, in light and dark, and on paper."""

import re

import pytest
from support.reports import LAPTOP, PHONE, WIDE, in_sight, overflowing, overlapping, rectangles

TEXT_SIZES = """() => [...document.querySelectorAll("svg text")].map((text) =>
  parseFloat(getComputedStyle(text).fontSize)
    * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b))"""
CUT_LABELS = """() => [...document.querySelectorAll("svg text")].filter((text) => {
  const [own, frame] = [text, text.ownerSVGElement].map((each) => each.getBoundingClientRect());
  return own.width && (own.left < frame.left - 1 || own.right > frame.right + 1);
}).map((text) => text.textContent)"""
RED = "key => parseInt(getComputedStyle(document.body)[key].slice(4))"


@pytest.fixture(params=["yolov4", "scored"])
def either(request):
    return request.getfixturevalue(request.param)


def test_everything_fits_and_can_be_read_at_every_width(visit, either):
    page = visit(either)
    for width in (1600, 1150, 900, 700, 390, 320):
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate("new Promise(requestAnimationFrame)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert min(page.evaluate(TEXT_SIZES)) > 10.9
        assert page.evaluate(CUT_LABELS) == []
        lines = page.locator(".tiles b").evaluate_all("all => all.map((b) => b.offsetHeight)")
        assert max(lines) < 35
        assert page.locator(".tiles b, section").evaluate_all(
            "all => all.every((each) => each.scrollWidth <= each.clientWidth)"
        )


def test_light_and_dark(visit, yolov4):
    page = visit(yolov4)
    assert page.evaluate(RED, "background") - page.evaluate(RED, "color") > 180
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(RED, "color") - page.evaluate(RED, "background") > 180


def test_what_is_cut_shows_that_it_scrolls(visit, either):
    page = visit(either, window=PHONE)
    states = page.locator(".scroller").evaluate_all(
        """all => all.map((box) => [
          box.firstChild.scrollWidth > box.firstChild.clientWidth + 1,
          getComputedStyle(box.lastChild, "::after").content !== "none"])"""
    )
    assert [True, True] in states and all(cut == signed for cut, signed in states)
    page.locator("#rows .port").evaluate("port => port.scrollTo(9999, 0)")
    page.wait_for_selector("#rows .more-left:not(.more-right)")


def test_the_cfg_breaks_only_between_numbers(visit, yolov4):
    page = visit(yolov4, "#layer-161", PHONE)
    for part in ("#details", "#cfg"):
        lines_of_numbers = page.locator(f"{part} code", has_text="anchors").last.evaluate(
            """code => [...code.childNodes].filter((node) => node.data).flatMap((node) =>
              [...node.data.matchAll(/\\d+/g)].map(({ index, 0: digits }) => {
                const range = new Range();
                range.setStart(node, index);
                range.setEnd(node, index + digits.length);
                return [...range.getClientRects()].map((box) => box.top);
              }))"""
        )
        assert len(lines_of_numbers) == 18 and {len(tops) for tops in lines_of_numbers} == {1}
        assert lines_of_numbers[0] != lines_of_numbers[-1]


@pytest.mark.parametrize("window", [PHONE, LAPTOP, WIDE], ids=["phone", "laptop", "wide"])
def test_a_click_shows_its_panel_from_the_top(visit, yolov4, window):
    page = visit(yolov4, window=window)
    for query in ('#layers g[data-address="layer-139"]', '#weights g[data-address="layer-2"]'):
        page.click(f"{query} .lane")
        assert in_sight(page.locator("#details h2")) and in_sight(page.locator("#details dl"))
        assert page.locator("#details, #details .listing").evaluate_all(
            "all => all.every((each) => each.scrollHeight <= each.clientHeight)"
        )


@pytest.mark.parametrize(("scheme", "window"), [("light", PHONE), ("dark", WIDE)])
def test_on_paper(visit, either, scheme, window):
    page = visit(either, window=window, scheme=scheme)
    page.emulate_media(media="print")
    page.evaluate("new Promise(requestAnimationFrame)")
    assert page.evaluate(RED, "color") < 60
    assert not overlapping(rectangles(page.locator("section")))
    assert overflowing(page) == []
    (body,) = rectangles(page.locator("body"))
    assert body["width"] <= 703  # A4, less the margins
    assert max(head["right"] for head in rectangles(page.locator("g.head circle"))) < body["right"]
    key = page.locator("#layers .legend .dot").first
    assert key.evaluate("key => getComputedStyle(key, '::before').printColorAdjust") == "exact"
    assert page.locator("svg:visible").evaluate_all(
        """all => all.every((chart) =>
          getComputedStyle(chart.closest(".block, tr")).breakInside === "avoid")"""
    )
    assert not page.locator("#cfg .listing").is_visible()


def test_printing_takes_few_pages_and_leaves_the_screen_as_it_was(visit, yolov4):
    page = visit(yolov4, "#layer-150", LAPTOP)
    before = rectangles(page.locator("#layers svg, #details, #rows .chosen"))
    page.evaluate(
        """addEventListener("beforeprint", () => {
          window.printed = document.querySelector("#layers .port svg").clientWidth;
        })"""
    )
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) <= 7
    assert 500 < page.evaluate("window.printed") < 700
    assert rectangles(page.locator("#layers svg, #details, #rows .chosen")) == before


def test_a_row_keeps_its_name_while_its_table_scrolls(visit, scored):
    page = visit(scored, window=(320, 700))
    names = {"#class-scores": "disc", "#rows": "1", "#checkpoints": "shapes_2000.weights"}
    for part, name in names.items():
        port = page.locator(f"{part} .port")
        port.evaluate("port => { port.scrollIntoView(); port.scrollTo(9999, 0); }")
        assert port.evaluate("port => port.scrollLeft") > 40
        assert in_sight(port.get_by_role("cell", name=name, exact=True).first)
        assert in_sight(port.locator("td:last-child").first)
