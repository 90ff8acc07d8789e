"""What is chosen has an address, and all of it can be reached by keyboard."""

from html import escape
from pathlib import Path

import pytest
from support.reports import LAPTOP, PHONE, facts_in, focused, in_sight


def shown_layer(page):
    return int(page.inner_text("#details h2").split()[1])


def test_a_layer_survives_reload_back_and_forward(visit, yolov4):
    page = visit(yolov4)
    page.click('#layers g[data-address="layer-153"] .lane')
    page.click('#details a[href="#layer-116"]')
    assert page.url.endswith("#layer-116")
    for step, layer in [(page.reload, 116), (page.go_back, 153), (page.go_back, 0)]:
        step()
        assert shown_layer(page) == layer
    page.go_forward()
    assert page.get_attribute("#rows .chosen", "data-address") == "layer-153"

    page.click('nav a[href="#costs"]')
    page.reload()
    assert shown_layer(page) == 153 and in_sight(page.locator("#costs h2"))


@pytest.mark.parametrize("window", [LAPTOP, PHONE], ids=["laptop", "phone"])
@pytest.mark.parametrize(
    ("address", "query", "text"),
    [
        ("#layer-20", "#details h2", "Layer 20 [yolo]"),
        ("#line-139", ".line.chosen", "139"),
        ("#prediction-2", "#heat figcaption", "What raises"),
        ("#class-1", "#curves h3", "square"),
        ("#labels", "#labels h2", "Labels"),
    ],
)
def test_a_shared_address_shows_its_thing(visit, scored, window, address, query, text):
    page = visit(scored, address, window)
    for _ in range(2):
        found = page.locator(query).first
        assert text in found.inner_text() and in_sight(found)
        page.reload()


def test_an_address_may_be_typed_and_may_be_wrong(visit, yolov4):
    page = visit(yolov4, "#layer-162")
    assert shown_layer(page) == 0
    for wrong in ("#line-99999", "#layer-all", '#"]', "#class-1", "#layer-7"):
        page.goto(yolov4.as_uri() + wrong)
    assert shown_layer(page) == 7 and in_sight(page.locator("#details h2"))


@pytest.mark.parametrize("window", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_keys_move_through_the_layers_and_keep_the_row_in_sight(visit, yolov4, window):
    page = visit(yolov4, window=window)
    page.focus("#rows .chosen")
    keys = [("End", 161), ("ArrowDown", 161), ("PageUp", 151), ("Home", 0)]
    for key, layer in keys + [("ArrowDown", i) for i in range(1, 22)]:
        page.keyboard.press(key)
        assert (shown_layer(page), focused(page)) == (layer, f"layer-{layer}")
        assert in_sight(page.locator("#rows .chosen"))
    page.keyboard.press("Enter")
    assert focused(page) == "details" and in_sight(page.locator("#details h2"))
    page.go_back()
    assert shown_layer(page) == 0


def test_tab_reaches_every_section_in_few_presses(visit, yolov4):
    page, stops = visit(yolov4), []
    for _ in range(45):
        page.keyboard.press("Tab")
        stops.append(page.evaluate("document.activeElement.closest('#details, section')?.id"))
    assert stops.index("details") - stops.index("layers") == 1
    assert {"picture", "costs", "anchors", "cfg"} <= set(stops)


def test_the_focus_follows_a_link(visit, yolov4):
    page = visit(yolov4, window=LAPTOP)
    page.focus("#costs a")
    page.keyboard.press("ArrowRight")
    second = int(page.locator("#costs a").nth(1).inner_text())
    page.keyboard.press("Enter")
    assert (shown_layer(page), focused(page)) == (second, "details")
    page.keyboard.press("Shift+Tab")
    assert focused(page) == f"layer-{second}"

    line = page.locator('#details a[href^="#line"]')
    address = line.get_attribute("href")[1:]
    line.press("Enter")
    assert focused(page) == address and in_sight(page.locator(".line.chosen"))
    page.locator(".line.chosen a").press("Enter")
    assert focused(page) == "details"
    page.press('nav a[href="#anchors"]', "Enter")
    assert focused(page) == "anchors"


def test_keys_choose_a_class(visit, scored):
    page = visit(scored)
    page.press("#class-scores .chosen", "End")
    assert "triangle" in page.inner_text("#curves h3") and page.url.endswith("#class-2")
    page.keyboard.press("Home")
    assert "all classes" in page.inner_text("#curves h3")


def test_an_embedded_page_has_no_address_and_still_works(visit, scored, here):
    Path("notebook.html").write_text(
        f'<iframe height="600" width="1200" srcdoc="{escape(scored.read_text("utf-8"))}"></iframe>',
        "utf-8",
    )
    frame = visit("notebook.html").frames[1]
    frame.click('#layers g[data-address="layer-5"] .lane')
    assert shown_layer(frame) == 5 and in_sight(frame.locator("#details h2"))


def test_the_threshold_survives_a_reload_and_can_be_sent(visit, scored):
    page = visit(scored, "#class-1")
    page.fill("#curves input", "24")
    page.press("#curves input", "ArrowRight")
    reading = page.inner_text("#curves output")
    assert reading.startswith("At 0.25:") and page.url.endswith("#threshold-0.25")
    page.reload()
    assert page.inner_text("#curves output") == reading and "square" in page.inner_text("#curves")
    assert visit(scored, "#threshold-0.25").inner_text("#curves output").startswith("At 0.25:")
    page.go_back()
    page.wait_for_url("**/*#class-1")
    assert page.inner_text("#curves output") != reading


def test_keys_add_one_entry_to_the_history_and_erase_none(visit, yolov4):
    page = visit(yolov4, "#costs")
    page.click('#rows [data-address="layer-0"]')
    for key in ("ArrowUp", "ArrowDown", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    assert page.url.endswith("#layer-3")
    for address in ("#layer-0", "#costs"):
        page.go_back()
        page.wait_for_url(f"**/*{address}")


@pytest.mark.parametrize("window", [LAPTOP, PHONE], ids=["laptop", "phone"])
@pytest.mark.parametrize("layer", [80, 161])
def test_a_line_comes_to_the_middle_and_tab_goes_on_from_it(visit, yolov4, window, layer):
    page = visit(yolov4, f"#layer-{layer}", window)
    page.click('#details a[href^="#line"]')
    line = page.locator(".line.chosen")
    assert 0.3 < line.bounding_box()["y"] / window[1] < 0.7
    page.keyboard.press("Tab")
    assert page.inner_text(":focus") == f"layer {layer}" and in_sight(line)


def test_tab_from_a_line_without_a_link_goes_to_the_next_layer(visit, yolov4):
    line = facts_in(yolov4)["layers"][80]["line"] + 1
    page = visit(yolov4, f"#line-{line}")
    page.keyboard.press("Tab")
    assert page.inner_text(":focus") == "layer 81" and in_sight(page.locator(".line.chosen"))
