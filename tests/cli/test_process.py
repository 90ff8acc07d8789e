"""darkcli as a process in a shell: statuses, signals, pipes, locales and full disks."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import needs_onnx

import darkcli as library
from darkcli.cli.app import SECTIONS, main

DARKCLI = [sys.executable, "-m", "darkcli"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
pytestmark = pytest.mark.usefixtures("here")


def run(*args, **options):
    return subprocess.run([*DARKCLI, *args], capture_output=True, text=True, **options)


def test_version_and_grouped_help(darkcli):
    assert run("--version").stdout == f"darkcli {library.__version__}\n"
    text = darkcli("--help").stdout
    places = [text.index(word) for word in ("faults:", "  parse", "Run it", "  detect", "Ship it")]
    assert places == sorted(places)


@pytest.mark.parametrize("name", [n for names in SECTIONS.values() for n in names if n != "tensor"])
def test_help_has_each_option_once_and_the_commands_own_first(darkcli, name):
    text = darkcli(name, "--help").stdout.partition("\nOptions:")[2]
    params = main.get_command(None, name).params

    for flag in (param.opts[0] for param in params if param.param_type_name == "option"):
        assert len(re.findall(rf"^  (-\w, )?{flag}[ ,]", text, re.M)) == 1
    if name not in ("inspect", "log"):  # which have no options for a model
        assert text.index("  -h, --help") < text.index("The model:") < text.index("  --dialect")


@pytest.mark.parametrize(
    "args", ["summary --sise 3", "summary --size 0", "detect --thresh nan", "sumary"]
)
def test_usage_errors_are_status_2(darkcli, args):
    assert "Usage:" in darkcli(*args.split(), status=2).stderr


def test_a_bug_is_status_2_without_a_traceback(darkcli, monkeypatch):
    monkeypatch.setattr("darkcli.tools.summary.summary_of", lambda *_: 1 / 0)
    result = darkcli("summary", status=2, env={"DARKCLI_DEBUG": None})
    assert "unexpected ZeroDivisionError" in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("command", ["parse", "summary", "check"])
def test_inspecting_never_imports_numpy(detector, command):
    done = run(command, "tiny.cfg", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "click" in imported
    assert not imported & {"numpy", "PIL", "rich"}


@posix
@pytest.mark.parametrize("args", ["parse yolov4", "summary yolov4 --json", "--help"])
def test_a_closed_pipe_is_141_and_silent(args):
    read, write = os.pipe()
    os.close(read)
    done = subprocess.run(
        [*DARKCLI, *args.split()], stdout=write, stderr=subprocess.PIPE, text=True
    )
    os.close(write)
    assert done.returncode == 141
    assert all(line.startswith("note: using") for line in done.stderr.splitlines())


@posix
@pytest.mark.parametrize("sent, status", [("SIGINT", 130), ("SIGTERM", 143)])
def test_results_stream_and_a_signal_stops_them_quietly(detector, sent, status):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*DARKCLI, "detect", "tiny.cfg", "tiny.weights", "--list", "-", "--json"],
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as child:
        print("picture.png", file=child.stdin, flush=True)
        assert json.loads(child.stdout.readline())["input"] == "picture.png"
        child.send_signal(getattr(signal, sent))
        assert child.wait(60) == status and not child.stderr.read()


def test_ctrl_c_while_writing_keeps_the_old_file(darkcli, detector, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("d.npz").write_text("old")
    before = sorted(os.listdir())
    monkeypatch.setattr("darkcli.runtime.kernels.statistics.Statistics.add", interrupt)
    darkcli("forward", "picture.png", "--dump", "d.npz", status=130)
    assert sorted(os.listdir()) == before and Path("d.npz").read_text() == "old"


@posix
@pytest.mark.parametrize(
    "args",
    [
        "forward picture.png --dump out.npz",
        "preprocess picture.png -o out.npy",
        "detect picture.png --draw out.png",
        pytest.param("export -o out.onnx", marks=needs_onnx),
        "export -o out.weights",
        "report -o out.html",
        "retarget --classes 3 -o out",
    ],
)
def test_a_full_disk_leaves_nothing_half_written(detector, args):
    import resource

    before = sorted(Path().rglob("*"))
    limit = (resource.RLIMIT_FSIZE, (1000, 1000))
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    done = run(*args.split(), preexec_fn=lambda: resource.setrlimit(*limit), env=env)
    assert done.returncode == 2 and "file too large" in done.stderr
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize(
    "args",
    [
        "forward picture.png --dump tiny.weights",
        "forward picture.png --until 0 -o picture.png",
        "forward picture.png --until 0 -o x --dump x",
        "preprocess picture.png -o tiny.cfg",
        "export -o tiny.weights",
        "report picture.png -o tiny.cfg",
        "backward picture.png --heatmap picture.png",
        "retarget --keep dog -o .",
        "preprocess picture.png -o missing/x.npy",
        "preprocess picture.png -o tiny.weights",
        "backward picture.png -o heat.png",
        "backward picture.png --dump x.npy",
        "forward picture.png --until 0 -o raw.bin",
        "report -o picture.png",
        "tensor make 2x2 -o tiny.weights",
    ],
)
def test_outputs_never_replace_inputs(darkcli, detector, args):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    darkcli(*args.split(), status=2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("command", ["forward --until 0", "backward", "preprocess"])
def test_an_array_is_not_written_over_its_input(darkcli, detector, command):
    darkcli("preprocess", "picture.png", "-o", "x.npy")
    assert "also an input" in darkcli(*command.split(), "x.npy", "-o", "x.npy", status=2).stderr


@pytest.mark.parametrize(
    "args", ["forward --dump o.npz", "backward --heatmap o.png", "detect --draw o.png"]
)
def test_what_is_written_is_named(darkcli, detector, args):
    assert f"note: wrote {args[-5:]}" in darkcli(*args.split(), "picture.png").stderr


def test_a_write_protected_file_is_not_replaced(darkcli, detector, monkeypatch):
    Path("x.npy").write_text("old")
    Path("x.npy").chmod(0o444)
    if os.access("x.npy", os.W_OK):  # root may write anything
        monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    result = darkcli("preprocess", "picture.png", "-o", "x.npy", status=2)
    assert "permission denied" in result.stderr and Path("x.npy").read_text() == "old"


@posix
def test_a_replaced_file_keeps_its_owner(darkcli, detector):
    Path("x.npy").touch()
    try:
        os.chown("x.npy", 123, 456)
    except OSError:
        pytest.skip("needs root")
    darkcli("preprocess", "picture.png", "-o", "x.npy")
    assert (os.stat("x.npy").st_uid, os.stat("x.npy").st_gid) == (123, 456)


@posix
def test_an_ascii_locale_still_shows_everything(detector):
    shutil.copy("picture.png", "\u72ac 1.png")
    Path("tiny.names").write_bytes("\u732b\n\u72ac\n".encode())
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    table = run("detect", "\u72ac 1.png", "--draw", "out.png", env=env)
    assert table.returncode == 0 and "\\u732b" in table.stdout
    Path("list.txt").write_bytes("\u72ac 1.png\n".encode())
    listed = run("detect", "--list", "list.txt", env=env)
    assert listed.returncode == 2 and "use a UTF-8 locale" in listed.stderr


@posix
@pytest.mark.parametrize("piped", [False, True])
def test_a_progress_bar_shows_unless_results_are_piped(detector, piped):
    screen, terminal = os.openpty()
    with open("out.json", "w") as file:
        subprocess.run(
            [*DARKCLI, "detect", "picture.png", "picture.png", "--json"],
            stdout=subprocess.PIPE if piped else file,
            stderr=terminal,
            env={**os.environ, "TERM": "xterm"},
            check=True,
        )
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert (b"2/2" in shown) != piped


@pytest.mark.parametrize(
    "words, offered",
    [
        ("darkcli su", "plain,summary"),
        ("darkcli detect --fit l", "plain,letterbox"),
        ("darkcli summary ", "file,"),
    ],
)
def test_shell_completion(words, offered):
    env = {
        "_DARKCLI_COMPLETE": "bash_complete",
        "COMP_WORDS": words,
        "COMP_CWORD": str(words.count(" ")),
    }
    assert run(env={**os.environ, **env}).stdout.split() == [offered]


@posix
@pytest.mark.parametrize(
    "rest, status, words",
    [("2>&-", 0, "65.879"), (">&-", 0, "bundled"), ("--cfg - <&-", 2, "the file is empty")],
)
def test_a_closed_stream_is_an_empty_one(rest, status, words):
    script = ["sh", "-c", f'"$0" -m darkcli summary {rest}', sys.executable]
    done = subprocess.run(script, capture_output=True, text=True)
    assert done.returncode == status
    assert words in done.stdout + done.stderr
