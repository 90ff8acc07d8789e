"""Reports in headless Chromium. Every page must open without an error or a request."""

import shutil
from pathlib import Path

import pytest
from support import SHAPES
from support.reports import WIDE, facts_in

import darkcli as library


@pytest.fixture
def facts(darkcli):
    """Runs `report`, and returns what its page was given."""

    def run(*args, status=0):
        darkcli("report", *args, "-o", "r.html", status=status)
        return facts_in()

    return run


@pytest.fixture
def shapes(here):
    """A copy of the example project in the working directory."""
    shutil.copytree(SHAPES, ".", dirs_exist_ok=True)


@pytest.fixture
def visit(browser):
    """Opens a page in a new tab."""
    tabs, problems = [], []

    def open_page(path, address="", window=WIDE, scheme="light"):
        page, url = browser.new_page(), Path(path).resolve().as_uri()
        tabs.append(page)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda r: r.url.startswith((url, "data:")) or problems.append(r.url))
        page.set_viewport_size({"width": window[0], "height": window[1]})
        page.emulate_media(color_scheme=scheme)
        page.goto(url + address)
        assert problems == []
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        words = set(page.inner_text("body").replace("%", " ").split())
        assert not {"undefined", "null", "false.", "[object"} & words
        return page

    yield open_page
    for tab in tabs:
        tab.evaluate("localStorage.clear()")  # which all pages from files share
        tab.close()
    assert problems == []


@pytest.fixture
def report(darkcli, visit):
    """Runs `report`, and opens its page."""

    def run(*args, status=0, **options):
        darkcli("report", *args, "-o", "r.html", status=status)
        return visit("r.html", **options)

    return run


@pytest.fixture(scope="session")
def yolov4(tmp_path_factory):
    """The page of the bundled yolov4.cfg, with random weights and a picture."""
    path = tmp_path_factory.mktemp("report") / "yolov4.html"
    model = library.load("yolov4.cfg", size=128, random_weights=True, lazy=True)
    library.report(model, path, SHAPES / "valid/0004.png")
    return path


@pytest.fixture(scope="session")
def scored(tmp_path_factory):
    """The page of the example project, with its three checkpoints and a picture."""
    path = tmp_path_factory.mktemp("report") / "shapes.html"
    library.report(
        SHAPES / "shapes.cfg",
        path,
        SHAPES / "valid/0023.png",
        dataset=SHAPES / "shapes.data",
        checkpoints=SHAPES / "backup",
        jobs=1,
    )
    return path
