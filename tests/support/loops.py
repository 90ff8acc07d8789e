"""Definitions as plain loops, for fast code to be held against."""

import numpy as np


def window_cells(shape, kernel, stride, pad, dilation, out):
    """(channel, u, v, i, j, row, col) of each tap that falls inside the image."""
    for c, u, v, i, j in np.ndindex(shape[0], *kernel, *out):
        row = i * stride[0] - pad[0] + u * dilation[0]
        col = j * stride[1] - pad[1] + v * dilation[1]
        if 0 <= row < shape[1] and 0 <= col < shape[2]:
            yield c, u, v, i, j, row, col


def convolution(x, weights, biases, window, groups, out):
    filters, depth = weights.shape[:2]
    y = np.zeros((filters, *out)) + biases[:, None, None]
    for _, u, v, i, j, row, col in window_cells((1, *x.shape[1:]), *window, out):
        pixel = x[:, row, col].reshape(groups, depth).repeat(filters // groups, axis=0)
        y[:, i, j] += (weights[:, :, u, v] * pixel).sum(axis=1)
    return y


def resize(pixels, rows, cols):
    """Bilinear with corners aligned, of H x W x C pixels, as C x rows x cols in 0..1."""
    h, w, channels = pixels.shape
    y = np.zeros((channels, rows, cols))
    for i, j in np.ndindex(rows, cols):
        b, a = i * (h - 1) / (rows - 1), j * (w - 1) / (cols - 1)
        for row, col in np.ndindex(2, 2):
            weight = (1 - abs(int(b) + row - b)) * (1 - abs(int(a) + col - a))
            y[:, i, j] += weight * pixels[min(int(b) + row, h - 1), min(int(a) + col, w - 1)]
    return y / 255


def overlap(a, b, penalty):
    def sides(pick_low, pick_high):
        return [
            pick_high(a[k] + a[k + 2] / 2, b[k] + b[k + 2] / 2)
            - pick_low(a[k] - a[k + 2] / 2, b[k] - b[k + 2] / 2)
            for k in (0, 1)
        ]

    w, h = sides(max, min)
    common = max(w, 0) * max(h, 0)
    iou = common / (a[2] * a[3] + b[2] * b[3] - common)
    if penalty is None:
        return iou
    w, h = sides(min, max)
    return iou - (((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2) / (w * w + h * h)) ** penalty


def nms(boxes, scores, thresh, limit, penalty):
    kept = []
    for c in range(scores.shape[1]):
        winners = []
        for i in sorted(range(len(boxes)), key=lambda i: -scores[i, c]):
            beaten = any(overlap(boxes[i], boxes[j], penalty) > limit for j in winners)
            if scores[i, c] > thresh and not beaten:
                winners.append(i)
        kept += [(i, c) for i in winners]
    return kept
