"""Any bytes end in a result or a clear message. A crash fails a test, through DARKCLI_DEBUG."""

import json
import sys
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import TINY_DETECTOR, cfg_text, write_cfg

from darkcli.darknet.cfg.document import parse_document
from darkcli.darknet.cfg.net import Net
from darkcli.darknet.dialects import FORK_NAMES
from darkcli.darknet.layers import layer_types
from darkcli.darknet.misreadings import misreadings
from darkcli.darknet.network import draft_network
from darkcli.darknet.weights_file import Header, explain_misfit, payload_of
from darkcli.errors import DarkcliError
from darkcli.media.npy import write_npy_header
from darkcli.tools.check.registry import chosen_codes
from darkcli.tools.check.subject import Setting, check_document, fix_document

in_one_folder = settings(
    max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
VALUES = st.sampled_from(
    ["0", "1", "2", "3", "-1", "-2", "8", "32", "-1,-2", "0,1,", "1e9", "2000000000", "9" * 30,
     "nan", "inf", "1e999", ".5", "", "steps", "mish", "2 # a,b", "per_channel", "\xa01"]
)  # fmt: skip
MARKS = st.sampled_from([b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"[net]\n"])
BYTES = st.builds(bytes.__add__, MARKS, st.binary(max_size=200) | st.text().map(str.encode))


def sections(name, keys, start=""):
    entries = st.lists(st.tuples(st.sampled_from(sorted(keys)), VALUES).map("=".join), max_size=4)
    return entries.map(lambda lines: "\n".join([f"[{name}]", *lines, start, ""]))


@st.composite
def mutated(draw):
    lines = cfg_text(TINY_DETECTOR).splitlines()
    for _ in range(draw(st.integers(1, 4))):
        i = draw(st.integers(0, len(lines) - 1))
        changed = f"{lines[i].partition('=')[0]}={draw(VALUES)}"
        lines[i] = draw(st.sampled_from([changed, "", lines[i].title(), f"{lines[i]}\n{lines[i]}"]))
    return "\n".join(lines)


LAYERS = st.one_of([sections(kind.kind, kind.declared) for kind in layer_types()])
NETS = sections("net", Net.declared, "width=16\nheight=12\nchannels=4")
BUILT = st.builds(lambda net, layers: net + "".join(layers), NETS, st.lists(LAYERS, max_size=5))
CFGS = (BUILT | mutated()).map(str.encode)


@given(BYTES | CFGS)
def test_parsing_then_writing_returns_the_same_bytes(data):
    assert bytes(parse_document(data)) == data


@settings(max_examples=400)
@given(CFGS, st.sampled_from([None, *FORK_NAMES]), st.integers(0, 9999))
def test_any_cfg_is_checked_fixed_and_explained(data, target, payload):
    document, setting = parse_document(data), Setting(target=target)
    found = check_document(document, setting)
    fixed, _ = fix_document(document, setting, chosen_codes([], []))

    assert not any(d.fixable for d in check_document(fixed, setting))
    assert all(d.line is None or 1 <= d.line <= len(document.lines) for d in found)
    try:
        draft = draft_network(document)
    except DarkcliError:
        return
    if target is None and (draft.shape_faults or draft.run_faults):
        assert any(d.severity == "error" for d in found)
    if not draft.shape_faults:
        network = draft.network()
        misreadings(network)
        misfit = explain_misfit(network, Header(), payload)
        assert not misfit or 4 * network.floats_through(misfit.usable - 1) <= payload
        if target is None and not draft.run_faults:
            assert payload_of(draft_network(fixed).network()) == payload_of(network)


@in_one_folder
@given(data=BYTES)
@pytest.mark.parametrize("name", ["x.cfg", "x.weights", "x.names", "x.data"])
def test_any_bytes_are_checked(darkcli, detector, name, data):
    Path(name).write_bytes(data)
    files = [name] if name == "x.cfg" else ["tiny.cfg", name]

    result = darkcli("check", *files, "--json", status=None)

    errors = [d for d in json.loads(result.stdout)["diagnostics"] if d["severity"] == "error"]
    assert result.exit_code == bool(errors)


@in_one_folder
@given(noise=st.binary(min_size=1, max_size=64), cut=st.sampled_from([0, 0, 1, 500]))
def test_any_values_are_shown(darkcli, detector, noise, cut):
    size = Path("tiny.weights").stat().st_size - 20 - cut
    Path("x.weights").write_bytes(bytes(Header()) + (noise * size)[:size])

    darkcli("weights", "tiny.cfg", "x.weights", status=2 if cut else 0)
    assert darkcli("check", "tiny.cfg", "x.weights", status=None).exit_code in (0, 1)


@pytest.mark.parametrize(
    "change",
    [("filters=8", "filters=2000000000"), ("width=32 height=32", "width=1000000 height=1000000")],
)
def test_huge_sizes_are_refused_before_anything_is_allocated(darkcli, detector, change):
    write_cfg("huge.cfg", TINY_DETECTOR.replace(*change))
    darkcli("forward", "tiny.cfg", "picture.png")  # so that imports are not measured
    tracemalloc.start()
    try:
        assert "S006" in darkcli("check", "huge.cfg", "tiny.weights", status=1).stdout
        darkcli("forward", "huge.cfg", "picture.png", status=2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20 * 2**20


def calls_to_check(blocks):
    """Work, counted in Python calls, since a clock would make the test flaky."""
    block = "[conv] filters=7 activation=silu [yolo] classes=3 [route] layers=-2 [conv] filters=3 "
    document = parse_document(
        cfg_text("[net] width=8 height=8 channels=3 " + block * blocks).encode()
    )
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        check_document(document)
    finally:
        sys.setprofile(None)
    return calls


def test_work_is_linear_in_the_number_of_layers():
    calls_to_check(1)  # imports the rules

    assert calls_to_check(400) < 4.2 * calls_to_check(100)


def test_ten_thousand_layers(darkcli):
    write_cfg("long.cfg", "[net] width=8 height=8 channels=3 " + "[maxpool] size=1 " * 10_000)

    assert darkcli("check", "long.cfg").stdout == "no faults found in long.cfg\n"


@pytest.mark.parametrize("name", ["nets", "net2", "networks"])
def test_a_misspelt_net_is_a_finding(darkcli, name):
    write_cfg("x.cfg", TINY_DETECTOR.replace("[net]", f"[{name}]"))

    found = json.loads(darkcli("check", "x.cfg", "--json", status=1).stdout)["diagnostics"]

    assert [(d["code"], d["line"]) for d in found] == [("T104", 1)]


@pytest.mark.parametrize(
    "args", ["backward", "detect", "report -o x.html", "preprocess -o x.npy", "compare --against ."]
)
def test_no_picture_is_fitted_to_a_size_that_is_refused(darkcli, detector, args):
    command = [*args.split(), "picture.png", "--max-memory", "50MB"]
    darkcli(*command, status=None)  # so that imports are not measured
    tracemalloc.start()
    try:
        assert "--max-memory" in darkcli(*command, "--size", 3200, status=2).stderr
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20 * 2**20


def test_a_memory_limit_of_zero_is_quoted_as_given(darkcli, detector):
    assert "the 0 B that" in darkcli("forward", "picture.png", "--max-memory", 0, status=2).stderr


@pytest.mark.parametrize("shape", [(0, 2**62, 2**62), (1,) * 100], ids=["huge", "deep"])
def test_an_array_whose_shape_numpy_refuses(darkcli, detector, shape):
    with open("x.npy", "wb") as file:
        write_npy_header(file, shape, "<f4")
        file.write(bytes(4))

    assert "no array can have" in darkcli("forward", "x.npy", status=2).stderr
