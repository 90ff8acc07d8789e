from darkcli.project.lists import ListPaths as ListPaths  # MOVED  # noqa
