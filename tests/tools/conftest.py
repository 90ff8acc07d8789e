import json
from pathlib import Path

import numpy as np
import pytest
from support import SHAPES, write_cfg
from support.port import CHANNELS, NETWORK


@pytest.fixture
def net(here, rng):
    """Writes net.cfg, net.weights and x.npy, and returns each convolution's arrays."""
    write_cfg("net.cfg", NETWORK)
    np.save("x.npy", rng.random((3, 16, 16), np.float32))
    ranges = [(-0.3, 0.3), (0.02, 0.04), (-0.3, 0.3), (5e-4, 1.5e-3)]
    arrays = {
        index: [*(rng.uniform(*r, 8) for r in ranges), rng.normal(0, 0.2, (8, channels, 3, 3))]
        for index, channels in CHANNELS.items()
    }
    floats = np.concatenate([a.ravel() for own in arrays.values() for a in own], dtype="<f4")
    Path("net.weights").write_bytes(np.array([0, 2, 5, 0, 0], "<i4").tobytes() + floats.tobytes())
    return arrays


@pytest.fixture
def compare(darkcli):
    def run(against, *args, status=1):
        result = darkcli("compare", "x.npy", "--against", against, "--json", *args, status=status)
        return json.loads(result.stdout)

    return run


@pytest.fixture(scope="session")
def shapes_onnx(tmp_path_factory):
    """The path of an export of examples/shapes."""
    pytest.importorskip("onnxruntime")
    from darkcli import export

    path = tmp_path_factory.mktemp("exported") / "shapes.onnx"
    export(SHAPES / "backup/shapes_final.weights", path, verify=False)
    return path
