"""How far a tensor is from its reference, as `compare` and `export` both measure it."""

from __future__ import annotations

from math import inf

import numpy as np

from darkcli.tensor import Array

TOLERANCE = 1e-4  # by default


def relative_error(found: Array, reference: Array, floor: float = 0) -> float:
    """`max|found - reference| / max|reference|`; the plain difference if the reference is zero.

    The divisor is at least `floor`. NaN or infinity must be in the same places in both, or the
    result is infinite.
    """
    if found.shape != reference.shape:
        return inf
    finite = np.isfinite(reference)
    if not finite.all():
        if not np.array_equal(found[~finite], reference[~finite], equal_nan=True):
            return inf
        found, reference = found[finite], reference[finite]
    with np.errstate(all="ignore"):
        difference = float(np.abs(found - reference).max(initial=0))
    scale = float(np.abs(reference).max(initial=floor))
    return difference / (scale or 1) if difference == difference else inf
