"""`compare --boxes` reads decoded outputs in the forms that converters give them."""

import numpy as np
import pytest
from support import SHAPES

import darkcli

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
from support.converters import SIDE, WEIGHTS, Rewriter  # noqa: E402

PICTURES = sorted((SHAPES / "valid").glob("*.png"))[:10]


def yolov5(r):
    return r.join(r.pixels(r.centres), r.objectness, r.conditional)


def after_nms(r, thresh=0.01):
    chosen = r.op("NonMaxSuppression", r.corners, r.turned("confs"), [99], (0.45,), (thresh,))
    box, class_id = (r.op("Gather", chosen, [column], axis=1) for column in (2, 1))
    corners = r.op("GatherND", r.op("Reshape", r.pixels(r.corners), [-1, 4]), box)
    score = r.op("Reshape", r.op("GatherND", r.turned("confs"), chosen), [-1, 1])
    class_id = r.op("Cast", class_id, to=1)
    return [r.op("Concat", r.op("Mul", class_id, 0.0), corners, class_id, score, axis=1)]


FORMS = {
    "N x 4 and confs as N x 3; corners, in fractions": lambda r: ["confs", "boxes"],
    "3 classes); centres and sizes, in pixels": lambda r: [yolov5(r)],
    "3 classes) x N; centres and sizes, in pixels": lambda r: [
        r.turned(r.join(r.pixels(r.centres), "confs"))
    ],
    "N x (4 + 3 classes); corners, in pixels": lambda r: [r.join(r.pixels(r.corners), "confs")],
    "already times the objectness; centres and sizes, in fractions": lambda r: [
        r.join(r.centres, r.objectness, "confs")
    ],
    "as 3 x N; corners with y first": lambda r: [
        r.columns(r.corners, 1, 0, 3, 2),
        r.turned("confs"),
    ],
    "top left corners and sizes, in pixels": lambda r: [r.pixels(r.top_left), "confs"],
    ", times t": lambda r: [r.objectness, r.conditional, r.centres],
    "objectness + 3 classes); centres": lambda r: [
        r.rows(yolov5(r), 0, 192),
        r.op("Reshape", r.rows(yolov5(r), 192, 960), [1, 3, 16, 16, 8]),
    ],
    "(sample + 4 + class + score); corners, in pixels": after_nms,
}


def judged(port):
    return darkcli.compare(WEIGHTS, PICTURES, port, boxes=True)


@pytest.fixture
def rewriter(here, shapes_onnx):
    return Rewriter(shapes_onnx)


@pytest.fixture(scope="module")
def boxes():
    model = darkcli.load(WEIGHTS)
    return sum(len(model.detect(picture)) for picture in PICTURES)


@pytest.mark.parametrize("says", FORMS)
def test_the_same_boxes_in_another_form_are_all_kept(rewriter, boxes, says):
    result = judged(rewriter.save(*FORMS[says](rewriter)))

    assert says in result.reading
    assert (result.kept, result.lost, result.new) == (boxes, 0, 0)
    assert result.drop < 0.005


@pytest.mark.parametrize("joined", [True, False])
def test_a_port_may_give_only_the_best_class_of_each_box(rewriter, joined):
    parts = rewriter.corners, rewriter.best, rewriter.class_id
    port = rewriter.save(*([rewriter.join(*parts)] if joined else parts))

    # It does lose each box's second class, and ten pictures would overstate how much that is.
    result = darkcli.compare(WEIGHTS, SHAPES / "valid", port, boxes=True)

    assert "score" in result.reading and result.passed and result.new == 0


@pytest.mark.parametrize(
    "kind, shape, operator, attributes",
    [
        (onnx.TensorProto.FLOAT, [1, SIDE, SIDE, 3], "Transpose", {"perm": [0, 3, 1, 2]}),
        (onnx.TensorProto.FLOAT16, [1, 3, SIDE, SIDE], "Cast", {"to": 1}),
        (onnx.TensorProto.FLOAT, ["n", 3, "h", "w"], "Identity", {}),
    ],
)
def test_the_input_is_given_as_the_port_declares_it(rewriter, kind, shape, operator, attributes):
    rewriter.feed_through(kind, shape, operator, **attributes)

    assert judged(rewriter.save(yolov5(rewriter))).drop < 1e-4


@pytest.mark.parametrize("options", [{"batch": 4}, {"batch": "dynamic"}, {"outputs": "raw"}])
def test_every_kind_of_export_is_read(here, boxes, options):
    darkcli.export(WEIGHTS, "port.onnx", verify=False, **options)

    result = judged("port.onnx")

    assert (result.kept, result.drop, result.worst) == (boxes, 0, [])


def by_anchor(r, name, side):
    return r.op("Transpose", r.op("Reshape", name, [1, 3, 8, side, side]), perm=[0, 1, 3, 4, 2])


HEADS = {
    "inputs of the heads, channels first": lambda r: ["layer_019", "layer_012"],
    "outputs of the heads, channels last": lambda r: [
        r.op("Transpose", name, perm=[0, 2, 3, 1]) for name in ("layer_013", "layer_020")
    ],
    "inputs of the heads, anchors first": lambda r: [
        by_anchor(r, "layer_012", 8),
        by_anchor(r, "layer_019", 16),
    ],
}


@pytest.mark.parametrize("says", HEADS)
def test_heads_that_are_left_to_the_caller_are_decoded_by_the_cfg(rewriter, boxes, says):
    result = judged(rewriter.save(*HEADS[says](rewriter)))

    assert says in result.reading
    assert (result.kept, result.drop) == (boxes, 0)


@pytest.mark.parametrize("thresh", [0.4, 0.8, {"disc": 0.9, "square": 0.3}])
def test_an_export_with_nms_inside_is_judged_from_its_thresholds_up(here, thresh):
    darkcli.export(WEIGHTS, "port.onnx", outputs="detections", thresh=thresh, verify=False)

    result = darkcli.compare(WEIGHTS, SHAPES / "valid", "port.onnx", boxes=True)
    by_layers = darkcli.compare(WEIGHTS, PICTURES[4], "port.onnx")

    assert (result.lost, result.new) == (0, 0) and result.drop < 0.001 and result.kept > 30
    assert by_layers.first_divergence is None and by_layers.unmatched_tensors == []


def test_a_list_is_not_excused_for_lacking_scores_over_a_half(rewriter):
    result = judged(rewriter.save(*after_nms(rewriter, thresh=0.95)))
    assert not result.passed and "from 0.5 up" in result.reading


@pytest.mark.parametrize("says", FORMS)
def test_a_comparison_of_layers_reads_the_same_forms(rewriter, says):
    result = darkcli.compare(WEIGHTS, PICTURES[4], rewriter.save(*FORMS[says](rewriter)))

    assert result.first_divergence is None and result.unmatched_tensors == []
    assert [row.name for row in result.outputs] == ["boxes", "confs"]


@pytest.mark.parametrize(
    "outputs",
    [
        lambda r: ["layer_012"],  # one of two heads
        lambda r: [r.op("Sigmoid", r.op("Mul", r.centres, 0.1)), "confs"],  # not decoded yet
        lambda r: ["boxes"],
        lambda r: ["boxes", r.columns("confs", 0, 1)],  # another model's classes
        lambda r: ["boxes", r.op("Log", "confs")],
    ],
)
def test_outputs_that_are_not_boxes_and_scores_are_refused(rewriter, outputs):
    with pytest.raises(darkcli.DarkcliError, match=r"cannot be read as boxes of 3 classes; it has"):
        judged(rewriter.save(*outputs(rewriter)))


@pytest.mark.parametrize(
    "outputs",
    [
        lambda r: [r.op("Mul", r.centres, (1, 1, 1.5, 1.5)), "confs"],  # anchors too large
        lambda r: ["boxes", r.columns("confs", 1, 2, 0)],
        lambda r: ["boxes", r.op("Mul", "confs", 0.0)],
        lambda r: ["boxes", r.op("Mul", "confs", np.nan)],
        lambda r: [r.op("Mul", "boxes", np.inf), "confs"],
    ],
)
def test_no_reading_saves_a_port_that_is_wrong(rewriter, outputs):
    with pytest.warns(darkcli.DarkcliWarning) as said:
        result = judged(rewriter.save(*outputs(rewriter)))

    assert "under no reading" in str(said[0].message)
    assert not result.passed and result.drop > 0.7
