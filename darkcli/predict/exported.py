# ruff: noqa
from darkcli.predict.decoding import BOX_RANGE as BOX_RANGE  # MOVED  # noqa
from darkcli.predict.decoding import SCORE_FLOOR as SCORE_FLOOR  # MOVED  # noqa
from darkcli.predict.decoding import decoded as decoded  # MOVED  # noqa
from darkcli.predict.decoding import output_error as output_error  # MOVED  # noqa
