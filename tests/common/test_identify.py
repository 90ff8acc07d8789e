"""A file is called what it is."""

import pytest

from darkcli.common.files import identify

XML = b'<?xml version="1.0" encoding="UTF-8"?>\r\n'


@pytest.mark.parametrize(
    "head, kind",
    [
        (b"\n<!DOCTYPE html><p>Sign in", "an HTML page"),
        (b"<!-- saved from a site -->\n<HTML lang=en>", "an HTML page"),
        (b"<!-- a licence that goes on and on", "an HTML page"),
        (XML + b'<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Strict//EN">', "an HTML page"),
        (XML + b'<html xmlns="http://www.w3.org/1999/xhtml">', "an HTML page"),
        (b"\xef\xbb\xbf" + XML + b"<annotation><filename>", "an XML file of labels"),
        (b'<annotation verified="yes">', "an XML file of labels"),
        (b"<!-- by hand -->\n<annotation>", "an XML file of labels"),
        (XML + b"<annotations><version>1.1</version>", "an XML file"),
        (XML + b"<header>", "an XML file"),
        (b"<!DOCTYPE svg>", "an XML file"),
        (XML + b"<Error><Code>AccessDenied</Code>", "a server's error message in XML"),
    ],
)
def test_markup_goes_by_its_first_element(head, kind):
    assert identify(head)[0] == kind


@pytest.mark.parametrize("head", [b"", b"<background>\ncat\n", b"<header>\n", b"[net]\n<html>"])
def test_text_with_angle_brackets_is_no_markup(head):
    assert identify(head) is None
