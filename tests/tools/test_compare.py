"""`darkcli compare` against the arrays of a port."""

from pathlib import Path

import numpy as np
import pytest
from support import TINY_DETECTOR, needs_onnx, write_model
from support.port import CHANNELS, PLANTED, PLANTED_IDS, codes, port_layers

from darkcli.runtime.relative_error import relative_error
from darkcli.tools.compare.matching import View


@pytest.mark.parametrize("form", ["named", "anonymous NHWC"])
@pytest.mark.parametrize(("mistake", "layer", "code", "says"), PLANTED, ids=PLANTED_IDS)
def test_a_planted_mistake_is_found_and_named(compare, net, form, mistake, layer, code, says):
    layers = port_layers(net, **mistake)
    np.savez("named.npz", **{f"layer_{i:03}": array for i, array in enumerate(layers)})
    np.savez("anonymous NHWC.npz", *(array.transpose(0, 2, 3, 1) for array in layers[::-1]))

    record = compare(f"{form}.npz")

    assert (record["first_divergence"], codes(record), record["unexplained"]) == (
        layer,
        [code],
        None,
    )
    assert says in record["causes"][0]["message"]
    assert record["unmatched_layers"] == []


def test_a_cause_is_found_from_the_output_alone(darkcli, net):
    np.savez("out.npz", output=port_layers(net, bilinear="half_pixel")[-1])
    text = darkcli("compare", "x.npy", "--against", "out.npz", status=1).stdout
    assert "first divergence: layer 6" in text
    assert "nothing matches layers 0-5\nlikely cause: upsampling is bilinear" in text


def test_the_first_layer_over_the_tolerance_is_reported_not_the_worst(compare, net):
    layers = port_layers(net)
    for index, error in (2, 1e-3), (5, 0.5):
        layers[index].flat[7] += error * np.abs(layers[index]).max()
    np.savez("p.npz", **{f"layer_{i:03}": array for i, array in enumerate(layers)})

    record = compare("p.npz")

    assert (record["first_divergence"], record["causes"]) == (2, [])
    assert record["layers"][2]["error"] == pytest.approx(1e-3, rel=0.01)
    assert compare("p.npz", "--tol", "0.01")["first_divergence"] == 5
    assert compare("p.npz", "--until", "1", status=0)["first_divergence"] is None


@pytest.mark.parametrize(
    ("name", "first", "by"),
    [("{}", 0, "name"), ("layer{}", 1, "name"), ("{:03}_out", 1, "name"), ("t{}", 7, "values")],
)
def test_a_folder_of_flat_arrays_and_what_is_left_over(compare, net, name, first, by):
    Path("dump").mkdir()
    for index, array in enumerate(port_layers(net, bilinear="half_pixel")):
        if index != 2:
            np.save(f"dump/{name.format(index + first)}.npy", array.ravel().astype(np.float64))
    np.save("dump/stray.npy", np.ones(5))

    record = compare("dump")

    assert (record["first_divergence"], codes(record)) == (4, ["bilinear"])
    assert (record["unmatched_layers"], record["unmatched_tensors"]) == ([2], ["stray"])
    assert {row["matched_by"] for row in record["layers"]} == {by, None}


def test_numbers_that_do_not_count_layers_are_not_believed(compare, net):
    layers = port_layers(net)
    np.savez("p.npz", **{str(i): layers[index] for i, index in enumerate(CHANNELS)})
    record = compare("p.npz", status=0)
    assert [row["index"] for row in record["layers"] if row["tensor"]] == list(CHANNELS)


@pytest.mark.parametrize(
    ("damage", "says"),
    [(lambda a: a[..., :7, :7], "is 1x8x7x7, not 8x8x8"), (lambda a: a * np.nan, "NaN")],
)
def test_a_wrong_shape_or_nan_is_a_divergence(darkcli, net, damage, says):
    layers = {f"layer_{i:03}": array for i, array in enumerate(port_layers(net))}
    np.savez("p.npz", **layers | {"layer_003": damage(layers["layer_003"])})
    text = darkcli("compare", "x.npy", "--against", "p.npz", status=1).stdout
    assert "first divergence: layer 3" in text
    assert says in text


def test_a_dump_of_another_input_is_told_apart(compare, darkcli, net, rng):
    np.save("other.npy", rng.random((3, 16, 16), np.float32))
    darkcli("forward", "other.npy", "--dump", "d.npz")
    assert codes(compare("d.npz")) == ["input"]


def test_half_precision_is_suggested_for_small_errors(darkcli, net):
    np.savez("p.npz", *(array.astype(np.float16) for array in port_layers(net)))
    args = "compare", "x.npy", "--against", "p.npz"
    assert "float16" in darkcli(*args, status=1).stdout
    assert "no divergence in 7 of 7 layers" in darkcli(*args, "--tol", "1e-2").stdout


@pytest.mark.parametrize(
    ("short", "shape"),
    [(TINY_DETECTOR, (2, 3, 32, 32)), ("[net] inputs=5 [lstm] output=4 [softmax]", (3, 5))],
    ids=["batch", "sequence"],
)
@pytest.mark.parametrize("port", ["d.npz", pytest.param("m.onnx", marks=needs_onnx)])
def test_our_own_dump_and_export_agree(compare, darkcli, rng, short, shape, port):
    write_model("net", short)
    np.save("x.npy", rng.random(shape, np.float32))
    darkcli(*(["forward", "x.npy", "--dump"] if port == "d.npz" else ["export", "-o"]), port)

    record = compare(port, status=0)

    assert {row["matched_by"] for row in record["layers"]} == {"name"}
    assert record["unmatched_tensors"] == []


@pytest.mark.parametrize(
    ("args", "says"),
    [
        ("missing.onnx", "no such file"),
        ("missing.npz", "no such file"),
        ("net.cfg", "an .npz, or a folder"),
        ("empty", "no arrays"),
        ("junk.npz", "not an .npz"),
        ("pickle.npz", "pickled objects"),
        ("alien.npz", "none of its tensors matches a layer; it has a (2x3)"),
    ],
)
def test_a_port_that_cannot_be_used_is_explained(darkcli, net, args, says):
    Path("empty").mkdir()
    Path("junk.npz").write_text("junk")
    np.savez("pickle.npz", a=np.array([{}]))
    np.savez("alien.npz", a=np.ones((2, 3)))

    assert says in darkcli("compare", "x.npy", "--against", *args.split(), status=2).stderr


@pytest.mark.parametrize(
    ("found", "reference", "expected"),
    [
        ([1, -3], [1, -4], 0.25),
        ([0, 0.5], [0, 0], 0.5),
        ([np.nan, np.inf, 1], [np.nan, np.inf, 2], 0.5),
        ([np.nan, 1], [1, 1], np.inf),
        ([1, 1], [np.nan, 1], np.inf),
    ],
)
def test_the_error_is_the_largest_difference_over_the_largest_value(found, reference, expected):
    assert relative_error(np.array(found, float), np.array(reference, float)) == expected


ROUTES = """
[net] width=16 height=16 channels=3
[convolutional] filters=4 size=3 pad=1 activation=leaky
[convolutional] filters=4 size=3 pad=1 activation=leaky
[route] layers=1,0
[convolutional] filters=4 size=3 pad=1 activation=leaky
[route] layers=1
[route] layers=4,3
[convolutional] filters=4 size=1 activation=leaky
"""


def layers_of(darkcli, cfg):
    darkcli("forward", cfg, "net.weights", "x.npy", "--dump", "d.npz")
    with np.load("d.npz") as dump:
        return [dump[key] for key in dump if key.startswith("layer")]


@pytest.fixture
def routes(darkcli, rng):
    write_model("net", ROUTES)
    np.save("x.npy", rng.random((3, 16, 16), np.float32))
    return layers_of(darkcli, "net.cfg")


@pytest.mark.parametrize(("tol", "off"), [(1e-4, 1.5e-4), (1e-2, 0.015), (0.1, 0.12), (1e-4, 0.5)])
@pytest.mark.parametrize("layer", [0, 1, 3, 4, 6])  # 4 is a copy of 1
def test_one_unnamed_tensor_over_the_tolerance_is_a_divergence(compare, routes, layer, tol, off):
    routes[layer].flat[::7] += off * np.abs(routes[layer]).max()
    np.savez("p.npz", *routes)

    record = compare("p.npz", "--tol", tol)

    assert (record["first_divergence"], record["causes"]) == (layer, [])
    assert record["layers"][layer]["error"] == pytest.approx(off, rel=0.01)


def test_so_it_is_in_a_partial_dump_and_in_another_shape(compare, routes):
    off = routes[3] + 0.015 * np.abs(routes[3]).max()
    for shape in off.shape, (4, 256):
        np.savez("p.npz", routes[0], off.reshape(shape), routes[6])
        assert compare("p.npz", "--tol", "0.01")["first_divergence"] == 3


def test_a_step_before_the_activation_is_no_divergence_but_is_named(darkcli, routes):
    routes[3] = np.where(routes[3] > 0, routes[3], routes[3] * 10)
    np.savez("p.npz", *routes)
    assert "unchecked: arr_3" in darkcli("compare", "x.npy", "--against", "p.npz").stderr


@pytest.mark.parametrize(
    ("swapped", "layer", "says"),
    [(["1,0"], 2, "layer 2 joins"), (["4,3"], 5, "layer 5 joins"), (["1,0", "4,3"], 2, "routes")],
)
def test_a_reversed_concat_is_named(compare, darkcli, routes, swapped, layer, says):
    text = Path("net.cfg").read_text()
    for sources in swapped:
        text = text.replace(sources, sources[::-1])
    Path("port.txt").write_text(text)
    np.savez("p.npz", *layers_of(darkcli, "--cfg=port.txt"))

    record = compare("p.npz")

    assert (record["first_divergence"], codes(record)) == (layer, ["concat-order"])
    assert says in record["causes"][0]["message"] and record["unexplained"] is None


def test_weights_rounded_to_float16_are_named(compare, net):
    rounded = {i: [a.astype(np.float16).astype(float) for a in own] for i, own in net.items()}
    np.savez("p.npz", *port_layers(rounded))
    record = compare("p.npz")
    assert (codes(record), record["unexplained"]) == (["float16"], None)


def test_float16_excuses_only_errors_of_its_own_size(compare, net):
    layers = port_layers(net, pool_pads=[1, 1, 0, 0])
    layers[6].flat[7] += 0.1 * np.abs(layers[6]).max()
    np.savez("p.npz", *(array.astype(np.float16) for array in layers))
    record = compare("p.npz")
    assert (codes(record), record["unexplained"]) == (["float16", "maxpool-padding"], 6)


def test_the_table_has_the_rows_that_matter_unless_asked(darkcli, net):
    np.savez("p.npz", *port_layers(net, zeros=True))

    def rows(*flags):
        lines = darkcli("compare", "x.npy", "--against", "p.npz", *flags, status=1).stdout
        return [int(line.split()[0]) for line in lines.splitlines() if "arr_" in line]

    assert (rows(), rows("--all")) == ([2, 3, 4, 6], list(range(7)))


@pytest.mark.parametrize("name", ["layer_{}", "t{}"])
@pytest.mark.parametrize(
    ("unit", "scale"),
    [
        ("[convolutional] filters=3 size=3 pad=1 activation=tanh", 1),
        ("[convolutional] filters=3 size=3 pad=1 activation=tanh", 255),
        ("[maxpool] size=1 stride=1", 1),
    ],
)
def test_work_grows_with_the_layers(compare, darkcli, rng, monkeypatch, name, unit, scale):
    measured, error = [], View.error
    monkeypatch.setattr(View, "error", lambda *args: measured.append(1) or error(*args))
    x = rng.random((3, 6, 6), np.float32)

    def work(count):
        write_model("net", "[net] width=6 height=6 channels=3 " + f"{unit} " * count)
        np.save("x.npy", x * scale)
        np.savez(
            "p.npz", **{name.format(i): a for i, a in enumerate(layers_of(darkcli, "net.cfg"))}
        )
        np.save("x.npy", x)
        measured.clear()
        assert compare("p.npz", status=int(scale != 1))["unmatched_layers"] == []
        return len(measured)

    assert work(160) < 6 * work(40)  # four times the layers; all pairs would be 16 times


def test_a_route_gets_its_own_copy_where_both_differ(compare, routes):
    np.savez("p.npz", *(array * 1.5 for array in routes))
    assert [row["tensor"] for row in compare("p.npz")["layers"]] == [f"arr_{i}" for i in range(7)]
