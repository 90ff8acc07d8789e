"""Records as a notebook shows them."""

import re
from dataclasses import dataclass

import pytest
from support import SHAPES

import darkcli
from darkcli.common.records import Record, RecordList


@dataclass
class Node(Record):
    name: object
    children: object = None


def cells(shown):
    rows = re.findall("<tr>(.*?)</tr>", shown._repr_html_())
    return [re.findall("<t[dh] [^>]*>(.*?)</t[dh]>", row) for row in rows]


def test_plain_fields_come_first_and_then_tables():
    record = Node([Node("cat", 0.123456), Node("dog")], children=(3, 1_234_567))
    assert cells(record) == [
        ["children", "[3, 1\u202f234\u202f567]"],
        ["name", "children"],
        ["cat", "0.1235"],
        ["dog", ""],
    ]


@pytest.mark.parametrize("count, middle", [(40, []), (1040, ["... 1,000 more"])])
def test_a_long_list_shows_its_ends_and_counts_the_rest(count, middle):
    numbers = list(map(str, range(count)))
    shown = [first for (first,) in cells(RecordList(map(Node, numbers)))]
    assert shown == ["name", *numbers[:20], *middle, *numbers[-20:]]


def test_an_empty_list_says_so():
    assert ">[]<" in RecordList()._repr_html_()
    assert cells(Node("a", [])) == [["name", "a"], ["children", "[]"]]


def test_nested_lists_stay_small():
    record = Node("leaf")
    for name in ("third", "second", "first"):
        record = Node(name, [record] * 45)
    html = record._repr_html_()
    assert [html.count(word) for word in ("first", "second", "third", "leaf")] == [1, 40, 240, 0]
    assert len(Node("x" * 10**5, list(range(10**4)))._repr_html_()) < 1000


def test_users_text_stays_text(browser):
    text = "<img src=x>&amp;</table>\udcff\u202e"
    inner = Node([text], {text: text})
    page = browser.new_page()

    page.set_content(Node(text, [inner, Node(text, [Node(text)])])._repr_html_())

    assert page.locator("img").count() == 0
    assert page.text_content("body").count(r"<img src=x>&amp;</table>\udcff\u202e") == 6


def test_a_ranking_says_once_what_its_rows_share():
    files = [SHAPES / name for name in ("shapes.cfg", "shapes.data")]
    ranking = darkcli.rank_checkpoints(*files, [SHAPES / "backup"])
    html = ranking._repr_html_()

    assert html.count("shapes.cfg") == 1
    assert re.findall(r"shapes_(\w+)\.weights", html) == ["final", "2000", "1000"]
    assert ">0.9565<" in html  # Darknet's, in scores.json
