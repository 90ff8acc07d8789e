"""`inspect`: what it says of projects in every state, and that its steps run and lead on."""

import json
import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import SHAPES
from support.logs import END, alexeyab

import darkcli as dk
from darkcli.dataset import thumbnails
from darkcli.dataset.records import Label, LabelledPicture
from darkcli.project.choosing import choose_project
from darkcli.project.record import find_project
from darkcli.tools.evaluate.records import BestByClass, Counts, Lead
from darkcli.tools.inspect import inspection_of, parts, sampling

FINAL = "backup/shapes_final.weights"
CLASSIFIER = (
    "[net]\nbatch=4\nwidth=16\nheight=16\nchannels=3\nmax_batches=100\n"
    "[convolutional]\nfilters=2\nsize=1\nactivation=linear\n[avgpool]\n[softmax]\n"
)


def small_project(folder, weights=(FINAL,)):
    """The example with 12 pictures in each split."""
    folder = Path(folder)
    for name in ("train", "valid", "backup"):
        (folder / name).mkdir(parents=True)
    for name in ("shapes.cfg", "shapes.names", "shapes.data", *weights):
        shutil.copy(SHAPES / name, folder / name)
    for split in ("train", "valid"):
        lines = [f"{split}/{number:04}.png" for number in range(12)]
        (folder / f"{split}.txt").write_text("".join(f"{line}\n" for line in lines))
        for name in (*lines, *(line.replace(".png", ".txt") for line in lines)):
            shutil.copy(SHAPES / name, folder / name)
    return folder


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def neglect(folder):
    (folder / "shapes.data").rename(folder / "obj.data")
    edit(folder / "valid.txt", "valid/", "/content/darknet/data/valid/")
    (folder / "backup/shapes_last.weights").write_bytes((SHAPES / FINAL).read_bytes()[:100_000])
    for label in (folder / "train").glob("*.txt"):
        label.write_bytes(b"\xef\xbb\xbf" + label.read_bytes())
    for name in ("0001.png", "0001.txt"):
        shutil.copy(folder / "train" / name, folder / "valid")
    (folder / "nohup.out").write_text(alexeyab(1, 30, nan=range(5, 31)))
    return folder


def commands(found):
    return [shlex.split(step.command)[1:] for step in found.next_steps if step.command]


def codes(found):
    return {own.code for own in found.diagnostics if own.severity.value != "note"}


def rows(text):
    return sum(max(1, -(-len(line) // 80)) for line in text.splitlines())


def test_a_healthy_project_gets_darknets_map_and_nothing_else_is_said(darkcli, monkeypatch):
    monkeypatch.chdir(SHAPES)
    before = sorted(SHAPES.rglob("*"))
    best = json.loads(darkcli("inspect", "--json").stdout)["best"]
    assert (best["weights"], best["significant"], best["sample"]) == (FINAL, True, None)
    assert best["map"] == pytest.approx(0.9565, abs=1e-4)
    result = darkcli("inspect")
    assert rows(result.stdout) <= 40 and not result.stderr
    assert sorted(SHAPES.rglob("*")) == before


def test_every_step_runs_as_pasted_from_another_folder(darkcli):
    found = dk.inspect_project(neglect(small_project("it's/-my é $dir")))
    assert codes(found) == {"W101", "R001", "A001", "P201", "C001"}
    assert (found.best.leaked, found.passed()) == (1, False)
    cure = found.next_steps[0]
    assert all(words in cure.why for words in ("byte-order", "does not exist", "identical"))
    assert "--resplit" not in cure.command  # which would put trained pictures into valid
    for words in commands(found):
        darkcli(*words)


def test_following_the_steps_leads_to_training_on_the_copies(darkcli):
    neglect(small_project("."))
    edit("shapes.cfg", "\nbatch=", "\nbatch=1\n#")
    cures = commands(dk.inspect_project())[:2]
    assert {words[0] for words in cures} == {"dataset", "retarget"}
    for words in cures:
        darkcli(*words)

    again = dk.inspect_project()
    assert (again.data, again.best.weights) == ("obj.data", FINAL)
    assert commands(again)[0] == ["inspect", ".", "shapes-fixed/shapes.cfg", "obj-clean/obj.data"]
    assert dk.check(".").checked[0].data == ["obj.data"]

    copy = dk.inspect_project(cfg="shapes-fixed/shapes.cfg", data="obj-clean/obj.data")
    assert (codes(copy), copy.best, copy.log) == (set(), None, None)
    train = "(cd obj-clean && darknet detector train obj.data ../shapes-fixed/shapes.cfg"
    assert any(train in step.why for step in copy.next_steps)


def test_once_the_copy_is_trained_it_is_the_project(darkcli):
    small_project(".")
    darkcli("dataset", "shapes.data", "-o", "new")
    shutil.copy(SHAPES / "backup/shapes_1000.weights", "new/backup")
    os.utime(FINAL, (1, 1))
    found = dk.inspect_project()
    assert (found.data, found.checkpoints) == ("new/obj.data", ["new/backup/shapes_1000.weights"])
    # It may have been trained on the original's validation pictures.
    assert find_project(".").checkpoints == (FINAL,)


def test_improving_comes_before_using_and_resuming_last(here):
    edit(small_project(".") / "shapes.cfg", "max_batches=4000", "max_batches=3900")
    Path("valid/0003.txt").write_text("")
    found = dk.inspect_project()
    assert [words[0] for words in commands(found)] == ["eval", "eval", "detect", "report", "export"]
    assert found.next_steps[0].command and "-clear" in found.next_steps[-1].why


def test_a_backup_folder_leads_to_its_project(here):
    assert commands(dk.inspect_project(small_project("p") / "backup"))[0] == ["inspect", "p"]


def test_a_threshold_for_each_class_is_used_if_it_is_better(darkcli):
    given = parts.Parts(choose_project(str(small_project("."))))
    with pytest.warns(dk.DarkcliWarning, match="too few"):
        given.complete()
    lead = Lead(lead=0.04, low=0.01, high=0.07, significant=True, resamples=100)
    counts = vars(Counts.of(1, 1, 1))
    given.best.best_by_class = BestByClass(
        **counts, class_thresh={"disc": 0.7}, thresh=0.3, lead=lead
    )
    (words,) = [words for words in commands(inspection_of(given)) if words[0] == "detect"]
    assert words[-2:] == ["--thresh", "disc=0.7,0.3"]
    darkcli(*words)


def test_the_worst_project_fits_a_screen_and_counts_the_rest(darkcli):
    folder = neglect(small_project("a long name for a folder " * 3))
    typos = "".join(f"no_such_key_{letter}=1\n" for letter in "abcdefghijklmnopqrstuvwxyz")
    edit(folder / "shapes.cfg", "[net]\n", f"[net]\n{typos}")
    screen = darkcli("inspect", folder, status=1).stdout
    assert 40 < rows(screen) <= 50
    assert all(len(line) <= 80 or "darkcli " in line for line in screen.splitlines())
    count, _, rest = screen.splitlines()[-1].partition("): ")
    whole = darkcli(*shlex.split(rest)[1:], status=1).stdout
    shown = [text.count("\nwarning ") + text.count("\nerror ") for text in (screen, whole)]
    assert shown[1] == 26 + 5 and f"({shown[1] - shown[0]} faults" in count


def test_an_export_is_led_to_a_project_and_a_cfg(darkcli):
    for split in ("train", "valid"):
        shutil.copytree(small_project(f"{split}-source") / split, f"export/{split}")
        shutil.copy(SHAPES / "shapes.names", f"export/{split}/_darknet.labels")
    shutil.copy("export/train/0001.png", "export/valid")
    found = dk.inspect_project("export")
    assert "1 picture of valid" in found.facts["Data"] and found.cfg is None
    darkcli(*commands(found)[0])
    assert commands(dk.inspect_project("export")) == [["inspect", "export-clean"]]
    darkcli(*commands(dk.inspect_project("export-clean"))[0])
    assert "darknet detector train" in darkcli("inspect", "export-clean").stdout


@pytest.mark.parametrize("lacking", ["train/*.txt valid/*.txt", "train* valid* *.data", "backup/*"])
def test_a_project_that_lacks_a_part_has_no_score_and_no_error(darkcli, lacking):
    folder = small_project("p")
    for path in [path for pattern in lacking.split() for path in folder.glob(pattern)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    found = dk.inspect_project("p")
    assert found.passed() and found.best is None and commands(found)
    assert found.facts["Classes"] == "3: disc, square and triangle"
    for words in commands(found):
        darkcli(*words)


def test_it_scores_without_the_training_list(here):
    small_project(".")
    Path("train.txt").unlink()
    found = dk.inspect_project()
    assert codes(found) == {"D102"} and found.best.pictures == 12


def test_a_part_that_fails_is_a_finding_and_stops_no_other(here, monkeypatch):
    def fail(*_):
        raise dk.DarkcliError("it is locked", hint="unlock it", file="train.log")

    small_project(".")
    Path("train.log").write_text(alexeyab(1, 3))
    monkeypatch.setattr(parts, "inspect_log", fail)
    found = dk.inspect_project()
    assert codes(found) == {"log"} and not found.passed() and found.best
    assert "it is locked; unlock it" in found.next_steps[0].why


def test_a_broken_cfg_is_said_once(here):
    small_project(".")
    edit("shapes.cfg", "layers=-4", "layers=99")
    found = dk.inspect_project()
    assert codes(found) == {"S001"} and [split.pictures for split in found.splits] == [12, 12]


def test_a_classifier_gets_its_top_1(darkcli):
    Path("backup").mkdir()
    Path("m.cfg").write_text(CLASSIFIER)
    Path("m.labels").write_text("cat\ndog\n")
    Path("m.data").write_text(
        "classes=2\ntrain=t.txt\nvalid=v.txt\nlabels=m.labels\nbackup=backup\n"
    )
    names = ["0_cat", "1_dog", "2_cat", "3_dog", "4_dog", "5_dog"]
    for number, name in enumerate(names):
        shutil.copy(SHAPES / f"train/000{number}.png", f"{name}.png")
    Path("t.txt").write_text("".join(f"{name}.png\n" for name in names[:2]))
    Path("v.txt").write_text("".join(f"{name}.png\n" for name in names[2:]))
    always_dog = np.array([0, 9, 1, 1, 1, 1, 1, 1], "<f4").tobytes()
    Path("backup/m_final.weights").write_bytes(
        np.array([0, 2, 0, 0, 0], "<i4").tobytes() + always_dog
    )
    found = dk.inspect_project()
    assert (found.best.top1, found.best.map) == (0.75, None) and "classifier" in found.verdict
    for words in commands(found):
        darkcli(*words)


def test_darknets_own_cfgs_are_passed_over(here):
    small_project(".", weights=())
    Path("cfg").mkdir()
    for name in ("yolov3", "yolov4-tiny"):
        Path(f"cfg/{name}.cfg").write_bytes(bytes(dk.read_network(name).document))
    Path("cfg/coco.data").write_text("classes=80\ntrain=/home/pjreddie/train.txt\nbackup=backup\n")
    Path("shapes.cfg").rename("cfg/mine.cfg")
    found = dk.inspect_project()
    assert (found.cfg, found.data, codes(found)) == ("cfg/mine.cfg", "shapes.data", set())
    assert "Also here" not in found.facts


def test_of_two_projects_each_keeps_its_log(darkcli):
    small_project("trained"), small_project("new", weights=())
    Path("new/nohup.out").write_text(alexeyab(1, 30, nan=range(5, 31)))
    found = dk.inspect_project()
    assert (found.cfg, found.log) == ("trained/shapes.cfg", None)
    other = json.loads(darkcli(*commands(found)[-1], "--json", status=1).stdout)
    assert (other["cfg"], other["log"]) == ("new/shapes.cfg", "new/nohup.out")


def test_the_log_is_this_models_or_is_doubted(here):
    small_project(".")
    Path("other.log").write_text(alexeyab(1, 100) + END)
    assert "may be another model's" in dk.inspect_project().facts["Training"]
    Path("own.log").write_text((alexeyab(3901, 4000, total=4000) + END).replace("my_", "shapes_"))
    os.utime("own.log", (1, 1))
    found = dk.inspect_project()
    assert found.log == "own.log" and "may be" not in found.facts["Training"]


def test_a_sample_is_stated_and_all_scores_everything(darkcli, monkeypatch):
    small_project(".", [FINAL, "backup/shapes_1000.weights", "backup/shapes_2000.weights"])
    monkeypatch.setattr(sampling, "_BUDGET", 1)
    monkeypatch.setattr(sampling, "_FEWEST_PICTURES", 8)
    found = dk.inspect_project()
    expected = {"pictures": 8, "of_pictures": 12, "checkpoints": 2, "of_checkpoints": 3}
    assert found.best.sample.to_dict() == expected
    assert "about" in found.verdict and "a sample of 8" in found.facts["Best"]
    whole = json.loads(darkcli(*commands(found)[0], "--json").stdout)["best"]
    assert (whole["sample"], whole["pictures"]) == (None, 12)


def test_a_sample_has_every_class_and_the_likeliest_checkpoints():
    box = (0.5, 0.5, 0.1, 0.1)
    pictures = [LabelledPicture.of(f"{n}", None, [Label(n // 499, box)]) for n in range(500)]
    assert pictures[-1] in sampling.sample_pictures(pictures, 5)
    paths = [f"m_{end}.weights" for end in (1000, 2000, 3000, 4000, "best", "last")]
    assert sampling.likeliest_checkpoints(paths, 4) == [paths[n] for n in (4, 5, 3, 1)]
    assert sampling.affordable(60e9, 5000, 20) == (47, 2)
    assert sampling.affordable(7e9, 100, 4) == (100, 4)


def test_each_picture_is_decoded_once_for_duplicates(here, monkeypatch):
    paths, read = [], thumbnails._read
    monkeypatch.setattr(thumbnails, "_read", lambda path: paths.append(path) or read(path))
    dk.inspect_project(small_project("p"))
    assert len(paths) == 24


def test_parts_that_were_run_already_are_not_run_again(here, monkeypatch):
    small_project(".")
    with pytest.warns(dk.DarkcliWarning, match="too few"):
        given = parts.Parts(choose_project("."), ranking=dk.rank_checkpoints("."))
    monkeypatch.setattr(parts, "rank_checkpoints", None)
    given.complete()
    assert inspection_of(given).best.map == given.ranking.evaluations[0].map


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "no cfg, .data file"),
        (["gone"], "no such file or folder"),
        (["--gpu", "big"], "such as 8GB"),
        ([SHAPES / FINAL], "one folder"),
    ],
)
def test_what_is_no_project_is_refused(darkcli, words, said):
    assert said in darkcli("inspect", *words, status=2).stderr


def test_a_damaged_picture_is_a_fault_without_a_data_file_too(here):
    small_project(".")
    for path in [*Path().glob("*.data"), *Path().glob("*.txt")]:
        path.unlink()
    picture = min(Path("valid").glob("*.png"))
    picture.write_bytes(picture.read_bytes()[:200])
    found = dk.inspect_project()
    assert not found.passed()
    assert [Path(own.file) for own in found.diagnostics] == [picture]
