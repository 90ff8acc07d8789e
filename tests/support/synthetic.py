"""The weights and inputs with which Darknet was recorded, and how its outputs were sampled."""

import struct
from pathlib import Path

import numpy as np

SAMPLES = 12

# Variances are small so that a wrong batch-norm epsilon shows. Scales undo them.
RANGES = {
    "biases": (-0.3, 0.3),
    "mean": (-0.3, 0.3),
    "scales": (0.6 / 32, 1.4 / 32),
    "variance": (0.5 / 1024, 1.5 / 1024),
}


def uniform(seed: int, count: int, low: float, high: float) -> np.ndarray:
    """Drawn from PCG64's raw stream, which NumPy keeps stable across releases."""
    bits = np.random.PCG64(seed).random_raw(count // 4 + 1).astype("<u8").view("<u2")[:count]
    return (bits + np.float32(0.5)) * np.float32((high - low) / 65536) + np.float32(low)


def write_weights(path: Path, arrays: list) -> None:
    """`arrays` holds [role, count, fan-in, gain] in the order in which Darknet read them."""
    with open(path, "wb") as file:
        file.write(struct.pack("<iiiQ", 0, 2, 5, 0))
        for seed, (role, count, fan_in, gain) in enumerate(arrays, start=1):
            if role != "weights":
                low, high = RANGES[role]
            elif fan_in:
                high = gain * (3 / fan_in) ** 0.5
                low = -high
            else:  # [shortcut] and [implicit]
                low, high = -0.25, 1.25
            file.write(uniform(seed, count, low, high).astype("<f4").tobytes())


def make_input(shape: list[int]) -> np.ndarray:
    return uniform(0, int(np.prod(shape)), 0, 1).reshape(shape)


def probe(output: np.ndarray) -> list[float]:
    """Root mean square, a signed sum over every value, then a few single values."""
    flat = np.asarray(output, dtype=np.float64).ravel()
    signs = np.sign(uniform(flat.size, flat.size, -1, 1))
    places = (np.arange(SAMPLES) * 0.6180339887498949 % 1 * flat.size).astype(int)
    places[-1] = flat.size - 1
    return [np.sqrt(np.mean(flat**2)), flat @ signs / np.sqrt(flat.size), *flat[places]]


def error(found: list[float], expected: list[float]) -> float:
    """The largest difference, relative to the layer's root mean square or to the value itself."""
    want = np.array(expected)
    scale = np.maximum(np.abs(want), max(want[0], 1e-12))
    return float(np.nan_to_num(np.max(np.abs(np.array(found) - want) / scale), nan=np.inf))
