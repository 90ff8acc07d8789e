"""The document, typed options and the files beside a cfg."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TINY_DETECTOR, cfg_text

from darkcli import DarkcliError
from darkcli.darknet.cfg.document import parse_document
from darkcli.darknet.cfg.edit import Edit, apply_edits, set_option
from darkcli.darknet.cfg.options import atof, atoi
from darkcli.darknet.cfg.sidecars import read_names, read_tree
from darkcli.darknet.network import network_of
from darkcli.project.data_file import read_data

CLEAN = cfg_text(TINY_DETECTOR)
NET = "[net]\nwidth=8\nheight=8\nchannels=4\n"


def first_layer(body, dialect="auto"):
    return network_of(parse_document((NET + body).encode()), dialect).layers[0]


def meaning(data):
    network = network_of(parse_document(data))
    return [(part.line, part.values(), part.unread()) for part in (network.net, *network.layers)]


SAVED_AS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16-be, unmarked": CLEAN.encode("utf-16-be"),
    "utf-16-le, unmarked": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "latin-1": (CLEAN + "# caf\xe9 \x81\n").encode("latin-1"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "crlf twice": CLEAN.replace("\n", "\r\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "no last newline": CLEAN.rstrip().encode(),
    "blanks": CLEAN.replace("=", " =\t").replace("\n", " \n  ").encode(),
    "no-break spaces": CLEAN.replace("=", "\xa0=\xa0").encode(),
    "capitals": CLEAN.replace("[conv", "[Conv").replace("[net]", "[NET]").encode(),
    "comment after header": CLEAN.replace("]", "] # [note]").encode(),
    "dos end mark": CLEAN.encode() + b"\x1a",
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(how):
    assert meaning(SAVED_AS[how]) == meaning(CLEAN.encode())
    assert bytes(parse_document(SAVED_AS[how])) == SAVED_AS[how]


@given(st.sampled_from([b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"]), st.binary())
def test_any_bytes_round_trip(mark, data):
    assert bytes(parse_document(mark + data)) == mark + data


@pytest.mark.parametrize(
    "text, whole, real",
    [("1e3", 1, 1000), ("0.9", 0, 0.9), ("true", 0, 0), ("-2#x", -2, -2), ("+.5", 0, 0.5),
     ("007", 7, 7), ("1,5", 1, 1), ("1e", 1, 1), ("\u0663", 0, 0)],
)  # fmt: skip
def test_numbers_are_read_as_c_reads_them(text, whole, real):
    assert (atoi(text), atof(text)) == (whole, real)


@pytest.mark.parametrize(
    "lines, filters, unread",
    [
        ("filters=4\nfilters=6", 4, [7]),
        ("Filters=4", 1, [6]),
        ("filters=\nfilters=6", 6, [6]),
        ("filters\nfilters=6", 1, [6, 7]),
        ("filters=3 3", 33, []),
        (";filters=4\n#filters=5", 1, []),
    ],
)
def test_darknets_rules_for_entries(lines, filters, unread):
    layer = first_layer(f"[conv]\n{lines}\n")
    assert layer.filters == filters
    assert [entry.line for entry in layer.unread()] == unread


@pytest.mark.parametrize(
    "word, dialect, read",
    [("leaky # note", "alexeyab", "relu"), ("Leaky", "alexeyab", "relu"),
     ("mish", "alexeyab", "mish"), ("mish", "pjreddie", "relu")],
)  # fmt: skip
def test_unknown_activations_are_relu(word, dialect, read):
    assert first_layer(f"[conv]\nactivation={word}\n", dialect).activation == read


def test_commas_in_comments_count_except_where_alexeyab_stops():
    yolo = "[yolo]\nnum=3\nmask=1,2 # a, b\n"
    assert first_layer(yolo, "alexeyab").mask == (1, 2)
    assert first_layer(yolo, "pjreddie").mask == (1, 2, 0)
    assert first_layer("[region]\nanchors=1,2,\n").anchors == (1, 2, 0)


def test_defaults_follow_other_keys_and_the_dialect():
    pool = first_layer("[maxpool]\nstride=3\n")
    assert (pool.size, pool.padding, pool.stride_x) == (3, 2, 3)
    assert first_layer("[dropout]\n").probability == 0.2
    assert first_layer("[dropout]\n", "pjreddie").probability == 0.5


def test_keys_of_another_policy_are_unread():
    text = NET + "policy=poly\nsteps=1,2\nB1=0.5\npower=2\n[avgpool]\n"
    net = network_of(parse_document(text.encode())).net
    assert [entry.key for entry in net.unread()] == ["steps", "B1"]


def test_edits_keep_every_other_byte():
    document = parse_document("[net]\r\nbatch = 1  # caf\xe9\r\nwidth=8".encode("utf-16"))
    net = document.sections[0]
    edits = [set_option(document, net, "batch", "64"), set_option(document, net, "height", "8")]
    wanted = "[net]\r\nbatch = 64  # caf\xe9\r\nwidth=8\r\nheight=8"
    assert bytes(apply_edits(document, edits)) == wanted.encode("utf-16")
    assert apply_edits(document, [Edit(2, ())]).text == "[net]\r\nwidth=8"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_names(tmp_path, encoding):
    (tmp_path / "n").write_bytes("caf\xe9 \r\n\r\ntraffic light\r\n\r\n".encode(encoding))
    assert read_names(tmp_path / "n") == ("caf\xe9", "", "traffic light")


def test_a_data_file_finds_its_names_beside_itself(here):
    (here / "model").mkdir()
    (here / "model/my list.names").write_text("a\n")
    (here / "model/a.data").write_text("classes = 1\nnames = data\\my list.names\n")
    assert read_data("model/a.data").names_path() == here / "model/my list.names"
    (here / "model/my list.names").unlink()
    with pytest.raises(DarkcliError, match=r"a\.data:2: names=.* is not in the working directory"):
        read_data("model/a.data").names_path()


def test_tree_groups_are_runs_of_one_parent(tmp_path):
    (tmp_path / "t").write_text("a -1\nb -1\nc 0\nd 0\ne 0\nf 1\n")
    assert read_tree(tmp_path / "t") == ((-1, -1, 0, 0, 0, 1), (2, 3, 1))
    (tmp_path / "t").write_text("a -1\nb 1\n")
    with pytest.raises(DarkcliError, match=":2: the parent must be"):
        read_tree(tmp_path / "t")
