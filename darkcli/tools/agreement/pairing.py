"""Which of the model's boxes are a port's best ones? That tells whether a reading is the true one.

Wrong anchors leave a box's centre and score alone, and wrong scores leave its corners. So it is
enough that either agree.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from darkcli.predict.boxes import to_centres
from darkcli.runtime.predictor import BOXES, CONFS, Outputs
from darkcli.tensor import Array

_BEST = 50  # boxes of the port
_NEAR = 0.05  # the distance of a pair


class Pairs(NamedTuple):
    rows: Array  # of the port
    class_ids: Array
    partners: Array  # the model's rows
    distance: float  # the median; infinite if there are no pairs

    @property
    def are_near(self) -> bool:
        return self.distance < _NEAR


def pair_boxes(port: Outputs, model: Outputs) -> Pairs:
    """Both are decoded, as `boxes` and `confs` of one sample."""
    scores = np.nan_to_num(port[CONFS], posinf=0).max(axis=1, initial=0)
    rows = np.argsort(-scores, kind="stable")[: min(_BEST, np.count_nonzero(scores))]
    rows = rows[scores[rows] > scores.max(initial=0) / 4]
    class_ids = port[CONFS][rows].argmax(axis=1)
    with np.errstate(all="ignore"):
        theirs, ours = port[BOXES][rows, 0], model[BOXES][:, 0]
        corners = np.abs(theirs[:, None] - ours).max(axis=2)
        centres = np.abs(to_centres(theirs)[:, None, :2] - to_centres(ours)[:, :2]).max(axis=2)
        ratios = np.abs(model[CONFS][:, class_ids].T / scores[rows, None] - 1)
        # The closer the places, the more the scores may differ.
        apart = np.minimum(centres + ratios, 2.5 * centres + 0.075 * ratios)
        apart = np.minimum(apart, 5 * corners + 0.01 * ratios)
    apart[np.isnan(apart)] = np.inf
    distance = float(np.median(apart.min(axis=1))) if len(rows) else np.inf
    return Pairs(rows, class_ids, apart.argmin(axis=1), distance)
