"""Array routines. They know nothing of cfgs or layers, and keep their input's float type."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
