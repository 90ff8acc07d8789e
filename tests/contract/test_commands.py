"""A script that follows a release's docs keeps working. Later versions may only add."""

import json
from importlib.util import find_spec

import pytest
from contract.surface import HERE, invoke, options_of, run

pytestmark = pytest.mark.lowest
EXTRAS = {"onnx": "onnxruntime", ".mp4": "av"}


def pinned(part):
    """The entries of that part in every release."""
    return [
        pytest.param(key, value, id=f"{path.parent.name} {key}")
        for path in sorted(HERE.glob(f"*/{part}.json"))
        for key, value in json.loads(path.read_text()).items()
    ]


@pytest.mark.parametrize("command, flags", pinned("commands"))
def test_a_command_keeps_its_flags(command, flags):
    options = options_of(command)
    for flag, released in flags.items():
        option = options[flag]
        assert option.is_flag != released["takes_value"], flag
        if "default" in released:
            assert str(option.default) == released["default"], flag
        for choice in released.get("choices", []):
            option.type.convert(choice, option, None)  # raises if it is refused


@pytest.mark.parametrize("line, released", pinned("runs"))
def test_a_command_line_keeps_its_status_and_fields(line, released):
    for word, module in EXTRAS.items():
        if word in line and not find_spec(module):
            pytest.skip(f"needs {module}")
    found = run(line)
    assert found["status"] == released["status"]
    assert set(released["fields"]) - found["fields"] == set()
    assert found["columns"][: len(released["columns"])] == released["columns"]


@pytest.mark.parametrize("code, title", pinned("rules"))
def test_a_rule_keeps_its_code(code, title):
    assert f"{code} {title}" in invoke("check", "--explain", code).stdout
