"""Where `check` offers `dataset -o` as the cure, that copy is free of the fault."""

import pytest
from support.label_examples import LABEL_EXAMPLES, write_labelled_project

import darkcli


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
@pytest.mark.parametrize("example", LABEL_EXAMPLES, ids=lambda one: f"{one.code} {one.says}")
def test_a_clean_copy_is_offered_only_where_it_cures(here, example):
    files = write_labelled_project()
    example.spoil()
    findings = darkcli.check(*files, target=example.target).diagnostics
    own = [finding for finding in findings if finding.code == example.code]
    assert own
    hints = " ".join(finding.hint for finding in own)
    only_one_moved = "whole list" in hints and own[0].line != 1
    if "inspect_dataset" in hints and not only_one_moved:
        copied = darkcli.inspect_dataset("m.data", output="clean")
        assert darkcli.check("m.cfg", "clean/obj.data", target=example.target).passed(strict=True)
        assert all(split.objects >= split.pictures for split in copied.splits)
        assert not any(split.unlabelled or split.missing for split in copied.splits)
