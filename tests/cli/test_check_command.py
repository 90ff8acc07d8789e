import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, TINY_DETECTOR, write_cfg, write_model

WARNS = TINY_DETECTOR.replace("leaky", "silu")
FAILS = TINY_DETECTOR.replace("layers=1", "layers=99")


def findings(darkcli, *args, **options):
    result = darkcli("check", *args, "--json", status=None, **options)
    return json.loads(result.stdout)["diagnostics"]


def places(darkcli, *args):
    return [(d["code"], d["line"]) for d in findings(darkcli, *args)]


@pytest.mark.parametrize(
    ("cfg", "flags", "status"),
    [
        (TINY_DETECTOR, ["--strict"], 0),
        (WARNS, [], 0),
        (WARNS, ["--strict"], 1),
        (WARNS, ["--strict", "--ignore", "K005"], 0),
        (WARNS, ["--target", "hank-ai"], 1),
        (FAILS, [], 1),
        (FAILS, ["--select", "k,H001"], 0),
        (FAILS, ["--select", "S", "--select", "K"], 1),
        (FAILS, ["--select", "Z9"], 2),
        (FAILS, ["--target", "pjreddie", "--dialect", "alexeyab"], 2),
        (FAILS, ["--diff", "--json"], 2),
    ],
)
def test_exit_status(darkcli, cfg, flags, status):
    darkcli("check", write_cfg("a.cfg", cfg), *flags, status=status)


@pytest.mark.parametrize("args", [[], ["yolov3.cfg"], ["notes.txt"], ["empty"], ["--cfg", "no"]])
def test_nothing_to_check(darkcli, args):
    Path("notes.txt").touch()
    Path("empty").mkdir()

    result = darkcli("check", *args, status=2)

    assert result.stdout == ""
    assert result.stderr.startswith("error: ")


def test_like_findings_are_shown_once(darkcli):
    assert darkcli("check", write_cfg("a.cfg", WARNS)).stdout.splitlines() == [
        'a.cfg:11: warning K005: Darknet has no activation "silu" and uses relu instead',
        "  11 | activation=silu",
        "  also on line 18",
        "  hint: Darknet's name for this function is swish",
        "",
        "2 warnings",
    ]


def test_json_from_standard_input(darkcli):
    (found,) = findings(darkcli, "--cfg", "-", input=write_cfg("a.cfg", FAILS).read_text())

    assert " ".join(found) == "file line severity code message hint fixable command"
    assert (found["file"], found["line"], found["severity"]) == ("<stdin>", 29, "error")


def test_file_text_steers_neither_github_nor_a_terminal(darkcli):
    write_cfg("a,b.cfg", TINY_DETECTOR + "50%0A\x1b[2J=1")

    (line,) = darkcli("check", "a,b.cfg", "--format", "github").stdout.splitlines()

    assert line.startswith('::warning file=a%2Cb.cfg,line=43,title=K001::"50%250A\\x1b[2J"')
    assert "\x1b" not in darkcli("check", "a,b.cfg", color=True).stdout


def test_a_folder_is_its_cfgs_and_the_files_named_like_them(darkcli):
    for folder in ("m/deep", "m/.hidden"):
        Path(folder).mkdir(parents=True)
        write_cfg(f"{folder}/b.cfg", FAILS)
    write_model("m/a", TINY_DETECTOR)
    Path("m/a_last.weights").write_bytes(bytes(99))
    Path("m/other.weights").touch()
    Path("m/setup.cfg").write_text("[metadata]\nname = x\n")

    files = [d["file"] for d in findings(darkcli, "m")]

    assert files == ["m/a_last.weights", "m/deep/b.cfg", "m/other.weights"]


def test_an_unreadable_cfg_does_not_stop_the_others(darkcli):
    with open("huge.cfg", "wb") as file:
        file.truncate(16 * 2**20 + 1)

    result = darkcli("check", "huge.cfg", write_cfg("a.cfg", FAILS), status=2)

    assert "16 MiB" in result.stderr
    assert "S001" in result.stdout


def test_explain(darkcli):
    assert darkcli("check", "--explain", "h001").stdout.startswith("H001 head-size (error)\n\n")
    darkcli("check", "--explain", "H999", status=2)


def test_a_cfg_is_checked_without_numpy_or_rich():
    code = (
        "import sys; from darkcli.cli import main; "
        "main(['check', 'cfgs/yolov3.cfg'], standalone_mode=False); "
        "print({'numpy', 'rich'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)

    assert done.stdout == "no faults found in cfgs/yolov3.cfg\nset()\n"


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"cat\r\ndog", []),
        (b"cat\n", [("N101", 1)]),
        (b"cat\ndog\nowl\n", [("N101", 3)]),
        (b"", [("N101", None)]),
        (b"cat\n\ndog\n", [("N102", 2)]),
        (b"cat\ndog\n\n\n", [("N102", 3)]),
        (b"cat\ncat\n", [("N103", 2)]),
        (b"cat\n<<<<<<< HEAD\ndog\n=======\ndog\n>>>>>>> b\n", [("N104", 2)]),
        ("cat\ndog\n".encode("utf-16"), [("N105", 1)]),
        (b"<!DOCTYPE html>\n", [("N001", 1)]),
    ],
)
def test_names(darkcli, detector, data, expected):
    Path("x.names").write_bytes(data)

    assert places(darkcli, "tiny.cfg", "x.names") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("classes = 2\nnames = tiny.names\n", []),
        ("classes=3\nnames=tiny.names\n", [("D101", 1)]),
        ("names=gone.names\nbackup=gone/\n", [("D102", 1), ("D102", 2)]),
        ("names=tiny.names # mine\n", [("D103", 1)]),
        ("names=tiny.names\nclases=2\nnames=b\ntop\n", [("D104", 2), ("D104", 3), ("D104", 4)]),
        (
            "names=tiny.names\ntrain=tiny.names\nclasses=2\nbackup=.\n",
            [("L007", 1), ("L007", 1), ("P201", 1)],
        ),
        ("<html>", [("D001", 1)]),
    ],
)
def test_data(darkcli, detector, text, expected):
    Path("x.data").write_text(text)

    assert places(darkcli, "tiny.cfg", "x.data") == expected


def test_a_data_file_is_checked_against_its_names_without_a_cfg(darkcli, detector):
    Path("tiny.cfg").unlink()
    Path("x.data").write_text("classes=3\nnames=tiny.names\n")

    (found,) = findings(darkcli, "x.data")

    assert found["message"] == "it has 2 names, but x.data has 3 classes"


@pytest.mark.parametrize(
    "tree, words",
    [("a -1\nb 0\n", ""), ("a -1\n", "has 1 class, but"), ("a 1\nb -1\n", "x.tree:1: the parent")],
)
@pytest.mark.parametrize(
    "layers", ["[connected] output=2 [softmax]", "[conv] filters=7 [region] classes=2"]
)
def test_a_tree_that_forward_refuses_is_an_error(darkcli, layers, tree, words):
    write_cfg("x.cfg", f"[net] width=4 height=4 channels=1 {layers} tree=x.tree")
    Path("x.tree").write_text(tree)
    darkcli("tensor", "make", "1x4x4", "-o", "x.npy")

    darkcli("forward", "x.npy", status=2 if words else 0)
    assert words in darkcli("check", "x.cfg", "--select", "S010", status=int(bool(words))).stdout


def test_github_gets_each_fault_once_and_each_rule_early(darkcli):
    strangers = " ".join(f"stranger{n}=1" for n in range(12))
    write_cfg("a.cfg", WARNS.replace("[net]", f"[net] {strangers}"))

    result = darkcli("check", "a.cfg", "--format", "github")
    lines = result.stdout.splitlines()

    assert [line.count("K005") for line in lines] == [0, 1] + [0] * 11
    assert "%0Aalso on line 30%0A" in lines[1]
    assert "3 are only in this log" in result.stderr


@pytest.mark.parametrize(
    "text",
    [
        "[supervisord]\nnodaemon=true\n[program:web]\ncommand=run\n",
        "[network]\nhost=example\n[route]\ngateway=1\n",
        "global\n    daemon\ndefaults\n    mode http\n",
        "home = /usr/bin\n",
        "// a game\nname=x\n[screen]\nwidth=640\n",
    ],
)
def test_the_hook_passes_over_other_programs_cfgs(darkcli, text):
    hook = (ROOT / ".pre-commit-hooks.yaml").read_text()
    command = hook.partition("entry: darkcli ")[2].splitlines()[0].split()
    Path("other.cfg").write_text(text)

    assert "skipped other.cfg" in darkcli(*command, "other.cfg").stdout
    assert "S001" in darkcli(*command, "other.cfg", write_cfg("a.cfg", FAILS), status=1).stdout
    darkcli("check", "other.cfg", status=1)


@pytest.mark.parametrize("text", ["<!DOCTYPE html>", "", "[Net]\nwidth=8", "[conv]\nfilters=2"])
def test_a_spoilt_cfg_is_not_taken_for_another_programs(darkcli, text):
    Path("a.cfg").write_text(text)

    darkcli("check", "--skip-foreign", "a.cfg", status=1)
