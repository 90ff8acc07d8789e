from pathlib import Path

from support import TINY_DETECTOR, write_cfg, write_model

import darkcli
from darkcli.darknet.findings import ERROR, NOTE, WARNING
from darkcli.tools.check.grouping import group_diagnostics
from darkcli.tools.check.records import Diagnostic, Place


def groups_of(*paths):
    return group_diagnostics(darkcli.check(*paths).diagnostics)


def test_checkpoints_cut_at_different_places_are_one_fault(here):
    write_model("a", TINY_DETECTOR)
    whole = Path("a.weights").read_bytes()
    for n in range(1, 13):
        Path(f"a_{n}000.weights").write_bytes(whole[: 41 + 30 * n])

    (group,) = groups_of(".")

    assert (group.first.code, group.count, len(group.diagnostics)) == ("W101", 12, 12)


def test_cfgs_share_a_misspelling_but_two_misspellings_stay_apart(here):
    for name in "abc":
        write_cfg(f"{name}.cfg", TINY_DETECTOR.replace("[net]", "[net] zzz1=1 zzz2=1"))

    first, second = groups_of(".")

    assert first.places == [Place("a.cfg", 2), Place("b.cfg", 2), Place("c.cfg", 2)]
    assert second.places == [Place("a.cfg", 3), Place("b.cfg", 3), Place("c.cfg", 3)]


def test_faults_with_different_cures_stay_apart(here):
    for name, parts in (("a", 3), ("b", 24)):
        net = f"[net] batch=64 subdivisions={parts}"
        write_cfg(f"{name}.cfg", TINY_DETECTOR.replace("[net]", net))

    assert [group.first.hint for group in groups_of(".")] == [
        "use subdivisions=2 or 4",
        "use subdivisions=16 or 32",
    ]


def test_the_gravest_come_first_and_no_place_counts_twice():
    many = Diagnostic("0.txt", 1, WARNING, "A106", "0.5 px", count=900, others=(Place("1.txt", 1),))
    again = Diagnostic("0.txt", 1, WARNING, "A106", "0.7 px", count=800)
    note, error = (Diagnostic("a.cfg", 1, level, "K001", "") for level in (NOTE, ERROR))

    groups = group_diagnostics([note, many, again, error])

    assert [(group.first, group.count) for group in groups] == [(error, 1), (many, 900), (note, 1)]
