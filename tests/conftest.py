import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings
from support import SHARED, TINY_DETECTOR, write_model

from darkcli.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before any test module imports onnxruntime


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared" in item.fixturenames:
            item.add_marker("shared")


@pytest.fixture(autouse=True, scope="session")
def _clean_environment():
    for name in ("DARKCLI_CFG", "DARKCLI_WEIGHTS", "COLUMNS"):
        os.environ.pop(name, None)
    os.environ["DARKCLI_DEBUG"] = "1"  # so that a crash fails a test, instead of being status 2


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return Path()


@pytest.fixture
def darkcli(here):
    """Runs a command in an empty folder, and checks its exit status unless `status` is None."""

    def run(*args, status=0, **options):
        result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False, **options)
        assert status is None or result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def detector(here, rng):
    """tiny.cfg, tiny.weights, tiny.names and picture.png in the working directory."""
    from PIL import Image

    Path("tiny.names").write_text("cat\ndog\n")
    Image.fromarray(rng.integers(0, 256, (40, 60, 3), np.uint8)).save("picture.png")
    return write_model("tiny", TINY_DETECTOR)


@pytest.fixture
def shared():
    """The folder of recordings, trained models and pictures, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("needs ../shared/conformance")
    return SHARED


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session, since Playwright's event loop would be in other tests' way."""
    without = pytest.fail if os.environ.get("DARKCLI_REQUIRE_BROWSER") == "1" else pytest.skip
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        without("needs playwright")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        without("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program).new_context(offline=True)
