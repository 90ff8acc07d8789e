"""`darkcli dataset` with other classes, several sources, and new splits."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

import darkcli as dk
from darkcli.dataset.fixes_file import Fix, fixes_bytes

NAMES = ["cat", "dog", "bird"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(here):
    pass


def photo(path, classes=(0,), seed=None, size=64):
    """Blotches that follow from the seed, with a box for each of the classes."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(list(str(path).encode()) if seed is None else seed)
    blotches = Image.fromarray(rng.integers(30, 220, (6, 6, 3), np.uint8))
    blotches.resize((size, size), Image.Resampling.BICUBIC).save(path)
    if classes is not None:
        lines = (f"{own} 0.{place + 1} 0.5 0.1 0.1\n" for place, own in enumerate(classes))
        path.with_suffix(".txt").write_text("".join(lines))


def folder(name, names=NAMES, **pictures):
    for stem, classes in pictures.items():
        photo(f"{name}/{stem}.png", classes)
    if names:
        Path(name, "classes.txt").write_text("\n".join(names))


def coco(path, name, file="1.png", box=(8, 8, 16, 16)):
    document = {
        "images": [{"id": 1, "file_name": file, "width": 64, "height": 64}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 7, "bbox": box}],
        "categories": [{"id": 7, "name": name}],
    }
    Path(path).write_text(json.dumps(document))


def written(project="new"):
    """The names of each picture's boxes, by split, from the files themselves."""
    names, found = Path(project, "obj.names").read_text().splitlines(), {}
    for split in ("train", "valid", "test"):
        for label in sorted(Path(project, split).glob("*.txt")):
            boxes = [names[int(line.split()[0])] for line in label.read_text().splitlines()]
            found.setdefault(split, {})[label.stem] = boxes
    return names, found


def files(top):
    return {path: path.read_bytes() for path in Path(top).rglob("*") if path.is_file()}


def pasted(darkcli, said):
    return darkcli(*shlex.split(re.findall("`darkcli (.*)`", said)[-1]))


@pytest.mark.parametrize(
    "options, names, boxes",
    [
        ("--keep bird,CAT", "bird cat", "cat bird"),
        ("--keep 2,0", "bird cat", "cat bird"),
        ("--rename dog=hound", "cat hound bird", "cat hound hound bird"),
        ("--rename cat=pet --rename dog=pet", "pet bird", "pet pet pet bird"),
        ("--rename bird=Cat", "Cat dog", "Cat dog dog Cat"),
        ("--rename cat=dog --rename dog=cat", "dog cat bird", "dog cat cat bird"),
        ("--rename dog=cat --keep cat", "cat", "cat cat cat"),
        ("--rename dog=cat --keep cat,dog", "cat", "cat cat cat"),
        ("--rename dog=hound --keep dog,cat", "hound cat", "cat hound hound"),
        ("--rename cat=pet --rename 1=pet --keep bird,pet", "bird pet", "pet pet pet bird"),
    ],
)
def test_classes_are_kept_renamed_and_merged(darkcli, options, names, boxes):
    folder("p", a=[0, 1, 1, 2])
    before = files("p")
    darkcli("dataset", "p", *options.split(), "-o", "new")
    assert written() == (names.split(), {"train": {"a": boxes.split()}})
    assert files("p") == before


@pytest.mark.parametrize(
    "options, says",
    [
        ("--keep dgo,cat", "did you mean dog"),
        ("--keep cat,0", "names cat more than once"),
        ("--keep 3", "not one of the classes, 0 to 2"),
        ("--rename cat", "not OLD=NEW"),
        ("--rename cat=a,dog=b", "repeat the option"),
        ("--rename cat=a --rename cat=b", "two names"),
        ("--rename cat=a --rename 0=b", "two names"),
        ("--rename cat=dog --rename dog=cat --keep cat", "0 for the first, or 1 for the second"),
    ],
)
def test_a_doubtful_change_is_refused(darkcli, options, says):
    folder("p", a=[0, 1])
    assert says in darkcli("dataset", "p", *options.split(), "-o", "new", status=2).stderr
    assert not os.path.exists("new")


def test_a_preview_counts_each_change_and_prints_the_command_that_writes(darkcli):
    folder("my set", a=[0, 1, 1], b=[2, 2, 2])
    options = ["my set", "--rename", "dog=cat", "--keep", "cat"]
    result = darkcli("dataset", *options, "--json")
    assert json.loads(result.stdout)["changes"] == [
        {"name": "dog", "new_name": "cat", "boxes": 2},
        {"name": "bird", "new_name": None, "boxes": 3},
    ]
    assert "dog was merged into cat: 2 boxes" in result.stderr
    assert "3 of bird" in result.stderr and "as negatives: 1" in result.stderr
    document = json.loads(darkcli("dataset", *options, "--format", "coco").stdout)
    assert [own["name"] for own in document["categories"]] == ["cat"]
    assert len(document["annotations"]) == 3 and os.listdir() == ["my set"]
    pasted(darkcli, result.stderr)
    assert written("my set-clean") == (["cat"], {"train": {"a": ["cat"] * 3, "b": []}})


def test_a_class_that_is_left_out_is_not_drawn(darkcli):
    folder("p", a=[0], b=[1])
    darkcli("dataset", "p", "--keep", "cat", "--draw", "drawn")
    same = [np.array_equal(Image.open(f"p/{n}.png"), Image.open(f"drawn/{n}.png")) for n in "ab"]
    assert same == [False, True]


def test_sources_of_every_format_are_joined_by_name(darkcli):
    folder("darknet", ["cat", "dog"], a=[0, 1])
    darkcli("dataset", "darknet", "-o", "one")
    folder("other", ["bird", "Dog"], a=[0, 1])
    darkcli("dataset", "other", "-o", "two")
    photo("u/images/train/a.png", [0])
    photo("u/images/val/a.png", [1])
    Path("u/data.yaml").write_text("train: images/train\nval: images/val\nnames: [fish, cat]")
    photo("c/1.png", None)
    coco("c/instances_val.json", "bird")
    photo("voc/a.png", None)
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    Path("voc/a.xml").write_text(f"<annotation><object><name>ant</name>{box}</object></annotation>")

    sources = ["one/obj.data", "two/obj.data", "u/data.yaml", "c/instances_val.json", "voc"]
    said = darkcli("dataset", *sources, "-o", "new").stderr

    train = {"a": ["cat", "dog"], "a-2": ["bird", "dog"], "a-3": ["fish"], "a-4": ["ant"]}
    valid = {"a": ["cat"], "1": ["bird"]}
    assert written() == ([*NAMES, "fish", "ant"], {"train": train, "valid": valid})
    assert "two/obj.data gives 1 picture to train, with 2 boxes, of which 1 w" in said
    assert dk.inspect_dataset(sources).splits == dk.inspect_dataset("new/obj.data").splits


def test_a_picture_that_two_files_label_has_the_boxes_of_both(darkcli):
    photo("p/1.png", None)
    coco("p/cats.json", "cat")
    coco("p/again.json", "cat")
    coco("p/dogs.json", "dog", box=(30, 30, 9, 9))
    darkcli("dataset", "p/cats.json", "p/again.json", "p/dogs.json", "-o", "new")
    assert written()[1] == {"train": {"1": ["cat", "dog"]}}


def test_numbers_without_names_are_not_guessed(darkcli):
    folder("a", x=[0])
    folder("b", None, y=[1])
    photo("backgrounds/z.png", None)
    assert "--names a/classes.txt" in darkcli("dataset", "a", "b", status=2).stderr
    darkcli("dataset", "a", "b", "--names", "a/classes.txt", "-o", "named")
    assert written("named")[1] == {"train": {"x": ["cat"], "y": ["dog"]}}
    darkcli("dataset", "a", "backgrounds", "--negatives", "-o", "new")
    assert written()[1] == {"train": {"x": ["cat"], "z": []}}


def test_pictures_are_added_to_a_data_file_that_comes_first(darkcli):
    folder("a", x=[0])
    darkcli("dataset", "a", "-o", "old")
    folder("more", None, y=[2])
    darkcli("dataset", "old/obj.data", "more", "-o", "new")
    assert written()[1] == {"train": {"x": ["cat"], "y": ["bird"]}}
    assert "only the names" in darkcli("dataset", "more", "old/obj.data", "-o", "alone").stderr
    assert written("alone")[1] == {"train": {"y": ["bird"]}}


def test_fixes_are_applied_before_classes_are_renamed(darkcli):
    folder("p", a=[0, 2])
    box = [0.1, 0.5, 0.1, 0.1]
    fix = Fix(action="relabel", picture="p/a.png", name="dog", box=box, old_name="cat", old_box=box)
    Path("fixes.csv").write_bytes(fixes_bytes([fix]))
    said = darkcli("dataset", "p", "--apply", "fixes.csv", "--rename", "dog=hound", "-o", "new")
    assert written()[1] == {"train": {"a": ["hound", "bird"]}} and "1 relabel" in said.stderr


def splits_with_copies():
    for split, count in {"train": 6, "valid": 4, "test": 2}.items():
        for number in range(count):
            photo(f"p/{split}/{split}{number}.png")
    for seed, pair in enumerate([("train/a", "valid/b"), ("valid/c", "test/d")]):
        photo(f"p/{pair[0]}.png", seed=seed)
        photo(f"p/{pair[1]}.jpg", seed=seed, size=96)


def test_a_leak_is_counted_as_it_is_and_cured_in_the_project(darkcli):
    splits_with_copies()
    result = darkcli("dataset", "p")
    assert re.search(r"valid +6 ", result.stdout) and "p/train/a.png and p/valid/b" in result.stdout
    assert "copies of 1 picture of valid and 1 picture of test" in result.stderr
    assert "moved 1 of valid's 6 pictures to train" in pasted(darkcli, result.stderr).stderr
    splits = written("p-clean")[1]
    assert [{stem for stem in own if len(stem) == 1} for own in splits.values()] == [
        {"a", "b"},
        {"c", "d"},
        set(),
    ]
    assert sum(map(len, splits.values())) == 16
    assert "copies" not in darkcli("dataset", "p-clean/obj.data").stderr


def test_one_list_for_both_splits_is_divided(darkcli):
    folder("p", **{f"p{number}": [0] for number in range(10)})
    Path("all.txt").write_text("".join(f"p/p{number}.png\n" for number in range(10)))
    Path("x.data").write_text("train=all.txt\nvalid=all.txt\n")
    assert "chosen anew" in darkcli("dataset", "x.data", "-o", "new").stderr
    train, valid = written()[1].values()
    assert (len(train), len(valid), len({*train, *valid})) == (8, 2, 10)


def test_a_video_that_leaks_wherever_it_is_cut_keeps_its_cut(darkcli):
    photo("first.png", None)
    photo("last.png", None)
    for number in range(60):
        path = f"p/{'train' if number < 45 else 'valid'}/{number}.png"
        photo(path)
        Image.blend(Image.open("first.png"), Image.open("last.png"), number / 60).save(path)
    assert "where runs of frames meet" in darkcli("dataset", "p", "-o", "new").stderr
    assert sorted(map(int, written()[1]["valid"])) == list(range(45, 60))


def test_a_fixed_camera_with_a_small_object_leaks_only_a_true_copy(darkcli):
    photo("scene.png", None, size=320)
    for number in range(30):
        path = f"p/{'train' if number < 20 else 'valid'}/{number}.jpg"
        photo(path)
        picture, x, y = Image.open("scene.png"), 10 * number, 30 + 70 * (number % 4)
        picture.paste("white", (x, y, x + 5, y + 5))
        picture.save(path)
    info = dk.inspect_dataset("p")
    assert (info.leaks, info.duplicates) == ({}, [])

    photo("p/valid/copy.jpg")
    Image.open("p/train/7.jpg").save("p/valid/copy.jpg", quality=85)
    assert "moved 1 of valid's 11" in darkcli("dataset", "p", "-o", "new").stderr
    assert sorted(map(int, written()[1]["valid"])) == list(range(20, 30))


def test_resplit_pools_every_split(darkcli):
    splits_with_copies()
    said = darkcli("dataset", "p", "--valid", 0.25, "-o", "new", status=2).stderr
    pasted(darkcli, said)
    train, valid = written()[1].values()
    assert (len(train), len(valid)) == (12, 4)
    assert ("a" in valid) == ("b" in valid) and ("c" in valid) == ("d" in valid)


def test_roboflows_variants_are_still_known_in_the_project(darkcli):
    folder("p", **{f"{name}_png.rf.{tag}": [0] for name in ("bay", "barn") for tag in ("a1", "b2")})
    darkcli("dataset", "p", "-o", "new")
    assert [len(group) for group in dk.inspect_dataset("new/obj.data").duplicates] == [2, 2]
    for fork in ("alexeyab", "pjreddie", "hank-ai"):
        darkcli("check", "new/obj.data", "--target", fork)


def test_each_picture_is_decoded_once(darkcli, monkeypatch):
    from darkcli.dataset import thumbnails

    splits_with_copies()
    read, paths = thumbnails._read, []
    monkeypatch.setattr(thumbnails, "_read", lambda path: paths.append(path) or read(path))
    darkcli("dataset", "p", "--resplit", "-o", "new")
    assert len(paths) == len(set(paths)) == 16


def test_a_project_is_never_written_among_its_source(darkcli):
    folder("train", a=[0])
    before = files("train")
    said = darkcli("dataset", "train", "-o", "train/new", status=2).stderr
    assert files("train") == before
    for _ in range(2):
        pasted(darkcli, said)
    assert written("train-clean")[1] == {"train": {"a": ["cat"]}}


def test_overwriting_leaves_only_the_listed_pictures_and_loses_none(darkcli):
    folder("p", **{f"p{number}": [0] for number in range(10)})
    darkcli("dataset", "p", "--valid", 0.2, "-o", "new")
    before = files("new")
    darkcli("dataset", "p", "--valid", 0.5, "-o", "new", status=2)
    assert files("new") == before
    darkcli("dataset", "p", "--valid", 0.5, "-o", "new", "--overwrite")
    assert [len(own) for own in written()[1].values()] == [5, 5]
    assert len(list(Path("new").rglob("*.png"))) == 10

    photo("new/train/mine.png")
    mine = Path("new/train/mine.png").read_bytes()
    darkcli("dataset", "p", "-o", "new", "--overwrite")
    found = sorted(path.relative_to("new").as_posix() for path in Path("new").glob("[tv]*/*.png"))
    assert found == Path("new/train.txt").read_text().split()
    assert Path("new/.older-2/train/mine.png").read_bytes() == mine
    assert not os.path.exists("new/valid.txt")


def test_overwriting_keeps_every_file_that_was_edited(darkcli):
    folder("p", **{f"p{number}": [0] for number in range(4)})
    darkcli("dataset", "p", "--valid", 0.5, "-o", "new")
    edited = [path.relative_to("new") for path in files("new") if path.suffix != ".png"]
    edited.append(next(Path("new/train").glob("*.png")).relative_to("new"))
    for path in edited:
        Path("new", path).write_text(f"mine: {path}")
    darkcli("dataset", "p", "-o", "new", "--overwrite")
    assert files("new/.older-1") == {"new/.older-1" / p: f"mine: {p}".encode() for p in edited}
    assert written()[1] == {"train": {f"p{number}": ["cat"] for number in range(4)}}


def test_overwriting_never_removes_a_source(darkcli):
    folder("new/test", a=[0])
    before = files("new")
    said = darkcli("dataset", "new/test", "-o", "new", "--overwrite", status=2).stderr
    assert "also an input" in said and files("new") == before


def test_the_yaml_file_is_as_ultralytics_reads_it(darkcli):
    """It needs train and val, takes them from the file's folder, and reads `no` as False."""
    names = ["no", "010", "a: b", "猫"]
    folder("p", names, a=[0, 1], b=[0, 1])
    darkcli("dataset", "p", "--valid", 0.5, "-o", "new")
    shutil.move("new", "moved")
    document = yaml.safe_load(Path("moved/data.yaml").read_bytes())
    assert document == {"train": "train", "val": "valid", "names": dict(enumerate(names))}
    by_yaml, by_data = map(dk.inspect_dataset, ["moved/data.yaml", "moved/obj.data"])
    assert by_yaml.splits == by_data.splits
    assert "Ultralytics finds no labels" in darkcli("dataset", "p", "-o", "images/new").stderr
    assert yaml.safe_load(Path("images/new/data.yaml").read_bytes())["val"] == "train"
