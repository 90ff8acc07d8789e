"""What Darknet's recordings cannot show, against plain formulas."""

import numpy as np
import pytest
from support import write_cfg, write_model

import darkcli
from darkcli import read_weights

NET = "[net] width=3 height=2 channels=4 "
PASSED_ON = {"cost": (24, 1, 1), "contrastive": (24, 1, 1), "empty": (4, 2, 3)}
REFUSED = {"iseg": "classes=1 ids=3", "history": "", "conv_lstm": "pad=1 bottleneck=1"}
pytestmark = [
    pytest.mark.usefixtures("here"),
    pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning"),
]


@pytest.fixture
def x(rng):
    return rng.normal(size=(4, 2, 3)).astype(np.float32)


def run(layers, x, **options):
    cfg = write_model("m", NET + layers)
    return np.asarray(*darkcli.load(cfg, **options).forward(x, [-1]).values())


def softmax(values):
    return np.exp(values) / np.exp(values).sum(axis=0)


@pytest.mark.parametrize("kind", PASSED_ON)
def test_training_layers_pass_their_input_on(kind, x):
    np.testing.assert_array_equal(run(f"[{kind}]", x), x.reshape(PASSED_ON[kind]))


@pytest.mark.parametrize("kind", REFUSED)
def test_what_darknet_cannot_run_has_shapes_but_is_refused_by_name(kind):
    cfg = write_cfg("m.cfg", f"{NET} [{kind}] {REFUSED[kind]}")
    assert darkcli.read_network(cfg).layers[0].shape.area == (2, 3)
    with pytest.raises(darkcli.DarkcliError, match=rf"layer 0, \[{kind}\].* cannot be run"):
        darkcli.load(cfg, random_weights=True)


def test_pjreddies_batchnorm_has_no_bias_and_its_own_epsilon(x):
    y = run("[batchnorm]", x, dialect="alexeyab")
    bias, scale, mean, variance = np.fromfile("m.weights", "<f4", offset=20).reshape(4, 4, 1, 1)
    np.testing.assert_allclose(y, scale * (x - mean) / np.sqrt(variance + 1e-5) + bias, atol=1e-6)
    with open("m.weights", "r+b") as file:
        file.seek(20)
        file.write(np.stack([scale, mean, variance * 1e-8]).tobytes())
        file.truncate()
    y = darkcli.load("m.cfg", dialect="pjreddie").forward(x)[0]
    np.testing.assert_allclose(y, scale * (x - mean) / (np.sqrt(variance * 1e-8) + 1e-6), rtol=1e-4)


def test_l2norm_leaves_a_zero_pixel_zero(x):
    x[:, 0, 0] = 0
    lengths = np.linalg.norm(run("[l2norm]", x), axis=0)
    np.testing.assert_allclose(lengths, [[0, 1, 1], [1, 1, 1]], atol=1e-6)


def test_activations_that_darknet_zeroes_outside_convolutions_work(x):
    expected = x * np.tanh(np.log1p(np.exp(x)))
    np.testing.assert_allclose(run("[activation] activation=mish", x), expected, atol=1e-6)


def test_negative_upsample_sums_whole_blocks_only(x):
    expected = 3 * x[:, :, :2].sum(axis=(1, 2), keepdims=True)
    np.testing.assert_allclose(run("[upsample] stride=-2 scale=3", x), expected, atol=1e-5)


def test_a_tree_is_found_beside_the_cfg_and_only_running_needs_it(here, x):
    (here / "model").mkdir()
    cfg = write_cfg("model/m.cfg", NET + "[softmax] tree=data/t.tree temperature=2")
    assert darkcli.read_network(cfg).layers[0].shape == (24, 1, 1)
    with pytest.raises(darkcli.DarkcliError, match="not in the working directory or beside"):
        darkcli.load(cfg, random_weights=True)
    parents = [-1] * 4 + [0] * 15 + [2] * 5
    (here / "model/t.tree").write_text("".join(f"n {parent}\n" for parent in parents))

    y = darkcli.load(cfg, random_weights=True).forward(x)[0].flat

    expected = np.concatenate([softmax(part / 2) for part in np.split(x.ravel(), [4, 19])])
    np.testing.assert_allclose(y, expected, rtol=1e-5)


@pytest.mark.parametrize("option", ["softmax=1", "softmax=0"])
def test_region_is_chw_and_activated_in_alexeyabs_dialect(option, rng):
    x = rng.normal(size=(16, 2, 3)).astype(np.float32)
    cfg = write_model("m", f"[net] width=3 height=2 channels=16 [region] num=2 classes=3 {option}")
    y = np.asarray(darkcli.load(cfg).forward(x)[0])
    for given, found in zip(x.reshape(2, 8, 2, 3), y.reshape(2, 8, 2, 3)):
        expected = given.copy()
        expected[[0, 1, 4]] = 1 / (1 + np.exp(-given[[0, 1, 4]]))
        expected[5:] = softmax(given[5:]) if option == "softmax=1" else given[5:]
        np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_dontloadscales_leaves_darknets_unit_scales_and_zero_variance(x):
    y = run("[conv] batch_normalize=1 dontloadscales=1 activation=linear", x)
    arrays = read_weights("m.weights").arrays()
    assert list(arrays) == [(0, "biases"), (0, "weights")]
    expected = (arrays[0, "weights"][0] * x).sum(axis=0) / np.sqrt(1e-5) + arrays[0, "biases"]
    np.testing.assert_allclose(y[0], expected, rtol=1e-4)


def test_numload_is_refused_by_name(x):
    with pytest.raises(darkcli.DarkcliError, match="numload is not supported"):
        run("[conv] filters=4 numload=2", x)
