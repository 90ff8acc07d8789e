"""The report in headless Chromium. Every page must open without an error or a request."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import TINY_CLASSIFIER, TINY_DETECTOR, cfg_text, write_cfg, write_model

from darkcli import read_network

MARKUP = "</script><script>window.ran=1</script><!--"


@pytest.fixture(scope="module")
def browser():
    without = pytest.fail if os.environ.get("DARKCLI_REQUIRE_BROWSER") == "1" else pytest.skip
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        without("needs playwright")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        without("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def report(darkcli, browser):
    context, problems = browser.new_context(offline=True), []

    def open_report(*args):
        darkcli("report", *args, "-o", "r.html")
        page, address = context.new_page(), Path("r.html").resolve().as_uri()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda r: r.url.startswith((address, "data:")) or problems.append(r.url))
        page.goto(address)
        assert problems == []
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        return page

    yield open_report
    context.close()
    assert problems == []


def test_yolov4_in_light_dark_and_narrow(report, detector):
    page = report("yolov4.cfg", "picture.png", "--size", 128)
    layers = read_network("yolov4.cfg").layers
    assert Path("r.html").stat().st_size < 5_000_000
    assert page.locator("#rows tbody tr").count() == 162
    assert page.locator("#layers .edge").count() == sum(len(x.sources) for x in layers[1:])
    assert page.locator("#anchors .stroke").count() == 9
    assert "64,363,101" in page.inner_text(".totals")
    assert "random" in page.inner_text("#picture")

    page.click('#layers g[data-layer="113"] .lane')
    assert page.inner_text("#details h2") == "Layer 113 [route]"
    assert "layers=-1,-3,-5,-6" in page.inner_text("#details")
    page.click('#details a[data-layer="107"]')
    assert "525,312" in page.inner_text("#details")
    assert page.locator("#details img").count() == page.locator("#details svg").count() == 1
    page.press('#rows tr[data-layer="107"]', "ArrowDown")
    assert page.inner_text("#details h2") == "Layer 108 [maxpool]"

    red = "key => parseInt(getComputedStyle(document.body)[key].slice(4))"
    for scheme, lighter, darker in [
        ("light", "background", "color"),
        ("dark", "color", "background"),
    ]:
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(red, lighter) - page.evaluate(red, darker) > 180
    page.set_viewport_size({"width": 1150, "height": 800})
    assert page.locator("#rows").evaluate("rows => rows.scrollWidth <= rows.clientWidth")
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_text_from_files_stays_text(report, detector):
    Path("tiny.names").write_text(f"<script>\n{MARKUP}\n")
    Path("<b>&amp;.cfg").write_text(cfg_text(TINY_DETECTOR) + f"# {MARKUP}\n<i>$facts=1\n")
    page = report("<b>&amp;.cfg", "tiny.weights", "tiny.names", "picture.png")
    assert page.evaluate("[window.ran, document.scripts.length]") == [None, 2]
    assert page.locator("#classes .chips > span").all_inner_texts() == ["0 <script>", f"1 {MARKUP}"]
    assert set(page.locator(".box").all_text_contents()) <= {"<script>", MARKUP}
    assert page.inner_text("h1") == page.title().partition(":")[0] == "<b>&amp;.cfg"
    assert f"# {MARKUP}" in page.inner_text("#cfg")
    assert "<i>$facts" in page.locator("#cfg .flagged .finding").last.inner_text()


@pytest.mark.parametrize(
    ("short", "value", "says"),
    [
        (TINY_CLASSIFIER, 0.5, "LayerCAM of the score of class"),
        ("[net] width=1 height=1 channels=6 [yolo] classes=1", -200, "No heatmap"),
        ("[net] inputs=5 max_batches=9 policy=poly [lstm] output=4", 1, "LayerCAM"),
        ("[net] width=4 height=4 channels=1 [dropout]", 0, "the mean of layer 0"),
    ],
    ids=["classifier", "no-score", "recurrent", "no-weights"],
)
def test_other_networks(report, short, value, says):
    network = read_network(write_model("a", short))
    np.save("x.npy", np.full(network.input_shape, value, np.float32))
    page = report("x.npy", "--layout", "chw")
    assert says in page.inner_text("#picture")
    for layer in network.layers:
        page.click(f'#rows tr[data-layer="{layer.index}"]')
        assert not {"undefined", "null", "false"} & set(page.inner_text("body").split())


def test_without_a_picture_and_with_nan_weights(report):
    write_cfg("a.cfg", TINY_CLASSIFIER)
    size = read_network("a.cfg").weights_bytes - 20
    Path("a.weights").write_bytes(np.int32([0, 2, 5, 0, 0]).tobytes() + b"\xff" * size)
    page = report()
    assert page.locator("#picture").count() == 0
    assert "216 NaN" in page.inner_text("#details")
    assert "a.weights" in page.inner_text("#cfg .findings")
