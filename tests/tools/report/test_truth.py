"""The page says what it was made with, and marks what is wrong."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import TINY_CLASSIFIER, TINY_DETECTOR, cfg_text, write_cfg, write_model
from support.reports import MARKUP, rows_of, tiles_of

import darkcli as library
from darkcli.common.wording import bytes_text


def test_yolov4(visit, yolov4):
    page, layers = visit(yolov4), library.read_network("yolov4.cfg", size=128).layers
    assert yolov4.stat().st_size < 5_000_000
    assert page.locator("#rows tbody tr").count() == 162
    assert page.locator("#layers .edge").count() == sum(len(x.sources) for x in layers[1:])
    assert page.locator("#anchors .stroke").count() == 9
    assert tiles_of(page)["Parameters"] == ["64.4 M", "64,363,101"]
    training = library.summarize("yolov4.cfg", size=128).training
    assert tiles_of(page)["GPU arrays to train"][0] == bytes_text(training.bytes)
    assert "random" in page.inner_text("#picture")
    assert re.search("128.128, set with --size. The cfg says 608.608", page.inner_text(".notice"))

    most = max(layer.flops() for layer in layers)
    equals = [str(layer.index) for layer in layers if layer.flops() == most]
    assert rows_of(page.locator("#costs table").nth(2))[0][:2] == [", ".join(equals), "19"]

    page.click('#layers g[data-address="layer-113"] .lane')
    assert page.inner_text("#details h2") == "Layer 113 [route]"
    assert "layers=-1,-3,-5,-6" in page.inner_text("#details")
    page.click('#details a[href="#layer-107"]')
    assert "525,312" in page.inner_text("#details")
    assert (page.locator("#details img").count(), page.locator("#details svg").count()) == (6, 1)


def test_the_cfg_s_own_size_needs_no_remark(report, detector):
    assert report("--size", 32).locator("body > .notice").count() == 0


def marked_layers(page, severity):
    """In the graph, and in the table."""
    return [
        page.locator(query).evaluate_all("a => a.map(e => e.closest('g, tr').dataset.address)")
        for query in (f"#layers g .flag.{severity}", f"#rows .badge.{severity}")
    ]


def test_the_verdict_has_the_colour_of_the_gravest_finding(report, visit, yolov4, detector):
    colour = "tile => getComputedStyle(tile).color"
    colours = [visit(yolov4).locator(".verdict a").evaluate(colour)]
    for old, new, severity, layer in [
        ("stride=2 [route]", "stride=2 stride=3 [route]", "warning", 5),
        ("filters=14", "filters=15", "error", 2),
    ]:
        write_model("tiny", TINY_DETECTOR.replace("\n", " ").replace(old, new, 1))
        page = report()
        assert severity in tiles_of(page)["Check"][0]
        assert all(f"layer-{layer}" in own for own in marked_layers(page, severity))
        colours.append(page.locator(".verdict a").evaluate(colour))
    assert len(set(colours)) == 3
    assert marked_layers(page, "error") == [["layer-2"]] * 2
    page.emulate_media(media="print")
    assert "filters=15" in page.inner_text("#cfg .findings")


@pytest.mark.parametrize(
    ("name", "value", "severity", "says"),
    [
        ("biases", np.nan, "error", "8 NaNs among its biases"),
        ("scales", np.inf, "error", "8 infinite values among its scales"),
        ("variance", -1, "error", "a negative variance"),
        ("weights", 0, "warning", "its weights are all zero"),
    ],
)
def test_a_fault_in_any_array_marks_its_layer(report, detector, name, value, severity, says):
    weights = library.read_weights(detector)
    weights[1][name][:] = value
    weights.save("tiny.weights", overwrite=True)
    page = report(address="#layer-1")
    assert page.locator(f"#weights .mark.{severity}").count() == 1
    assert page.locator(f"#weights .legend .{severity}").count() == 1
    assert all("layer-1" in own for own in marked_layers(page, severity))
    assert says in page.inner_text("#details")


def test_cyan_has_a_key_where_it_is(report, detector):
    weights = library.read_weights(detector)
    weights[1]["biases"][7] = np.nan
    weights.save("tiny.weights", overwrite=True)
    page = report("picture.png", status=2)
    assert "starts in the weights of layer 1" in page.inner_text("body > .notice.error")
    assert "NaN or infinite" not in page.inner_text("#details")
    page.click('#rows [data-address="layer-1"]')
    assert page.inner_text("#details .maps").split()[0] == "7"
    key = page.locator("#details .dot", has_text="NaN or infinite")
    assert key.evaluate("key => getComputedStyle(key, '::before').backgroundColor") == (
        "rgb(0, 230, 255)"
    )


def test_without_a_picture_and_with_only_nan_weights(report):
    size = library.read_network(write_cfg("a.cfg", TINY_CLASSIFIER)).weights_bytes - 20
    Path("a.weights").write_bytes(np.int32([0, 2, 5, 0, 0]).tobytes() + b"\xff" * size)
    page = report()
    assert page.locator("#picture").count() == 0
    assert page.locator("#weights .mark.error").count() == 2
    assert "216 NaN" in page.inner_text("#details")
    assert "a.weights" in page.inner_text("#cfg .findings")


def test_text_from_files_stays_text(report, detector):
    Path("tiny.names").write_text(f"<script>\n{MARKUP}\n")
    Path("<b>&amp;.cfg").write_text(cfg_text(TINY_DETECTOR) + f"# {MARKUP}\n<i>$facts=1\n")
    page = report("<b>&amp;.cfg", "tiny.weights", "tiny.names", "picture.png")
    assert page.evaluate("[window.ran, document.scripts.length]") == [None, 2]
    assert page.locator("#classes .chips > span").all_inner_texts() == ["0 <script>", f"1 {MARKUP}"]
    assert {text[:-5] for text in page.locator(".tag").all_text_contents()} <= {"<script>", MARKUP}
    assert page.inner_text("h1") == page.title().partition(":")[0] == "<b>&amp;.cfg"
    assert f"# {MARKUP}" in page.inner_text("#cfg")
    assert "<i>$facts" in page.locator("#cfg .flagged .finding").last.inner_text()


def test_percentages_are_rounded_as_in_the_terminal(visit, yolov4):
    ratios = [hits / count for count in (16, 32, 80, 400, 2000) for hits in range(count + 1)]
    shown = visit(yolov4).evaluate("all => all.map((n) => [percent(n), percent(n, 2)])", ratios)
    assert shown == [[f"{n:.1%}", f"{n:.2%}"] for n in ratios]


def test_repeats_of_a_finding_are_listed_once_with_their_lines(report):
    layers = "[conv] filters=2 activation=linear sise=3 " * 12
    write_cfg("a.cfg", f"[net] width=8 height=8 channels=3 {layers} strid=1")
    lines = [n for n, text in enumerate(Path("a.cfg").read_text().split("\n"), 1) if "sise" in text]
    page = report("a.cfg")
    listed = page.locator("#cfg .findings .finding")
    assert [listed.filter(has_text=key).count() for key in ("sise", "strid=")] == [1, 1]
    links = listed.filter(has_text="sise").locator("a").all_inner_texts()
    assert links == [f"line {n}" for n in lines] and len(lines) == 12
    assert page.locator("#cfg .flagged", has_text="sise").count() == 12
