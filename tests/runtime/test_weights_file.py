import io
import struct
from pathlib import Path

import numpy as np
import pytest
from support import write_cfg

import darkcli
from darkcli import read_weights
from darkcli.runtime.weights.constants import evaluate
from darkcli.runtime.weights.initial import random_weights

DENSE = "[net] inputs=3 [connected] output=2 activation=linear"
BIASES, MATRIX = np.array([10, 20], "<f4"), np.array([[1, 2, 3], [4, 5, 6]], "<f4")


@pytest.mark.parametrize(
    "header, dialect, matrix",
    [
        (struct.pack("<iiiQ", 0, 2, 5, 2**40), "alexeyab", MATRIX),
        (struct.pack("<iiiI", 0, 1, 0, 77), "alexeyab", MATRIX),
        (struct.pack("<iiiQ", 1001, 0, 0, 77), "alexeyab", MATRIX.T),
        (struct.pack("<iiiI", 1001, 0, 0, 77), "pjreddie", MATRIX.T),
    ],
)
def test_every_header_is_read_and_written_back(here, header, dialect, matrix):
    data = header + BIASES.tobytes() + matrix.tobytes()
    Path("m.weights").write_bytes(data)
    model = darkcli.load(write_cfg("m.cfg", DENSE), dialect=dialect)

    assert model.forward([1, 0.5, 0])[0].flat.tolist() == [12, 26.5]
    read_weights("m.weights", dialect=model.network.dialect.name).write(copy := io.BytesIO())
    assert copy.getvalue() == data


@pytest.mark.parametrize("change", [-4, -1, 1, 4])
def test_a_file_of_the_wrong_size_is_refused(detector, change):
    data = Path("tiny.weights").read_bytes()
    Path("tiny.weights").write_bytes((data + bytes(4))[: len(data) + change])
    with pytest.raises(darkcli.DarkcliError, match=r"tiny\.weights: these weights do not fit"):
        darkcli.load(detector)


def test_batch_norm_is_folded_inside_the_one_buffer_only_on_request(detector):
    network = darkcli.read_network(detector)
    program, weights = darkcli.darknet.network.lower(network), read_weights("tiny.weights")
    filters, before = program.nodes[0].op.weights, weights.buffer.copy()

    copied = evaluate(program, weights)[filters]
    np.testing.assert_array_equal(weights.buffer, before)
    folded = evaluate(program, weights, consume=True)[filters]

    assert np.shares_memory(folded, weights.buffer)
    np.testing.assert_array_equal(folded, copied)


@pytest.mark.parametrize("name", ["yolov3", "yolov4", "darknet19"])
def test_random_weights_keep_deep_networks_in_range(here, rng, name):
    model = darkcli.load(name, size=64, random_weights=True, reuse=False)
    outputs = model.forward(rng.random((3, 64, 64)), range(len(model.network.layers) - 2))
    assert all(1e-3 < tensor.flat.std() < 100 for tensor in outputs.values())


def test_random_weights_depend_on_the_seed_but_not_on_until(detector):
    network = darkcli.read_network(detector)
    first = random_weights(network, 1, until=1).buffer
    np.testing.assert_array_equal(first, random_weights(network, 1).buffer[: first.size])
    assert not np.array_equal(first, random_weights(network, 2, until=1).buffer)
