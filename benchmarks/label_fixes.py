"""Precision and recall of `eval --fixes`, on faults that are planted in real labels.

    python benchmarks/label_fixes.py

Each model runs once. In each of 50 seeded rounds, one object in ten gets one of four faults,
whatever its size, and whether or not the model can see it. A proposal is right if it undoes a
planted fault: the right class, and an IoU over 0.5 with the true box. Any other counts as wrong,
although the public labels have some faults of their own.

The method's limits were chosen on the pictures at even places. The others give the stated figures.
"""

from __future__ import annotations

import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np
from bench import SHARED

import darkcli
from darkcli.dataset.fixes_file import ACTIONS
from darkcli.dataset.records import Split
from darkcli.predict.boxes import Found, clipped
from darkcli.tools.evaluate.matching import Truth, overlaps_of
from darkcli.tools.evaluate.proposals import propose
from darkcli.tools.evaluate.running import detect_all
from darkcli.tools.evaluate.scoring import Scoring, usual_fit
from darkcli.tools.evaluate.verdicts import SAME, find_neighbours

COCO, VOC = SHARED / "labelled" / "coco", SHARED / "labelled" / "voc"
CASES = {
    "yolo-fastest": (COCO / "coco.data", None),
    "mobilenet-voc": (VOC / "JPEGImages", VOC / "Annotations"),
}
ROUNDS, SPOILT = 50, 0.1


class Fault(NamedTuple):
    action: str  # that undoes it
    picture: int
    class_id: int  # the true one
    box: np.ndarray  # the true one


def labels_and_detections(name: str) -> tuple[Truth, Found]:
    model = darkcli.load(SHARED / "trained" / name / f"{name}.weights")
    source, labels = CASES[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", darkcli.DarkcliWarning)  # of a picture without labels
        dataset = darkcli.read_dataset(source, labels=labels, names=model.names)
    split = Split("valid", [own for own in dataset.splits[0].pictures if not own.unlabelled])
    (found,), _ = detect_all([model], split, Scoring("darknet", usual_fit(model.network)))
    return Truth.of(split.pictures), found


def half(truth: Truth, found: Found, parity: int) -> tuple[Truth, Found]:
    own = truth.picture % 2 == parity
    return Truth(*(column[own] for column in truth)), found.take(found.picture % 2 == parity)


def nudged(box: np.ndarray, least: float, most: float, rng: np.random.Generator) -> np.ndarray:
    """Shifted and resized at random, so that its IoU with the true box is in that range."""
    while True:
        shift, scale = rng.normal(size=(2, 2)) * (1 - least) / 3
        other = clipped(np.array([[*(box[:2] + shift * box[2:]), *(box[2:] * np.exp(scale))]]))
        if least < overlaps_of(other, box[None]).item() <= most:
            return other[0].astype(np.float32)


def other_class(others: np.ndarray, class_id: int, rng: np.random.Generator) -> int:
    """Any, or the next in the list, which in COCO's is often alike: cat and dog, sheep and cow."""
    return rng.choice(others) if rng.random() < 0.5 else others[abs(others - class_id).argmin()]


def plant(truth: Truth, rng: np.random.Generator) -> tuple[Truth, list[Fault]]:
    rows, faults = [], []
    for picture, class_id, box, counted in zip(*truth):
        labels = [(class_id, box)]
        if counted and rng.random() < SPOILT:
            action = str(rng.choice(ACTIONS))
            faults.append(Fault(action, picture, class_id, box))
            if action == "add":
                labels = []
            elif action == "relabel":
                labels = [(other_class(np.setdiff1d(truth.class_id, class_id), class_id, rng), box)]
            elif action == "move":
                labels = [(class_id, nudged(box, 0.15, 0.45, rng))]
            else:
                labels += [(class_id, box if rng.random() < 0.5 else nudged(box, 0.75, 1, rng))]
        rows += [(picture, *label, counted) for label in labels]
    return Truth(*map(np.array, zip(*rows))), faults


def proposed(truth: Truth, found: Found) -> list[Fault]:
    """Each proposal as the fault that it would undo."""
    proposals = propose(truth, found, find_neighbours(truth, found, SAME))
    return [Fault(own.action, own.picture, own.class_id, own.box) for own in proposals]


def undoes(proposal: Fault, fault: Fault) -> bool:
    same_place = proposal[:3] == fault[:3]
    return same_place and overlaps_of(proposal.box[None], fault.box[None]).item() > SAME


def measure(truth: Truth, found: Found, rounds: int = ROUNDS) -> dict[str, Counter[str]]:
    """For each action and for all, how many were planted, proposed and right."""
    counts = {action: Counter[str]() for action in ACTIONS}
    for seed in range(rounds):
        spoilt, faults = plant(truth, np.random.default_rng(seed))
        for fault in faults:
            counts[fault.action]["planted"] += 1
        for proposal in proposed(spoilt, found):
            left = [fault for fault in faults if not undoes(proposal, fault)]
            counts[proposal.action].update(proposed=1, right=int(len(left) < len(faults)))
            faults = left
    return counts | {"all": sum(counts.values(), Counter())}


def main() -> None:
    print("| Model | Half | Fix | Precision | Recall | Proposed on the unspoilt labels |")
    print("|---|---|---|---|---|---|")
    for name in CASES:
        whole = labels_and_detections(name)
        for parity, title in enumerate(("tuning", "held out")):
            truth, found = half(*whole, parity)
            unspoilt = Counter(proposal.action for proposal in proposed(truth, found))
            unspoilt["all"] = unspoilt.total()
            for action, count in measure(truth, found).items():
                precision = (
                    f"{count['right'] / count['proposed']:.0%}" if count["proposed"] else "-"
                )
                recall = f"{count['right'] / count['planted']:.0%}"
                false = f"{unspoilt[action]} for {truth.counted.sum()} objects"
                print(f"| {name} | {title} | {action} | {precision} | {recall} | {false} |")


if __name__ == "__main__":
    main()
