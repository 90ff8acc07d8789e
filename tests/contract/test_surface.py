"""A program that was written against a release keeps working. Later versions may only add."""

import json

import pytest
from contract import surface
from support import HAS_ONNX

import darkcli


def pinned(part):
    """The entries of that part in every release."""
    return [
        pytest.param(key, value, id=f"{path.parent.name} {key}")
        for path in sorted(surface.HERE.glob(f"*/{part}.json"))
        for key, value in json.loads(path.read_text()).items()
    ]


@pytest.fixture(scope="module")
def today():
    return {part.__name__: part() for part in (surface.commands, surface.rules, surface.python)}


@pytest.mark.parametrize("name, released", pinned("commands"))
def test_a_command_keeps_its_flags(today, name, released):
    command = today["commands"][name]
    assert command["arguments"] == released["arguments"]
    for flag, old in released["flags"].items():
        new = command["flags"][flag]
        assert (new["takes_value"], new["default"]) == (old["takes_value"], old["default"]), flag
        assert new["repeats"] or not old["repeats"], flag
        assert set(new["choices"]) >= set(old["choices"]), flag
    required = {flag for flag, option in command["flags"].items() if option["required"]}
    assert required <= {flag for flag, option in released["flags"].items() if option["required"]}


@pytest.mark.parametrize("line, released", pinned("runs"))
def test_a_command_line_keeps_its_status_and_fields(here, line, released):
    if "onnx" in line and not HAS_ONNX:
        pytest.skip("needs the onnx extra")
    surface.set_up()
    found = surface.run(line)
    assert found["status"] == released["status"]
    assert set(released["fields"]) - set(found["fields"]) == set()


@pytest.mark.parametrize("code, released", pinned("rules"))
def test_a_rule_keeps_its_code(today, code, released):
    assert today["rules"][code] == released


@pytest.mark.parametrize("name, released", pinned("python"))
def test_a_python_name_keeps_its_signature(today, name, released):
    parameters = today["python"][name]
    if released is None:  # an attribute, or a class that users do not construct
        return
    by_name = {p["name"]: p for p in parameters}
    for place, old in enumerate(released):
        new = by_name.pop(old["name"])
        assert old["default"] in (None, new["default"])
        assert not old["positional"] or (new["positional"] and parameters[place] is new)
    assert all(added["default"] or added["variadic"] for added in by_name.values())


def test_networks_and_layers_keep_their_attributes():
    network = darkcli.read_network("yolov3.cfg", dialect="alexeyab", size=(608, 352))
    assert (network.input_shape, network.dialect.name) == ((3, 352, 608), "alexeyab")
    assert (network.outputs, network.classes) == ((82, 94, 106), 80)
    assert (network.params, network.weights_bytes) == (61_949_149, 248_007_048)
    layer = network.layers[0]
    assert (layer.index, layer.kind, layer.sources) == (0, "convolutional", (-1,))
    assert (layer.shape, layer.param_count) == ((32, 352, 608), 32 * (27 + 2))
    assert (layer.flops(), layer.values()["filters"]) == (2 * 27 * 32 * 352 * 608, 32)
    assert layer.line < network.layers[1].line


def test_errors_keep_their_attributes(tmp_path):
    (tmp_path / "m.cfg").write_text("[net]\nwidth=8\nheight=8\nchannels=3\n[conv]\nstride=0\n")
    with pytest.raises(darkcli.DarkcliError) as caught:
        darkcli.read_network(tmp_path / "m.cfg")
    error = caught.value
    assert (error.file, error.line) == (str(tmp_path / "m.cfg"), 6)
    assert "stride" in error.message and "stride" in error.hint
    assert issubclass(darkcli.DarkcliWarning, UserWarning)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_text_files_keep_their_encodings(here, encoding):
    surface.set_up()
    cfg = "# Gr\xf6\xdfe\r\n" + (here / "shapes.cfg").read_text().replace("\n", "\r\n")
    (here / "shapes.cfg").write_bytes(cfg.encode(encoding))
    (here / "shapes.names").write_bytes("disque\r\ncarr\xe9\r\ntriangle\r\n".encode(encoding))
    assert darkcli.load("shapes.cfg").names == ("disque", "carr\xe9", "triangle")
