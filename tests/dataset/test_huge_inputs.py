"""Inputs so large that work which grew with the square of their size would never end."""

import json
from pathlib import Path

import pytest

from darkcli import DarkcliError, read_dataset
from darkcli.cli.render.remarks import show_error
from darkcli.cli.render.table import echo_table, left
from darkcli.darknet.cfg.sidecars import read_names
from darkcli.dataset.classes import Classes
from darkcli.dataset.coco import CocoFile

LIMIT = 100_000


def write(path, text):
    Path(path).write_text(text)
    return path


def coco(images=("a.png",), categories=1):
    document = {
        "images": [{"id": i, "file_name": name} for i, name in enumerate(images)],
        "categories": [{"id": i, "name": f"c{i}"} for i in range(categories)],
        "annotations": [],
    }
    return write("labels.json", json.dumps(document))


@pytest.mark.parametrize("line", ["0 {}x .5 .2 .2", "{}x .5 .5 .2 y", "0 .5 .5 .2 0.{}x"])
def test_a_number_of_a_million_digits_is_refused_briefly(picture, line):
    with pytest.raises(DarkcliError, match="is not a number") as caught:
        read_dataset([picture("a.png", line.format("1" * 10**6))])
    assert len(str(caught.value)) < 200


LEVELS = "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 20))
MERGES = "".join(f"a{i}: &a{i} {{<<: [*a{i - 1}, *a{i - 1}]}}\n" for i in range(1, 60))
MULTIPLYING = {
    "lists": f"a0: &a0 [cat]\n{LEVELS}names: *a19",
    "empty lists": f"a0: &a0 []\n{LEVELS}names: *a19",
    "merges": f"a0: &a0 {{names: [cat]}}\n{MERGES}<<: *a59",
    "text": f"a: &a {'cat ' * 10_000}\nnames: [{'*a, ' * 1000}]",
}


@pytest.mark.parametrize("kind", MULTIPLYING)
def test_aliases_count_toward_the_size_of_yaml(here, kind):
    with pytest.raises(DarkcliError, match="aliases written out"):
        read_names(write("data.yaml", MULTIPLYING[kind]))


@pytest.mark.parametrize(
    "text",
    [
        "pets: &pets [cat, dog]\nnames: *pets",
        "base: &base {names: [cat, dog]}\n<<: *base",
        "a: &a {0: cat, 1: cow}\nb: &b {0: rat}\nnames: {1: dog, <<: [*a, *b]}",
    ],
)
def test_ordinary_anchors_and_merges_are_read(here, text):
    assert read_names(write("data.yaml", text)) == ("cat", "dog")


def test_a_path_of_very_many_folders_in_yaml_is_refused(here):
    with pytest.raises(DarkcliError, match="limit of 4,096 letters"):
        read_dataset(write("data.yaml", f"val: {'a/' * 200_000}"))


def from_count(count):
    write("valid.txt", "a.png")
    return read_dataset(write("my.data", f"classes={count}\nvalid=valid.txt"))


def from_voc(count):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    objects = "".join(f"<object><name>c{i}</name>{box}</object>" for i in range(count))
    write("a.xml", f"<annotation>{objects}</annotation>")
    return read_dataset(["a.png"])


READERS = {
    "names": lambda count: read_dataset(["a.png"], names=write("my.names", "c\n" * count)),
    "list": lambda count: read_dataset(["a.png"], names=["c"] * count),
    "coco": lambda count: read_dataset(coco(categories=count)),
    "data": from_count,
}


@pytest.mark.filterwarnings("ignore:there are no labels")
@pytest.mark.parametrize("reader", READERS)
def test_every_reader_keeps_to_the_limit_of_classes(picture, reader):
    picture("a.png")
    assert len(READERS[reader](LIMIT).names) == LIMIT
    with pytest.raises(DarkcliError, match="100,001 classes are over the limit of 100,000"):
        READERS[reader](LIMIT + 1)


def test_so_do_the_names_in_voc_labels(picture, monkeypatch):
    monkeypatch.setattr("darkcli.project.names.MOST_CLASSES", 3)  # much XML is slow to read
    picture("a.png")
    assert from_voc(3).names == ("c0", "c1", "c2")
    with pytest.raises(DarkcliError, match="4 classes are over the limit"):
        from_voc(4)


def test_frames_of_one_name_in_very_many_folders_are_told_apart(here):
    names = [f"clip{i}/0001.jpg" for i in range(30_000)]
    file = CocoFile(coco(names))
    assert [file.images.key_of(f"videos/{name}") for name in names] == list(range(len(names)))


def test_the_classes_in_a_path_are_those_whose_names_occur_in_it():
    names = ("dog", "cat", None, "hotdog", "cat", "g", "a very long name")
    assert Classes(names).in_path("/cat/hotdog") == [0, 1, 3, 5]


def test_a_huge_message_keeps_its_ends(capsys):
    show_error(DarkcliError(f"valid={'a' * 10**6} is not here"))
    said = capsys.readouterr().err
    assert len(said) < 2000
    assert said.startswith("error: valid=a")
    assert said.endswith("a is not here\n")


def test_one_huge_cell_does_not_widen_the_other_rows(capsys):
    echo_table([left("name"), left("n")], [["a" * 10**5, 1], ["cat", 2]])
    assert capsys.readouterr().out.splitlines() == ["name  n", f"{'a' * 10**5}  1", "cat   2"]
