"""`report --eval` takes what `eval` takes, and its page has the numbers of the other commands."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import SHAPES, TINY_CLASSIFIER, write_model
from support.reports import (
    MARKUP,
    facts_in,
    overlapping,
    rectangles,
    rows_of,
    tiles_of,
    write_noise,
)

import darkcli as library
from darkcli.tools.evaluate.running import detect_all

BEST = "backup/shapes_final.weights"


@pytest.fixture(scope="module")
def ranking():
    files = SHAPES / "shapes.cfg", SHAPES / "shapes.data", SHAPES / "backup"
    return library.rank_checkpoints(*files, jobs=1)


def test_the_scores_are_evals(visit, scored, ranking):
    page, best = visit(scored), ranking.evaluations[0]
    tiles = tiles_of(page)
    assert tiles["mAP@0.5"][0] == f"{best.map:.2%}"
    assert tiles["Threshold to use"] == [
        f"{best.best.thresh:g}",
        f"the best F1, {best.best.f1:.1%}; better by class, below",
    ]
    by_class = ",".join(f"{row.name}={row.best.thresh}" for row in best.classes)
    assert page.inner_text("#scores code") == f"--thresh {by_class},{best.best.thresh}"
    assert tiles["F1 to expect"][0] == f"{best.best.expected_f1:.1%}"
    assert f"most errors at a threshold of {best.best.thresh}" in page.inner_text("#worst")
    assert tiles["Scored on"] == ["60 pictures", "valid, 107 objects, stretch"]
    assert rows_of(page.locator("#class-scores"))[1:] == [
        [row.name, str(row.objects), f"{row.ap:.2%}", "", ""]
        + [f"{n:.1%}" for n in (row.precision, row.recall, row.f1, row.best.f1)]
        + [f"{row.best.thresh:.3f}"]
        for row in best.classes
    ]
    assert best.errors.advice in page.inner_text("#scores")
    costs = [
        [row[0].split(":")[0], *row[1:3]] for row in rows_of(page.locator("#errors table").first)
    ]
    assert costs == [
        [k.kind.replace("_", " "), str(k.count), f"{k.cost:.1%}"] for k in best.errors.kinds
    ]
    cells = [[int(n or 0) for n in row[1:]] for row in rows_of(page.locator("#matrix"))]
    assert cells == best.errors.confusion_matrix


def test_the_curves_enclose_the_ap_and_the_slider_reads_evals_counts(visit, scored, ranking):
    page, square = visit(scored), ranking.evaluations[0].classes[1]
    page.click('tr[data-address="class-1"]')
    assert page.locator("#curves .curve:not(.pale)").count() == 1
    points = page.get_attribute('#curves .curve[data-address="class-1"]', "points").split()
    x, y = np.array([point.split(",") for point in points], float).T
    area = (np.diff(x) * (y[-1] - y[1:])).sum() / (x[-1] - x[0]) / (y[-1] - y[0])
    assert area * square.curve.recall[-1] == pytest.approx(square.ap, abs=0.002)

    assert f"At {square.best.thresh:g}:" in page.inner_text("#curves output")
    page.fill("#curves input", "25")
    assert page.inner_text("#curves output") == (
        f"At 0.25: precision {square.precision:.1%}, recall {square.recall:.1%}, "
        f"F1 {square.f1:.1%}; {square.hits} hits, {square.false_alarms} false alarms, "
        f"{square.misses} missed"
    )


def test_checkpoints_are_ranked_and_the_page_is_about_the_best(visit, scored, ranking):
    page = visit(scored)
    assert rows_of(page.locator("#checkpoints")) == [
        [str(e.rank), Path(e.weights).name, f"{e.map:.2%}", f"{e.best.f1:.1%}", f"{e.iterations:,}"]
        for e in ranking.evaluations
    ]
    x, y = np.array([[r["x"], r["y"]] for r in rectangles(page.locator("#checkpoints .mark"))]).T
    maps = [e.map for e in sorted(ranking.evaluations, key=lambda e: e.iterations)]
    assert (x[2] - x[1]) / (x[1] - x[0]) == pytest.approx(2, abs=0.01)  # 1,000, 2,000 and 4,000
    assert np.divide(*np.diff(y)) == pytest.approx(np.divide(*np.diff(maps)), rel=0.01)
    assert "shapes_final.weights has seen" in page.inner_text("#weights")


def test_the_gallery_has_evals_worst_pictures(visit, scored, ranking):
    page, worst = visit(scored), ranking.evaluations[0].errors.worst_pictures[:12]
    for figure, row in zip(page.locator("#worst figure").all(), worst, strict=True):
        assert figure.locator(".name").inner_text() == Path(row.picture).name
        drawn = [
            figure.locator(f".box.{kind}").count() for kind in ("missed", "false-alarm", "hit")
        ]
        assert drawn == [row.missed, row.false_alarms, row.objects - row.missed]

    page.click("#worst button")
    (photo,), (miss,) = (rectangles(page.locator(f"dialog {q}")) for q in ("img", ".box.missed"))
    centre = [
        (miss[start] + miss[size] / 2 - photo[start]) / photo[size]
        for start, size in (("x", "width"), ("y", "height"))
    ]
    labels = np.loadtxt(worst[0].label_file, ndmin=2)
    assert np.abs(labels[:, 1:3] - centre).max(axis=1).min() < 0.003
    assert photo["width"] > 600 and not overlapping(rectangles(page.locator("dialog .tag:visible")))


def test_the_labels_are_those_of_dataset_and_anchors(visit, scored):
    page, files = visit(scored), (SHAPES / "shapes.data", SHAPES / "shapes.cfg")
    train, valid = library.inspect_dataset(*files).splits
    anchors = library.fit_anchors(*files)
    counts = {row[1]: (int(row[2]), int(row[4])) for row in rows_of(page.locator("#labels"))}
    assert counts == {a.name: (a.objects, b.objects) for a, b in zip(train.classes, valid.classes)}
    assert page.get_attribute("#labels .dots", "d").count("M") == train.objects
    assert page.locator("#labels .anchor").count() == len(anchors.current.anchors)
    text = page.inner_text("#labels")
    assert f"mean IoU of {anchors.current.mean_iou:.3f}" in text
    assert f"would give {anchors.mean_iou:.3f}" in text
    assert facts_in(scored)["labels"]["boxes"]["too_small"] == train.too_small


def test_thresholds_by_class_and_agnostic_nms_hold_in_every_part(darkcli, report, shapes):
    given = "shapes.data", BEST, "--thresh", "disc=0.95,0.3", "--agnostic-nms", "--nms", "0.3"
    scores = json.loads(darkcli("eval", *given, "-j1", "--json").stdout)
    found = json.loads(darkcli("detect", *given, "valid/0004.png", "--json").stdout)["detections"]

    page = report("--eval", *given, "valid/0004.png", "-j1")

    facts = facts_in()
    assert facts["scores"]["at_thresh"] == pytest.approx(scores["at_thresh"])
    assert "agnostic NMS at 0.3" in tiles_of(page)["Scored on"][1]
    assert page.inner_text("#scores code").endswith(" --nms=0.3 --agnostic-nms")
    for part in ("#scores", "#errors", "#worst", "#picture"):
        assert " disc=0.95,0.3" in page.inner_text(part)
    assert [own["name"] for own in facts["picture"]["predictions"]] == ["disc", "triangle"]
    assert [own["name"] for own in found] == ["disc", "triangle"]
    for shown, worst in zip(facts["gallery"], scores["errors"]["worst_pictures"]):
        counts = {verdict["name"]: verdict["count"] for verdict in shown["verdicts"]}
        assert (counts["missed"], counts["false alarm"]) == (worst["missed"], worst["false_alarms"])


@pytest.mark.parametrize(
    "line",
    [
        f"{BEST} valid shapes.names",
        f"{BEST} --list valid.txt --iou 0.7 --points 11 --thresh 0.4",
        f"{BEST} valid --labels coco.json --metric coco",
        f"{BEST} --labels coco.json",
        f"{BEST} valid/0004.png valid/0023.png --fit letterbox --tile 100",
        f"shapes.data --split train {BEST} backup/shapes_1000.weights",
        "shapes.data shapes.cfg --weights backup --size 96 --size 160",
    ],
)
def test_it_takes_what_eval_takes(darkcli, report, shapes, line):
    for name in ("train.txt", "valid.txt"):
        Path(name).write_text("".join(Path(name).read_text().splitlines(True)[:10]))
    coco = library.read_dataset("shapes.data", split="valid").to_coco()
    for image in coco["images"]:
        image["file_name"] = "valid/" + Path(image["file_name"]).name
    Path("coco.json").write_text(json.dumps(coco))
    ranked = list(
        map(json.loads, darkcli("eval", *line.split(), "-j1", "--json").stdout.splitlines())
    )

    page = report("--eval", *line.split(), "-j1")

    facts, best = facts_in(), ranked[0]
    assert page.inner_text("#scores .lead b") == f"{best['map']:.2%}"
    assert [own["score"] for own in facts["scores"]["checkpoints"]] == pytest.approx(
        [own["map"] for own in ranked]
    )
    assert facts["scores"]["at_thresh"] == pytest.approx(best["at_thresh"])
    assert (facts["input_shape"], facts["weights"]) == (
        best["input_shape"],
        Path(best["weights"]).name,
    )
    assert "picture" not in facts
    assert ("It was trained on all" in page.inner_text("#scores")) == ("train" in line)


def test_each_checkpoint_is_run_once(shapes, monkeypatch):
    runs = []
    monkeypatch.setattr(
        "darkcli.tools.evaluate.ranking.detect_all",
        lambda *a: runs.extend(model.path for model in a[0]) or detect_all(*a),
    )
    dataset = library.read_dataset("shapes.data", split="valid")
    written = library.report("shapes.cfg", "r.html", dataset=dataset, checkpoints="backup", jobs=1)
    assert len(runs) == len(set(runs)) == 3
    assert (Path(written.weights), written.failures) == (Path(BEST), [])


def test_weights_in_memory_are_scored(visit, shapes, ranking):
    model = library.load(library.read_weights(BEST))
    library.report(model, "r.html", dataset="shapes.data", sizes=[128, 96], jobs=1)
    page = visit("r.html")
    assert tiles_of(page)["mAP@0.5"][0] == f"{ranking.evaluations[0].map:.2%}"
    assert [row[0] for row in rows_of(page.locator("#class-scores"))][1] == "disc"
    assert len(rows_of(page.locator("#checkpoints"))) == 2


def test_jobs_change_nothing(darkcli, shapes):
    for jobs in (1, 2):
        darkcli(
            "report", "--eval", "shapes.data", BEST, "-j", jobs, "--threads=1", f"-o{jobs}.html"
        )
    assert Path("1.html").read_bytes() == Path("2.html").read_bytes()


def test_the_first_score_and_the_slider_leave_out_leaked_pictures(report, shapes):
    Path("train.txt").write_text("\n".join(Path("valid.txt").read_text().split()[:30]))
    page = report("--eval", "shapes.data", BEST, "-j1")
    scores, tiles = library.evaluate(BEST, "shapes.data", jobs=1), tiles_of(page)
    assert tiles["mAP@0.5"][0] == f"{scores.map_without_leaked:.2%}"
    assert tiles["With training pictures"][0] == f"{scores.map:.2%}"
    assert f"F1 {scores.best.f1:.1%}" in page.inner_text(".reading output")


def test_one_cause_of_the_errors_comes_first(report, shapes):
    for path in Path("valid").glob("*.txt"):
        lines = path.read_text().splitlines()
        path.write_text("".join(f"{(int(line[0]) + 1) % 3}{line[1:]}\n" for line in lines))
    page = report("--eval", "shapes.data", BEST, "-j1")
    text = page.inner_text("main")
    assert text.index("One cause explains") < text.index("mAP@0.5")
    assert "Label fixes" not in text and "train longer" not in text


def test_what_was_left_out_is_said(report, shapes):
    Path("valid/0001.png").write_bytes(b"cut")
    Path("valid/0002.txt").unlink()
    Path("train.txt").write_text("valid/0003.png\nvalid/0004.png\n")
    Path("backup/cut.weights").write_bytes(Path(BEST).read_bytes()[:9000])
    shutil.copy(BEST, "backup/shapes_last.weights")
    page = report("--eval", "shapes.data", "shapes.cfg", "backup", "-j1", status=2)
    text = page.inner_text("main")
    assert "1 picture could not be read, and the scores leave it out: 0001.png" in text
    assert "1 picture has no labels" in text and "trained on 2 of these" in text
    assert "could not be run: cut.weights" in text
    assert rows_of(page.locator("#checkpoints"))[1][:2] == ["=", "shapes_last.weights"]


def test_a_model_that_finds_nothing(report, shapes):
    weights = library.read_weights(BEST)
    for head in library.read_network("shapes.cfg").outputs:
        weights[head - 1]["biases"][:] = -60
    weights.save("shapes.weights")
    page = report("--eval", "shapes.data", "shapes.weights", "-j1")
    assert tiles_of(page)["Threshold to use"] == ["none", "nothing is found"]
    page.click('tr[data-address="class-2"]')
    assert "0 hits, 0 false alarms, 23 missed" in page.inner_text("#curves")
    assert "3 classes fail" in page.inner_text("#scores")


def test_a_cfg_that_cannot_be_scored_gets_a_page_without_scores(report, shapes):
    Path("shapes.cfg").write_text(
        Path("shapes.cfg").read_text().replace("classes=3", "classes=2", 1)
    )
    page = report("--eval", "valid", "shapes.cfg", "backup", status=2)
    assert "This page has no scores" in page.inner_text("body > .notice.error")
    assert page.locator("#scores").count() == 0


def test_a_classifier(darkcli, report):
    names = ["ant", "bee", "cat", "dog", "eel", "<i>"]
    write_model("c", TINY_CLASSIFIER)
    write_model("other", TINY_CLASSIFIER, seed=1).unlink()
    Path("c.names").write_text("\n".join(names))
    Path("all").mkdir()
    for i in range(30):
        write_noise(f"all/{i}_{names[i % 5]}.png", 16, 16, i)
    line = ["c.cfg", "c.weights", "other.weights", "all", "--top", "2", "-j1"]
    best = json.loads(darkcli("eval", *line, "--json").stdout.splitlines()[0])

    page = report("--eval", *line)

    tiles = tiles_of(page)
    assert [tiles[f"Top-{k}"][0] for k in (1, 2)] == [f"{best[k]:.2%}" for k in ("top1", "topk")]
    assert sum(int(n or 0) for row in rows_of(page.locator("#matrix")) for n in row[1:]) == 30
    captions = page.locator("#worst figcaption").all_inner_texts()
    assert len(captions) == round(30 * (1 - best["top1"]))
    for caption in captions:
        file, labelled, _, _, taken = caption.split()
        assert labelled in file and taken in set(names) - {labelled}


def test_names_stay_text_among_the_scores(report, shapes):
    Path("shapes.names").write_text(f"<img src=x>\n{MARKUP}\n$facts\n")
    shutil.copy(BEST, "backup/<b>.weights")
    page = report("--eval", "shapes.data", "shapes.cfg", "backup", "-j1")
    assert page.evaluate("[window.ran, document.scripts.length]") == [None, 2]
    assert [row[0] for row in rows_of(page.locator("#matrix"))][:3] == [
        "<img src=x>",
        MARKUP,
        "$facts",
    ]
    assert "<b>.weights" in page.inner_text("#checkpoints")


@pytest.mark.parametrize(
    ("line", "says"),
    [
        (f"{BEST} --eval", "no labelled pictures"),
        ("shapes.cfg shapes.data --eval", "there are no weights"),
        (f"{BEST} shapes.data --eval --top 2", "is for a classifier"),
        (f"{BEST} shapes.data --eval --split test", "no split 'test'"),
        (f"{BEST} shapes.data --iou 0.7", "needs --eval"),
        (f"{BEST} --list valid.txt", "needs --eval"),
        (f"{BEST} small.onnx shapes.data --eval", "an ONNX file does not hold"),
        ("shapes.cfg backup", "rank them with --eval"),
    ],
)
def test_what_does_not_go_together_gives_no_page(darkcli, shapes, line, says):
    assert says in darkcli("report", *line.split(), "-o", "r.html", status=2).stderr
    assert not Path("r.html").exists()


@pytest.mark.parametrize("name", ["valid/0004.txt", "backup/shapes_1000.weights", "shapes.data"])
def test_the_page_replaces_nothing_that_is_scored(shapes, name):
    with pytest.raises(library.DarkcliError, match="also an input"):
        library.report("shapes.cfg", name, dataset="shapes.data", checkpoints="backup")


@pytest.mark.parametrize(
    "options", ["", "--dialect pjreddie", "--dialect hank-ai", "--dialect hank-ai --fit letterbox"]
)
def test_it_says_whose_metric_it_is_as_eval_does(darkcli, facts, shapes, options):
    line = [BEST, "valid/0004.png", "valid/0023.png", "-j1", *options.split()]
    whose = facts("--eval", *line)["scores"]["whose_metric"]
    assert f"%, {whose}\n" in darkcli("eval", *line).stdout
