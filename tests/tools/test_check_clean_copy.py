"""What `check` says of `dataset -o` is true: it runs unless a finding says not, and it cures."""

import pytest
from support.label_examples import LABEL_EXAMPLES, picture, write, write_labelled_project

import darkcli
from darkcli.darknet.findings import FAILS


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
@pytest.mark.parametrize("example", LABEL_EXAMPLES, ids=lambda one: f"{one.code} {one.says}")
def test_a_clean_copy_is_offered_only_where_it_cures(here, example):
    files = write_labelled_project()
    example.spoil()
    findings = darkcli.check(*files, target=example.target).diagnostics
    own = [finding for finding in findings if finding.code == example.code]
    assert own
    if (
        not any(finding.copy is FAILS for finding in findings) and example.code != "P207"
    ):  # a classifier
        resplit = any("--resplit" in (finding.command or "") for finding in own)
        copied = darkcli.inspect_dataset("m.data", resplit=resplit, output="clean")
    if any(finding.command for finding in own):
        assert darkcli.check("m.cfg", "clean/obj.data", target=example.target).passed(strict=True)
        assert all(split.objects >= split.pictures for split in copied.splits)
        assert not any(split.unlabelled or split.missing for split in copied.splits)


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
@pytest.mark.parametrize(("kind", "cut"), [("JPEG", 2), ("JPEG", 30), ("PNG", 12), ("PNG", 30)])
def test_no_picture_of_a_clean_copy_is_cut_short(here, kind, cut):
    files = write_labelled_project()
    write("train/1.png", picture(70, kind)[:-cut])
    assert [d.code for d in darkcli.check(*files, select="P").diagnostics] == ["P202"]

    darkcli.inspect_dataset("m.data", output="clean")

    assert darkcli.check("m.cfg", "clean/obj.data", select="P").diagnostics == []
