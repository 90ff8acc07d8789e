"""`eval` in a copy of examples/shapes, whose scores.json has Darknet's own figures."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import SHAPES, TINY_CLASSIFIER, needs_onnx, write_model

import darkcli as dk
from darkcli.predict import nms
from darkcli.tools.evaluate import ranking

RECORDED = json.loads((SHAPES / "scores.json").read_text())
FINAL = "backup/shapes_final.weights"
MODEL = "shapes.data", "shapes.cfg", FINAL


@pytest.fixture
def project(here):
    shutil.copytree(SHAPES, here, dirs_exist_ok=True, ignore=shutil.ignore_patterns("train"))


@pytest.fixture
def few(project):
    """Only the first twelve pictures are scored."""
    paths = Path("valid.txt").read_text().split()[:12]
    Path("valid.txt").write_text("\n".join(paths))
    return paths


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def relabel(change):
    for path in Path("valid").glob("*.txt"):
        rows = (change(line.split()) for line in path.read_text().splitlines())
        path.write_text("".join(" ".join(row) + "\n" for row in rows if row))


def edit_weights(source, target, change):
    weights = dk.read_weights("shapes.cfg", source)
    change(weights)
    weights.save(target)


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: " ".join(case["args"][2:]))
def test_the_scores_are_darknets(darkcli, project, case):
    (found,) = lines(darkcli("eval", *case["args"], "--json"))
    assert (found["pictures"], found["objects"]) == (60, case["objects"])
    assert found["map"] == pytest.approx(case["map"], abs=2e-6)
    assert [row["ap"] for row in found["classes"]] == pytest.approx(case["ap"], abs=6e-5)


@needs_onnx
def test_onnxruntime_gives_them_too(darkcli, project):
    (found,) = lines(darkcli("eval", *MODEL, "--engine", "onnxruntime", "--json"))
    assert found["map"] == pytest.approx(RECORDED[2]["map"], abs=1e-3)


def test_the_counts_at_a_threshold_are_of_what_detect_finds(darkcli, few):
    (found,) = lines(darkcli("eval", *MODEL, "--json"))
    for thresh, counts in ((0.25, found["at_thresh"]), (found["best"]["thresh"], found["best"])):
        pictures = lines(darkcli("detect", *MODEL, *few, "--thresh", thresh, "--json"))
        boxes = sum(len(picture["detections"]) for picture in pictures)
        assert counts["hits"] + counts["false_alarms"] == boxes
        assert counts["hits"] + counts["misses"] == found["objects"]
    assert found["best"]["f1"] > found["at_thresh"]["f1"]


def test_labels_that_are_the_models_own_boxes_score_perfectly(darkcli, few):
    model = dk.load("shapes.cfg", FINAL)
    for path in few:
        rows = [[d.class_id, *d.xywhn] for d in model.detect(path, thresh=0.4)]
        Path(path).with_suffix(".txt").write_text("\n".join(" ".join(map(str, r)) for r in rows))
    (found,) = lines(darkcli("eval", *MODEL, "--thresh", 0.4, "--iou", 0.99, "--json"))
    assert found["map"] == found["at_thresh"]["f1"] == 1
    assert found["average_iou"] == pytest.approx(1, abs=1e-5)


def test_letter_box_in_the_cfg_is_heeded(darkcli, few):
    for path in few:
        Image.open(path).resize((256, 96)).save(path)
    stretched, boxed = (
        lines(darkcli("eval", *MODEL, "--json", *fit))[0] for fit in ([], ["--fit=letterbox"])
    )
    cfg = Path("shapes.cfg")
    cfg.write_text(cfg.read_text().replace("[net]", "[net]\nletter_box=1"))
    assert lines(darkcli("eval", *MODEL, "--json"))[0]["map"] == boxed["map"] != stretched["map"]


def test_a_class_without_objects_counts_as_zero_and_that_is_explained(darkcli, project):
    relabel(lambda row: row if row[0] != "2" else None)
    (found,) = lines(darkcli("eval", *MODEL, "--json"))
    two = sum(RECORDED[2]["ap"][:2])
    assert found["classes"][2]["ap"] is None
    assert (found["map"], found["map_without_empty"]) == pytest.approx((two / 3, two / 2), abs=1e-4)
    assert "%; Darknet counts 1 class with no objects" in darkcli("eval", *MODEL).stdout


def test_a_class_that_does_not_work_is_named(darkcli, project):
    def silence_triangles(weights):
        for head in weights.network.heads:
            weights[head.index - 1]["biases"][7::8] = -100

    edit_weights(FINAL, "deaf.weights", silence_triangles)
    result = darkcli("eval", "shapes.data", "shapes.cfg", "deaf.weights")
    marked = [line.split()[0] for line in result.stdout.splitlines() if line.endswith("fails")]
    assert marked == ["triangle"]
    assert result.stderr.endswith("not work at a threshold of 0.25: triangle (0 of 23 found)\n")
    assert "triangle does not work" in result.stdout


def test_only_rare_classes_are_said_to_be_too_few_to_judge(darkcli, few):
    assert "too few objects to judge" in darkcli("eval", *MODEL).stderr
    assert not darkcli("eval", "shapes.cfg", FINAL, "valid").stderr


def test_a_folder_that_cannot_be_drawn_in_is_refused_before_the_run(darkcli, few, monkeypatch):
    monkeypatch.delattr(ranking, "detect_all")
    assert "among the inputs" in darkcli("eval", *MODEL, "--draw", "valid", status=2).stderr


def test_a_picture_without_labels_is_a_negative_as_in_darknet(darkcli, few):
    label = Path(few[0]).with_suffix(".txt")
    label.write_text("")
    (empty,) = lines(darkcli("eval", *MODEL, "--json"))
    label.unlink()
    result = darkcli("eval", *MODEL, "--json")
    assert lines(result) == [empty | {"unlabelled": 1}]
    assert "no labels for 1 of 12 pictures" in result.stderr and "false alarm" in result.stderr
    assert "1 without labels" in darkcli("eval", *MODEL).stdout


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_text("")])
def test_no_labels_at_all_is_an_error(darkcli, project, spoil):
    for path in Path("valid").glob("*.txt"):
        spoil(path)
    result = darkcli("eval", *MODEL, status=2)
    assert not result.stdout and "nothing can be scored" in result.stderr


def test_failed_pictures_are_counted_and_left_out_for_every_checkpoint(darkcli, few):
    Path(few[2]).write_bytes(b"no picture")
    Path(few[5]).unlink()
    result = darkcli("eval", "shapes.data", "shapes.cfg", "backup", "--json", status=2)
    assert "2 of 12 pictures failed" in result.stderr and few[2] in result.stderr
    Path("valid.txt").write_text("\n".join(few[:2] + few[3:5] + few[6:]))
    rest = lines(darkcli("eval", "shapes.data", "shapes.cfg", "backup", "--json"))
    for found, expected in zip(lines(result), rest, strict=True):
        assert [picture["input"] for picture in found["failed"]] == [few[2], few[5]]
        assert found | {"failed": []} == expected


def test_it_is_an_error_if_every_picture_fails(darkcli, few):
    for path in few:
        Path(path).write_bytes(b"")
    result = darkcli("eval", *MODEL, status=2)
    assert not result.stdout and "12 of 12 pictures failed" in result.stderr


def test_pictures_that_were_trained_on_are_warned_of(darkcli, few):
    assert "training" not in darkcli("eval", *MODEL).stderr
    Path("train.txt").write_text("\n".join(f"./{path}" for path in few[3:6]))
    assert "3 of them are training pictures" in darkcli("eval", *MODEL).stdout
    assert "All are training pictures" in darkcli("eval", *MODEL, "--split", "train").stdout


def test_a_diverged_checkpoint_gets_no_score(darkcli, few):
    edit_weights(FINAL, "nan.weights", lambda weights: weights[0]["biases"].fill(np.nan))
    alone = darkcli("eval", "shapes.data", "shapes.cfg", "nan.weights", status=2)
    assert not alone.stdout and "nan.weights: " in alone.stderr and "diverged" in alone.stderr
    good, bad = lines(darkcli("eval", "nan.weights", *MODEL, "--json", status=2))
    assert (good["pictures"], good["failed"], bad["weights"]) == (12, [], "nan.weights")


def test_the_best_is_drawn_and_the_command_that_it_suggests_works(darkcli, few):
    shown = darkcli("eval", "shapes.data", "backup", "--size=96", "--thresh=0.6", "--draw", "out")
    assert len(os.listdir("out")) == 12
    command = shown.stdout.partition("darkcli detect")[2].splitlines()[0].split()
    assert {FINAL, "--size=96x96"} < set(command)
    assert command[-2:] == ["--thresh", "0.6"] and "".join(command).count("--thresh") == 1
    darkcli("detect", *command)


def test_min_map_sets_the_status_by_the_best(darkcli, project):
    darkcli("eval", "shapes.data", "shapes.cfg", "backup", "--min-map", 0.95)
    result = darkcli("eval", *MODEL, "--min-map", 0.96, "--json", status=1)
    assert lines(result) and "0.956481, under --min-map 0.96" in result.stderr


def test_a_folder_of_checkpoints_is_ranked_by_darknets_scores(darkcli, project):
    Path("backup/chart.png").write_bytes(Path("valid/0004.png").read_bytes())
    found = lines(darkcli("eval", "shapes.data", "backup", "--json"))
    assert [(own["rank"], own["iterations"]) for own in found] == [(1, 4000), (2, 2000), (3, 1000)]
    expected = [case["map"] for case in RECORDED[2::-1]]
    assert [own["map"] for own in found] == pytest.approx(expected, abs=2e-6)
    assert ["lead" in own and "errors" in own for own in found] == [True, False, False]
    assert found[0]["lead"]["lead"] == pytest.approx(expected[0] - expected[1], abs=2e-6)
    assert found[0]["lead"]["significant"]


@pytest.mark.parametrize("metric", ["darknet", "coco"])
def test_a_near_copy_is_not_beaten_by_more_than_chance(darkcli, project, metric):
    edit_weights(FINAL, "near.weights", lambda weights: np.add.at(weights[0]["biases"], 0, 0.05))
    assert "may be chance" in darkcli("eval", *MODEL, "near.weights", "--metric", metric).stdout


@pytest.mark.parametrize("metric, floor, overlap", [("darknet", 0.005, 0.45), ("coco", 0.001, 0.6)])
def test_stored_detections_score_as_the_model_does(darkcli, few, metric, floor, overlap):
    stored = darkcli("detect", *MODEL, *few, "--thresh", floor, "--nms", overlap, "--json")
    Path("found.json").write_text(stored.stdout)
    words = "eval", "--metric", metric, "--json"
    (ran,) = lines(darkcli(*words, *MODEL))
    (read,) = lines(darkcli(*words, "shapes.data", "--results", "found.json"))
    assert read["map"] == pytest.approx(ran["map"]) and read["at_thresh"] == ran["at_thresh"]
    assert (read["results"], read["weights"]) == ("found.json", None)
    assert ("coco" in read) == (metric == "coco")
    assert (
        "found.json on valid" in darkcli(*words[:3], "shapes.data", "--results=found.json").stdout
    )


@pytest.mark.parametrize("form, warned", [("darknet", True), ("json", False)])
def test_a_class_that_result_json_hides_is_warned_of(darkcli, few, form, warned):
    Path("shapes.names").write_text("disc\ndont_show square\ntriangle\n")
    stored = darkcli("detect", *MODEL, *few, "--thresh=0.005", "--format", form)
    Path("found.json").write_text(stored.stdout)
    said = darkcli("eval", "shapes.data", "--results=found.json").stderr
    assert ("found.json has no box of dont_show square" in said) == warned


def test_a_difficult_list_serves_its_pictures_however_they_are_given(darkcli, few):
    with open("shapes.data", "a") as data:
        data.write("difficult = valid.txt\n")
    for listing in ([], ["--list=valid.txt"]):
        words = ("dataset", "shapes.data", *(listing or ["--split=valid"]), "--json")
        (split,) = lines(darkcli(*words))[0]["splits"]
        assert split["ignored"] == split["objects"] > 0


def test_without_weights_the_hint_is_to_name_checkpoints(darkcli, project):
    said = darkcli("eval", "shapes.data", status=2).stderr
    assert "folder of checkpoints" in said and "random" not in said


def test_numpys_numbers_as_options_still_give_json(project):
    options = {"iou": np.float32(0.5), "points": np.int64(11), "thresh": np.float32(0.75)}
    scores = json.loads(json.dumps(dk.evaluate(FINAL, "shapes.data", **options).to_dict()))
    assert {key: scores[key] for key in options} == options


def test_coco_scores_are_the_same_from_a_coco_file_alone(darkcli, few):
    Path("labels.json").write_text(json.dumps(dk.read_dataset("valid.txt").to_coco()))
    words = "eval", "shapes.cfg", FINAL, "--metric=coco", "--json"
    (text,) = lines(darkcli(*words, "shapes.data"))
    (alone,) = lines(darkcli(*words, "--labels=labels.json"))
    (among,) = lines(darkcli(*words, "--labels=labels.json", "valid"))
    assert alone["coco"] == pytest.approx(text["coco"]) and among["coco"] == alone["coco"]
    assert (among["pictures"], among["unlabelled"]) == (12, 48)
    assert text["map"] == pytest.approx(np.mean([row["ap"] for row in text["classes"]]))


@pytest.mark.parametrize(
    "word", ["shapes.cfg", FINAL, "backup", "--size=96", "--fit=crop", "--engine=numpy", "--top=1"]
)
def test_stored_results_refuse_what_is_for_a_model(darkcli, project, word):
    result = darkcli("eval", "shapes.data", "--results=scores.json", word, status=2)
    assert f"error: {word.split('=')[0]}" in result.stderr


def test_each_size_is_scored_as_it_would_be_alone(darkcli, few):
    sizes = ["--size", "96x64", "--size", "128", "--size", "128x128"]
    found = lines(darkcli("eval", *MODEL, *sizes, "--json"))
    assert [own["input_shape"] for own in found] == [[3, 128, 128], [3, 64, 96]]
    assert found[1]["map"] == lines(darkcli("eval", *MODEL, *sizes[:2], "--json"))[0]["map"]
    flops = lines(darkcli("summary", "shapes.cfg", *sizes[:2], "--json"))[0]["flops"]
    assert found[1]["bflops"] == flops / 1e9


def test_identical_checkpoints_are_run_once(darkcli, few, monkeypatch):
    data = Path(FINAL).read_bytes()
    Path("backup/shapes_last.weights").write_bytes(data[:12] + bytes(8) + data[20:])
    runs, detect_all = [], ranking.detect_all
    monkeypatch.setattr(ranking, "detect_all", lambda *a: runs.extend(a[0]) or detect_all(*a))
    first, copy, third, _ = lines(darkcli("eval", "shapes.data", "backup", FINAL, "--json"))
    assert len(runs) == 3
    assert (copy["same_as"], copy["rank"], copy["map"]) == (first["weights"], 1, first["map"])
    assert (copy["iterations"], third["rank"]) == (0, 2)


def test_bad_checkpoints_do_not_lose_the_others(darkcli, few):
    Path("backup/shapes_0.weights").write_bytes(b"")
    Path("backup/shapes_1500.weights").write_bytes(Path(FINAL).read_bytes()[:5000])
    result = darkcli("eval", "shapes.data", "shapes.cfg", "backup", "--json", status=2)
    assert ["error" in own for own in lines(result)] == [False] * 3 + [True] * 2
    assert result.stderr.count("not ranked: backup") == 2
    assert darkcli("eval", "shapes.data", "backup", status=2).stdout.count("failed") == 2


def test_a_checkpoint_that_is_named_like_another_cfg_is_warned_of(darkcli, few):
    shutil.copy("shapes.cfg", "wide.cfg")
    shutil.copy(FINAL, "backup/wide_1000.weights")
    assert (
        "wide.cfg, but all are run with shapes.cfg"
        in darkcli("eval", "shapes.data", "backup").stderr
    )
    assert "wide.cfg" not in darkcli("eval", "shapes.data", "backup", "shapes.cfg").stderr


def test_weights_in_memory_are_ranked_at_several_sizes(few):
    model = dk.load(dk.read_weights("shapes.cfg", FINAL))
    with pytest.warns(dk.DarkcliWarning):
        ranking = dk.rank_checkpoints(model, "shapes.data", sizes=[64, 128])
        alone = dk.evaluate(model, dk.read_dataset("shapes.data", split="valid"))
    assert [own.input_shape.w for own in ranking.evaluations] == [128, 64]
    assert ranking.evaluations[0].map == alone.map


def test_csv_has_the_figures_of_the_json_and_keeps_names_as_text(darkcli, few):
    Path("shapes.names").write_text("=1+1\na,b\nc\n")
    (found,) = lines(darkcli("eval", *MODEL, "--json"))
    rows = list(csv.DictReader(darkcli("eval", *MODEL, "--format", "csv").stdout.splitlines()))
    assert [row["name"] for row in rows] == ["", "'=1+1", "a,b", "c"]
    assert [float(row["ap"]) for row in rows] == [found["map"]] + [
        row["ap"] for row in found["classes"]
    ]


def test_three_checkpoints_of_three_classes_fit_one_screen(darkcli, project):
    assert darkcli("eval", "shapes.data", "backup").stdout.count("\n") <= 36


@pytest.mark.parametrize("metric, floor, overlap", [("darknet", 0.005, 0.45), ("coco", 0.001, 0.6)])
def test_each_metric_keeps_boxes_as_its_darknet_command(
    darkcli, few, monkeypatch, metric, floor, overlap
):
    calls = []
    monkeypatch.setattr(
        "darkcli.predict.detect.suppress", lambda *a: calls.append(a) or nms.suppress(*a)
    )
    darkcli("eval", *MODEL, "--metric", metric)
    assert {call[2:4] for call in calls} == {(floor, overlap)}
    assert (np.median(calls[0][0]) > 1) == (metric == "coco")  # in pixels


@pytest.mark.parametrize(
    "words, says",
    [
        ("--metric coco --iou 0.7", "--iou is fixed by --metric coco"),
        ("--metric coco --points 11", "--points is fixed by --metric coco"),
        ("--top 2", "--top is for a classifier"),
        ("--points 1", "points must be"),
        ("--iou 1", "iou must be under 1"),
        ("--min-map 80", "--min-map"),
        ("--size 128 --size 100", "stride divides its size"),
        ("backup --random-weights", "contradicts"),
        ("bakup", "bakup: there is no such file or folder"),
        ("empty", "neither checkpoints nor pictures"),
    ],
)
def test_what_does_not_go_together_is_refused(darkcli, project, words, says):
    os.mkdir("empty")
    result = darkcli("eval", *MODEL, *words.split(), status=2)
    assert says in result.stderr and not result.stdout


@pytest.fixture
def classifier(here, rng):
    """A model, and for each of its pictures the true class and the model's answers."""
    names = ["ant", "bee", "cow", "doe", "eel", "fox"]
    Path("m.names").write_text("\n".join(names))
    model, cases = dk.load(write_model("m", TINY_CLASSIFIER)), {}
    for i in range(40):
        path = f"{i}_{names[i % 5]}.png"
        Image.fromarray(rng.integers(0, 256, (2, 3, 3), np.uint8)).resize((30, 20)).save(path)
        cases[path] = i % 5, [answer.class_id for answer in model.classify(path, top=3)]
    Path("valid.txt").write_text("\n".join(cases))
    Path("m.data").write_text("classes=6\nvalid=valid.txt\nlabels=m.names\ntop=3\n")
    return list(cases.values())


def test_a_classifier_gets_top_1_and_top_k_for_each_class(darkcli, classifier):
    (found,) = lines(darkcli("eval", "m.data", "m.weights", "--json"))
    for row in [found, *found["classes"][:5]]:
        own = [case for case in classifier if row.get("class_id", case[0]) == case[0]]
        assert row["top1"] == np.mean([truth == answers[0] for truth, answers in own])
        assert row["topk"] == np.mean([truth in answers for truth, answers in own])
    assert 0 < found["top1"] < found["topk"] < 1
    pairs = [(truth, answers[0]) for truth, answers in classifier]
    assert found["confusion_matrix"] == [[pairs.count((a, b)) for b in range(6)] for a in range(6)]
    assert lines(darkcli("eval", "m.data", "m.weights", "--top", 99, "--json"))[0]["topk"] == 1


@pytest.mark.parametrize("top, headings", [(1, "BFLOPs top-1"), (3, "top-1 top-3")])
def test_classifiers_are_ranked_by_top_1(darkcli, classifier, top, headings):
    write_model("n", TINY_CLASSIFIER, seed=1)
    words = "eval", "m.data", "m.cfg", "m.weights", "n.weights", "--top", top
    best, second = lines(darkcli(*words, "--json"))
    assert best["lead"]["lead"] == pytest.approx(best["top1"] - second["top1"])
    assert best["top1"] >= second["top1"]
    assert darkcli(*words).stdout.splitlines()[0].split()[-2:] == headings.split()


def test_a_classifiers_paths_hold_its_labels_and_its_names_are_shown(darkcli, classifier):
    (before,) = lines(darkcli("eval", "m.data", "m.weights", "--json"))
    Path("shown.list").write_text("\n".join("ABCDEF"))
    Path("m.data").write_text(Path("m.data").read_text() + "names=shown.list\n")
    (after,) = lines(darkcli("eval", "m.data", "m.weights", "--json"))
    assert (after["topk"], after["classes"][1]["name"]) == (before["topk"], "B")


def test_a_classifiers_listed_picture_without_a_class_is_a_wrong_answer(darkcli, classifier):
    shutil.copy("0_ant.png", "x.png")
    shutil.copy("0_ant.png", "fox_or_bee.png")
    paths = ["0_ant.png", "x.png", "fox_or_bee.png"]
    assert lines(darkcli("eval", "m.weights", *paths, "--top=6", "--json"))[0]["topk"] == 1
    Path("three.txt").write_text("\n".join(paths))
    result = darkcli("eval", "m.weights", "--list=three.txt", "--top=6", "--json")
    assert lines(result)[0]["topk"] == 2 / 3
    assert "wrong answer" in result.stderr and "fox_or_bee.png is bee" in result.stderr


@pytest.mark.parametrize("flag", ["--iou=0.5", "--thresh=0", "--metric=coco", "--min-map=0"])
def test_a_classifier_refuses_a_detectors_options(darkcli, classifier, flag):
    result = darkcli("eval", "m.data", "m.weights", flag, status=2)
    assert f"{flag.split('=')[0]} is for a detector" in result.stderr
