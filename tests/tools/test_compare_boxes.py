"""`compare --boxes`: its sources of pictures, its verdict, and what it refuses."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import SHAPES, TINY_CLASSIFIER, write_model

import darkcli as library
from darkcli.batch import Workers
from darkcli.model import as_darknet
from darkcli.tools import agreement
from darkcli.tools.agreement import measure_agreement
from darkcli.tools.agreement.samples import open_samples

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
from support.converters import DATA, WEIGHTS, Rewriter, quantise

VALID = sorted((SHAPES / "valid").glob("*.png"))
EARLY = SHAPES / "backup/shapes_1000.weights"


@pytest.fixture
def judge(darkcli, shapes_onnx):
    def run(*args, against=shapes_onnx, status=0, **options):
        command = (
            "compare",
            WEIGHTS,
            *args,
            "--against",
            against,
            "--boxes",
            "--json",
            "--threads=1",
        )
        result = darkcli(*command, status=status, **options)
        return json.loads(result.stdout or "null"), result.stderr

    return run


@pytest.fixture
def bare(here):
    """A folder of twelve pictures without labels."""
    Path("bare").mkdir()
    return [shutil.copy(path, "bare") for path in VALID[:12]]


def without_discs(shapes_onnx):
    rewriter = Rewriter(shapes_onnx)
    return rewriter.save("boxes", rewriter.op("Mul", "confs", (0, 1, 1)))


def test_a_port_that_names_its_classes_in_another_order_is_refused(judge):
    Path("other.names").write_text("square\ndisc\ntriangle\n")
    library.export(library.load(WEIGHTS, names="other.names"), "other.onnx", verify=False)

    _, said = judge(DATA, against="other.onnx", status=2)

    assert "square, disc and triangle, but the model's order is disc, square and triangle" in said


@pytest.mark.parametrize("asked", [{"thresh": 0.4}, {"nms": 0.05}, {"agnostic_nms": True}])
def test_a_files_own_threshold_and_nms_are_no_loss(here, asked):
    model = library.load(EARLY, threads=1)  # which gives an object several boxes
    library.export(model, "nms.onnx", outputs="detections", verify=False, **asked)

    result = library.compare(model, VALID[:20], "nms.onnx", boxes=True)

    kept, usual = (sum(len(model.detect(p, **own)) for p in VALID[:20]) for own in (asked, {}))
    assert (result.kept, result.lost, result.new) == (kept, 0, 0) and kept < usual
    assert result.drop < 0.001


def test_the_printed_map_leaves_out_classes_without_objects(darkcli, shapes_onnx):
    no_triangles = [p for p in VALID if "\n2 " not in "\n" + p.with_suffix(".txt").read_text()]

    printed = darkcli("compare", WEIGHTS, *no_triangles, "--against", shapes_onnx, "--boxes").stdout

    expected = library.evaluate(WEIGHTS, no_triangles).map_without_empty
    assert f"mAP of the 2 classes with objects: {expected:.2%} for the model" in printed


def test_both_maps_are_those_of_eval(judge):
    library.export(EARLY, "early.onnx", verify=False)

    record, _ = judge(DATA, against="early.onnx", status=1)

    expected = [library.evaluate(weights, DATA).map for weights in (WEIGHTS, EARLY)]
    assert [record["scores"]["model"], record["scores"]["port"]] == pytest.approx(expected)
    assert (record["split"], record["pictures"]) == ("valid", 60)


def test_a_lost_class_is_counted_and_its_worst_picture_named(darkcli, judge, shapes_onnx, bare):
    model = library.load(WEIGHTS)
    found = {path: model.detect(path, thresh=0.05) for path in bare}
    discs = {path: [d.confidence for d in own if d.name == "disc"] for path, own in found.items()}
    scores = np.array([d.confidence for own in found.values() for d in own])
    lost = np.concatenate(list(discs.values()))
    worst = max(discs, key=lambda path: np.square(discs[path]).sum())

    record, _ = judge("bare", against=without_discs(shapes_onnx), status=1)
    text = darkcli("compare", WEIGHTS, "bare", "--against=port.onnx", "--boxes", status=1).stdout

    assert (record["lost"], record["new"]) == (sum(lost > 0.25), 0)
    assert record["kept"] + record["lost"] == sum(scores > 0.25)
    assert record["drop"] == pytest.approx((lost**2).sum() / (scores**2).sum(), abs=1e-4)
    assert record["worst"][0]["input"] == worst
    assert f"worst picture: {worst}, where disc goes from {max(discs[worst]):.2f} to 0.00" in text
    assert judge("bare", "--max-drop=0.9", against="port.onnx")[0]["passed"]


def test_a_lost_rare_class_fails_and_is_named_last(darkcli, judge, shapes_onnx):
    model = library.load(WEIGHTS)
    every = [*VALID, *sorted(SHAPES.glob("train/*.png"))]
    discs = {path: sum(d.name == "disc" for d in model.detect(path)) for path in every}
    pictures = [p for p in every if not discs[p]] + [p for p in every if discs[p] == 1][:5]

    record, _ = judge(*pictures, "--max-drop=0.1", against=without_discs(shapes_onnx), status=1)
    text = darkcli("compare", WEIGHTS, *pictures, "--against=port.onnx", "--boxes", status=1).stdout

    disc, *others = record["classes"]
    assert record["drop"] < record["max_drop"]
    assert (disc["name"], disc["predictions"], disc["drop"]) == ("disc", 5, 1)
    assert [own["passed"] for own in record["classes"]] == [False, True, True]
    assert [own["drop"] for own in others] == [0, 0]
    assert "1.000 for disc" in text.splitlines()[-1]


def test_labels_can_prove_a_loss_that_the_scores_hide(judge, shapes_onnx):
    """The model is unsure of one class, so that weighs little; but it is a third of the mAP."""
    weights = library.read_weights(SHAPES / "shapes.cfg", WEIGHTS)
    for layer in (12, 19):
        weights[layer]["weights"][5::8] *= 0.25
        weights[layer]["biases"][5::8] = weights[layer]["biases"][5::8] * 0.25 - 3
    model = library.load(weights)
    port = without_discs(shapes_onnx)

    result = library.compare(model, DATA, port, boxes=True)

    assert (result.drop_from, result.passed) == ("labels", False)
    assert 0.2 < result.drop < 1 - result.scores.port / result.scores.model


def test_a_good_int8_file_passes_even_on_few_pictures(judge, shapes_onnx):
    quantise(shapes_onnx, "int8.onnx", per_channel=True, op_types_to_quantize=["Conv"])

    for first in (0, 4, 8):
        assert 0 < judge(*VALID[first : first + 4], against="int8.onnx")[0]["drop"] < 0.05
    judge(DATA, "--max-drop=0", against="int8.onnx", status=1)


def test_pictures_without_labels_come_from_anywhere_and_quietly(judge, bare):
    model = library.load(WEIGHTS)
    Path("list.txt").write_text("\n".join(bare))
    Path("my.data").write_text("classes=3\ntrain=list.txt\nvalid=list.txt\n")
    Path("arrays").mkdir()
    for place, path in enumerate(bare):
        np.save(f"arrays/{place}.npy", model.preprocess(path))
    np.save("batch.npy", [model.preprocess(path) for path in bare])
    np.save("most.npy", [model.preprocess(path) for path in bare[1:]])
    boxes = sum(len(model.detect(path)) for path in bare)
    sources = ["bare"], bare, ["--list=list.txt"], ["my.data"], ["my.data", "--split=train"]

    for source in (*sources, ["arrays"], ["batch.npy"], [bare[0], "most.npy"], ["-", *bare[1:]]):
        record, said = judge(*source, input=Path(bare[0]).read_bytes())

        assert (record["pictures"], record["kept"], record["scores"]) == (12, boxes, None), source
        assert "label" not in said and "warning" not in said


def test_python_takes_pictures_in_memory_and_data_sets(shapes_onnx):
    pixels = [np.asarray(Image.open(path).convert("RGB")) for path in VALID[:8]]
    expected = library.compare(WEIGHTS, VALID[:8], shapes_onnx, boxes=True).kept

    for source, bgr in ((iter(pixels), False), ([x[..., ::-1] for x in pixels], True)):
        assert library.compare(WEIGHTS, source, shapes_onnx, boxes=True, bgr=bgr).kept == expected
    dataset = library.read_dataset(DATA)
    assert library.compare(WEIGHTS, dataset, shapes_onnx, boxes=True).scores.model > 0.9


def test_a_picture_that_opencv_could_not_read_is_explained(shapes_onnx):
    with pytest.raises(library.DarkcliError, match="imread gives None"):
        library.compare(WEIGHTS, [None], shapes_onnx, boxes=True)


def test_a_subset_keeps_its_labels(shapes_onnx):
    samples = open_samples(as_darknet(WEIGHTS), DATA).take(range(0, 60, 3))

    result = measure_agreement(shapes_onnx, samples)

    assert result.pictures == 20
    assert result.scores.model == pytest.approx(library.evaluate(WEIGHTS, VALID[::3]).map)


def test_another_models_labels_are_set_aside_unless_they_were_asked_for(judge, bare):
    for path in bare:
        Path(path).with_suffix(".txt").write_text("17 0.5 0.5 0.2 0.2\n")

    record, said = judge("bare")

    assert record["scores"] is None and "used without their labels" in said
    assert "17" in judge("bare", "--labels=bare", status=2)[1]


def test_a_broken_picture_is_left_out_of_both_maps(judge, bare):
    for path in VALID[:12]:
        shutil.copy(path.with_suffix(".txt"), "bare")
    Path(bare[0]).write_text("junk")

    record, said = judge("bare", status=2)

    assert ([f["input"] for f in record["failed"]], record["pictures"]) == (bare[:1], 11)
    assert record["scores"]["port"] == pytest.approx(library.evaluate(WEIGHTS, bare[1:]).map)
    assert "1 of 12 pictures failed" in said
    assert judge(bare[0], status=2)[0] is None


def test_agreeing_on_nothing_is_no_proof(judge):
    Image.new("RGB", (64, 64), "grey").save("blank.png")

    record, said = judge("blank.png", status=2)

    assert record is None and "finds nothing" in said
    assert "rests on only 4 boxes" in judge(VALID[4])[1]


def test_a_classifier_is_judged_by_its_first_answers(here, rng):
    cfg = write_model("c", TINY_CLASSIFIER)
    Path("c.names").write_text("".join(f"kind{n}\n" for n in range(6)))
    Path("all").mkdir()
    for n in range(24):
        colour = tuple(rng.integers(0, 256, 3).tolist())
        Image.new("RGB", (20, 16), colour).save(f"all/{n}_kind{n % 6}.png")
    write_model("other", TINY_CLASSIFIER, seed=1)
    library.export("other.cfg", "other.onnx")
    library.export(cfg, "logits.onnx", until=3)
    ours, theirs = library.load(cfg), library.load("other.cfg", names="c.names")
    paths = list(Path("all").iterdir())
    same = sum(ours.classify(p)[0].class_id == theirs.classify(p)[0].class_id for p in paths)

    result = library.compare(ours, "all", "other.onnx", boxes=True)

    assert (result.kind, result.kept, result.lost) == ("answers", same, 24 - same) and same < 24
    with pytest.warns(library.DarkcliWarning):
        top1 = [library.evaluate(model, "all").top1 for model in (ours, theirs)]
    assert [result.scores.model, result.scores.port] == top1
    assert library.compare(ours, "all", "logits.onnx", boxes=True).kept == 24


def test_a_recurrent_port_takes_the_pictures_as_a_sequence(here, rng):
    write_model("r", "[net] inputs=4 [rnn] output=5 hidden=5 activation=tanh [softmax]")
    library.export("r.cfg", "r.onnx")
    steps = list(rng.normal(size=(30, 4)).astype(np.float32))

    assert library.compare("r.cfg", steps, "r.onnx", boxes=True).kept == 30


@pytest.mark.parametrize(
    "args, says",
    [
        ("--boxes --tol 1e-4", "--tol is for layers"),
        ("--boxes --all", "--all is for layers"),
        ("--boxes --until 3", "--until is for layers"),
        ("--boxes --max-drop 2", "0<=x<=1"),
        ("--boxes --split test", "there is no split 'test'"),
        ("--boxes --size 96", "it takes 1x3x128x128"),
        ("--boxes --against bare", "needs an .onnx, .tflite or .param file"),
        ("--boxes --against gone.onnx", "no such file"),
        ("--max-drop 0.1", "--max-drop goes with --boxes"),
        ("", "add --boxes"),
    ],
)
def test_what_does_not_go_together_is_refused(darkcli, shapes_onnx, bare, args, says):
    result = darkcli("compare", WEIGHTS, "bare", "--against", shapes_onnx, *args.split(), status=2)

    assert says in result.stderr


def test_other_processes_reach_the_same_verdict(shapes_onnx, bare, monkeypatch):
    Path(bare[3]).write_text("junk")
    port = without_discs(shapes_onnx)

    def verdict(jobs):
        monkeypatch.setattr(agreement, "Workers", lambda: Workers(jobs))
        with pytest.warns(library.DarkcliWarning):
            return library.compare(WEIGHTS, bare, port, boxes=True)

    here, there = verdict(1), verdict(2)

    assert (there.kept, there.lost, there.failed) == (here.kept, here.lost, here.failed)
    assert there.drop == pytest.approx(here.drop, abs=1e-5) and here.lost and here.failed
