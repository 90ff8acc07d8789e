import numpy as np
import pytest

from darkcli.predict.boxes import Found
from darkcli.tools.evaluate.matching import Truth, match


def iou_of(a, b):
    w, h = (
        min(a[i] + a[i + 2] / 2, b[i] + b[i + 2] / 2)
        - max(a[i] - a[i + 2] / 2, b[i] - b[i + 2] / 2)
        for i in (0, 1)
    )
    common = max(w, 0) * max(h, 0)
    return common / (a[2] * a[3] + b[2] * b[3] - common)


def by_loops(truth, found, iou):
    verdicts, taken = {}, set()
    for i in sorted(range(len(found.score)), key=lambda i: -found.score[i]):
        over = [
            (iou_of(found.box[i], truth.box[j]), j)
            for j in range(len(truth.box))
            if (truth.picture[j], truth.class_id[j]) == (found.picture[i], found.class_id[i])
            and iou_of(found.box[i], truth.box[j]) > iou
        ]
        if counted := [pair for pair in over if truth.counted[pair[1]]]:
            verdicts[i] = "false" if max(counted)[1] in taken else "hit"
            taken.add(max(counted)[1])
        else:
            verdicts[i] = "ignored" if over else "false"
    return [verdicts[i] for i in sorted(verdicts)]


@pytest.mark.parametrize("seed", range(5))
def test_matching_is_that_of_plain_loops(seed):
    rng = np.random.default_rng(seed)

    def boxes(count):
        box = rng.uniform(0.3, 0.6, (count, 4)).astype(np.float32)
        return rng.integers(4, size=count), rng.integers(3, size=count), box

    truth = Truth(*boxes(40), rng.random(40) < 0.7)
    found = Found(*boxes(200), rng.random(200))
    matches = match(truth, found, 0.5)
    verdicts = np.select([matches.hit, matches.ignored], ["hit", "ignored"], "false").tolist()
    assert verdicts == by_loops(truth, found, 0.5)
    assert set(verdicts) == {"hit", "ignored", "false"}
