from darkcli.predict.classify import class_gradient as class_gradient  # MOVED  # noqa
