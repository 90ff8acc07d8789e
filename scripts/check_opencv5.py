"""Runs exported detectors in OpenCV 5, which must give what onnxruntime gave.

    python scripts/export_conformance.py -k trained/ --keep FOLDER
    python benchmarks/precision.py --keep FOLDER
    OTHER_VENV/bin/python scripts/check_opencv5.py FOLDER

It needs only OpenCV 5 and NumPy, in an environment of its own, since 4 and 5 are both `cv2`.
"""

import sys
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

TOLERANCE = 1e-3  # of scores, and of corners as shares of the input
NOISE_RATIO, NOISE_FLOOR = 1.25, 0.01  # for fp16 and int8: OpenCV's error over onnxruntime's


def check_float(net: cv2.dnn.Net, expected: Mapping[str, np.ndarray]) -> tuple[bool, str]:
    net.setInput(expected["input"])
    pairs = list(zip(net.forward(["boxes", "confs"]), (expected["boxes"], expected["confs"])))
    if any(found.shape != wanted.shape for found, wanted in pairs):
        return False, "its outputs have other shapes"
    difference = np.max([np.abs(found - wanted).max() for found, wanted in pairs])
    return difference <= TOLERANCE, f"off by {difference:.1e}"


def check_reduced(net: cv2.dnn.Net, expected: Mapping[str, np.ndarray]) -> tuple[bool, str]:
    """No two runtimes round alike, so each is held against the float model."""
    found, exact = [], expected["float_confs"]
    for x in expected["inputs"]:
        net.setInput(x)
        found.append(net.forward(["boxes", "confs"])[1].copy())
    ours, theirs = (
        np.linalg.norm(scores - exact) / np.linalg.norm(exact)
        for scores in (np.stack(found), expected["confs"])
    )
    text = f"its scores are off by {ours:.3f} of the float model's; in onnxruntime, {theirs:.3f}"
    return ours <= max(NOISE_RATIO * theirs, NOISE_FLOOR), text


def check(model: Path) -> tuple[bool, str]:
    with np.load(model.with_suffix(".npz")) as expected:
        how = check_reduced if "float_confs" in expected else check_float
        try:
            return how(cv2.dnn.readNetFromONNX(str(model)), expected)
        except cv2.error as error:
            return False, " ".join(str(error).split())


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if not cv2.__version__.startswith("5."):
        sys.exit(f"this is OpenCV {cv2.__version__}, not 5")
    results = []
    for model in sorted(Path(sys.argv[1]).glob("*.onnx")):
        passed, text = check(model)
        results.append(bool(passed))
        print(f"{'ok' if passed else 'FAIL'} {model.name}: {text}")
    print(f"OpenCV {cv2.__version__}: {sum(results)} passed, {results.count(False)} failed")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
