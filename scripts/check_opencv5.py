"""Runs exported detectors in OpenCV 5, which must give what onnxruntime gave.

    python scripts/export_conformance.py -k trained/ --keep FOLDER
    OTHER_VENV/bin/python scripts/check_opencv5.py FOLDER

It needs only OpenCV 5 and NumPy, in an environment of its own, since 4 and 5 are both `cv2`.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

TOLERANCE = 1e-3  # of scores, and of corners as shares of the input


def largest_difference(model: Path) -> float:
    net = cv2.dnn.readNetFromONNX(str(model))
    with np.load(model.with_suffix(".npz")) as expected:
        net.setInput(expected["input"])
        pairs = list(zip(net.forward(["boxes", "confs"]), (expected["boxes"], expected["confs"])))
    if any(found.shape != wanted.shape for found, wanted in pairs):
        return np.inf
    return float(np.max([np.abs(found - wanted).max() for found, wanted in pairs]))


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if not cv2.__version__.startswith("5."):
        sys.exit(f"this is OpenCV {cv2.__version__}, not 5")
    results = []
    for model in sorted(Path(sys.argv[1]).glob("*.onnx")):
        difference = largest_difference(model)
        results.append(difference <= TOLERANCE)
        print(f"{'ok' if results[-1] else 'FAIL'} {model.name}: off by {difference:.1e}")
    print(f"OpenCV {cv2.__version__}: {sum(results)} passed, {results.count(False)} failed")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
