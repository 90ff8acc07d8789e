from darkcli.project.label_paths import label_file as label_file  # MOVED  # noqa
