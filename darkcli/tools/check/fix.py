from darkcli.tools.check.subject import fix_document as fix_document  # MOVED  # noqa
