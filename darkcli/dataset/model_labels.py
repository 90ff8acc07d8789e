from darkcli.dataset.reading import dataset_for as dataset_for  # MOVED  # noqa
