from darkcli.tools.evaluate.scores import true_classes as true_classes  # MOVED  # noqa
