from darkcli.cli.render.progress import progress_bars as progress_bars  # MOVED  # noqa
