"""A port of a small network, written from the weights file's floats, that can make mistakes."""

import numpy as np

NETWORK = """
[net] width=16 height=16 channels=3
[convolutional] filters=8 size=3 pad=1 batch_normalize=1 activation=leaky
[convolutional] filters=8 size=3 stride=2 pad=1 batch_normalize=1 activation=leaky
[convolutional] filters=8 size=3 pad=1 batch_normalize=1 activation=leaky
[maxpool] size=2 stride=1
[upsample] stride=2
[convolutional] filters=8 size=3 pad=1 batch_normalize=1 activation=leaky
[shortcut] from=0
"""


CHANNELS = {0: 3, 1: 8, 2: 8, 5: 8}  # that each convolution reads

_MEAN, _STD = np.reshape([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], (2, 3, 1, 1))
IMAGENET = {"scale": 1 / _STD, "shift": -_MEAN / _STD}


PLANTED = [
    ({"epsilon": 1e-6}, 0, "epsilon", "OpenCV"),
    ({"epsilon": 1e-3}, 0, "epsilon", "Keras"),
    ({"epsilon": "pjreddie"}, 0, "epsilon", "pjreddie"),
    ({"slope": 0.01}, 0, "leaky-slope", "0.01"),
    ({"slope": 0.3}, 0, "leaky-slope", "0.3"),
    ({"slope": 0.2, "start": 2}, 2, "leaky-slope", "0.2"),
    ({"order": [2, 1, 0]}, 0, "bgr", "BGR"),
    ({"scale": 255.0}, 0, "input-range", "works on values from 0 to 255"),
    ({"scale": 1 / 255}, 0, "input-range", "divides by 255"),
    ({"scale": 2.0, "shift": -1.0}, 0, "input-range", "-1 to 1"),
    (IMAGENET, 0, "input-mean", "ImageNet"),
    ({"conv_pads": [0, 0, 1, 1]}, 1, "conv-padding", "SAME"),
    ({"pool_pads": [1, 1, 0, 0]}, 3, "maxpool-padding", "opposite"),
    ({"zeros": True}, 3, "maxpool-padding", "zeros"),
    ({"bilinear": "half_pixel"}, 4, "bilinear", "half-pixel"),
    ({"bilinear": "align_corners"}, 4, "bilinear", "corners"),
    ({"bilinear": "asymmetric"}, 4, "bilinear", "TensorFlow 1"),
]
PLANTED_IDS = [f"{code} {says}" for *_, code, says in PLANTED]


def codes(record):
    return [cause["code"] for cause in record["causes"]]


def windows(x, size, stride, pads, fill=0.0):
    """channels x rows x columns x size x size. `pads` are top, left, bottom, right."""
    padded = np.pad(x, [(0, 0), pads[::2], pads[1::2]], constant_values=fill)
    every = np.lib.stride_tricks.sliding_window_view(padded, (size, size), axis=(1, 2))
    return every[:, ::stride, ::stride]


def upsampled(x, grid):
    if not grid:
        return x.repeat(2, axis=1).repeat(2, axis=2)
    cells = np.arange(16)
    at = {"half_pixel": cells / 2 - 0.25, "align_corners": cells * 7 / 15, "asymmetric": cells / 2}
    for axis in (1, 2):
        x = np.apply_along_axis(lambda line: np.interp(at[grid], range(8), line), axis, x)
    return x


def port_layers(arrays, **mistakes):
    """Each layer's output for x.npy, with a batch axis."""

    def conv(x, index, stride=1, pads=(1, 1, 1, 1)):
        *norm, weights = arrays[index]
        biases, scales, mean, variance = (array[:, None, None] for array in norm)
        epsilon = mistakes.get("epsilon", 1e-5)
        spread = np.sqrt(variance) + 1e-6 if epsilon == "pjreddie" else np.sqrt(variance + epsilon)
        y = np.einsum("chwij,fcij->fhw", windows(x, 3, stride, pads), weights)
        y = (y - mean) / spread * scales + biases
        slope = mistakes.get("slope", 0.1) if index >= mistakes.get("start", 0) else 0.1
        return np.where(y > 0, y, slope * y)

    x = np.load("x.npy")[mistakes.get("order", [0, 1, 2])] * mistakes.get("scale", 1.0)
    layers = [conv(x + mistakes.get("shift", 0.0), 0)]
    layers.append(conv(layers[-1], 1, 2, mistakes.get("conv_pads", [1] * 4)))
    layers.append(conv(layers[-1], 2))
    pads, fill = mistakes.get("pool_pads", [0, 0, 1, 1]), 0 if mistakes.get("zeros") else -np.inf
    layers.append(windows(layers[-1], 2, 1, pads, fill).max(axis=(3, 4)))
    layers.append(upsampled(layers[-1], mistakes.get("bilinear")))
    layers.append(conv(layers[-1], 5))
    layers.append(layers[-1] + layers[0])
    return [np.array(layer[None], np.float32, order="C") for layer in layers]
