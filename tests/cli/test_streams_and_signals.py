"""Standard streams that are full, unbuffered or in a code page, and signals at awkward times."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

DARKCLI = [sys.executable, "-m", "darkcli"]
UNBUFFERED = {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def into_a_small_file(args, size, **options):
    import resource

    with open("out", "wb") as file:
        return subprocess.run(
            [*DARKCLI, *args.split()],
            stdout=file,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
            env=os.environ | UNBUFFERED,
            **options,
        )


@pytest.mark.parametrize(
    "args",
    [
        "--help",
        "summary",
        "detect picture.png --json",
        "detect picture.png --format csv",
        "detect picture.png --format coco",
        "preprocess picture.png -o -",
        "report -o -",
    ],
)
def test_unbuffered_output_that_lacks_its_last_byte_is_an_error(detector, args):
    assert into_a_small_file(args, 10**8).returncode == 0
    done = into_a_small_file(args, os.path.getsize("out") - 1, stderr=subprocess.PIPE)
    assert done.returncode == 2 and done.stderr.endswith(b"file too large\n")


def test_the_status_tells_when_stderr_is_on_the_full_disk_too(detector):
    assert into_a_small_file("summary", 100, stderr=subprocess.STDOUT).returncode == 2


@pytest.mark.parametrize("before, status", [(signal.SIG_DFL, 129), (signal.SIG_IGN, 0)])
def test_unbuffered_results_stream_until_a_hangup_that_is_not_ignored(detector, before, status):
    with subprocess.Popen(
        [*DARKCLI, "detect", "tiny.cfg", "tiny.weights", "--list", "-", "--json"],
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, before),
        env=os.environ | UNBUFFERED,
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
    ) as child:
        print("picture.png", file=child.stdin, flush=True)
        assert json.loads(child.stdout.readline())["input"] == "picture.png"
        child.send_signal(signal.SIGHUP)
        assert child.communicate(timeout=60) == ("", "") and child.returncode == status


def after(setup, args, **options):
    """Runs some Python, and then the command as its installed script does."""
    script = f"import os, signal, sys, time\n{setup}\nfrom darkcli.cli import main\nmain()"
    return subprocess.run(
        [sys.executable, "-c", script, *args.split()],
        capture_output=True,
        preexec_fn=lambda: [
            signal.signal(n, signal.SIG_DFL) for n in (signal.SIGINT, signal.SIGHUP)
        ],
        **options,
    )


ON_IMPORT = """
def plain():
    signal.raise_signal(signal.SIGINT)
def disguised():
    try:
        plain()
    except BaseException:
        raise ImportError("the extension failed")
def dropped():
    type("Finalized", (), dict(__del__=lambda self: plain()))()
    for _ in range(600):
        time.sleep(0.1)
sys.addaudithook(lambda event, args: event == "import" and args[0] == {!r} and {}())
"""


@pytest.mark.parametrize(
    "module, how",
    [("darkcli.cli.process", "plain")]
    + [(module, how) for module in ("click", "numpy") for how in ("plain", "disguised", "dropped")],
)
def test_ctrl_c_during_an_import_is_silent(detector, module, how):
    done = after(ON_IMPORT.format(module, how), "detect tiny.cfg tiny.weights picture.png")
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"")


def test_nothing_is_imported_before_ctrl_c_can_be_caught():
    code = "import sys; had = set(sys.modules); import darkcli; print(*set(sys.modules) - had)"
    done = subprocess.run([sys.executable, "-S", "-c", code], cwd=ROOT, capture_output=True)
    assert done.stdout.split() == [b"darkcli"]


def test_a_hangup_leaves_no_temporary_file(detector):
    before = sorted(os.listdir())
    setup = "from PIL import Image\nImage.Image.save = lambda *_, **__: signal.raise_signal(1)"
    assert after(setup, "detect picture.png --draw out.png").returncode == 129
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize("asked, encoding", [("", "utf-8"), ("cp1252", "cp1252")])
def test_redirected_text_is_utf8_on_windows_unless_another_is_asked_for(detector, asked, encoding):
    Path("tiny.names").write_bytes("caf\xe9\ncaf\xe9\n".encode())
    setup = """
import types, darkcli.cli.process as process
process.sys = types.SimpleNamespace(**vars(sys) | dict(platform="win32"))
sys.stdout.reconfigure(encoding="cp1252")
"""
    env = os.environ | {"PYTHONIOENCODING": asked, "PYTHONUNBUFFERED": ""}
    assert "caf\xe9".encode(encoding) in after(setup, "detect picture.png", env=env).stdout
