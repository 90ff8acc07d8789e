from darkcli.tools.evaluate.scores import score_detections as score_detections  # MOVED  # noqa
