from darkcli.cli.options.batch import worker_options as worker_options  # MOVED  # noqa
