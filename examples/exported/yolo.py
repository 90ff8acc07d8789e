"""What comes before and after the network, in any runtime. It needs only NumPy and Pillow."""

import json
import sys

import numpy as np
from PIL import Image, ImageOps


def require(metadata, outputs, input_count):
    """Stop at a file that would be misread. `outputs` is the layout that the script reads."""
    if (metadata.get("format_version"), metadata.get("outputs")) != ("1", outputs):
        sys.exit(f"this takes a detector from `darkcli export --outputs {outputs}`")
    preprocessing = json.loads(metadata["preprocessing"])
    if preprocessing["color"] != "RGB" or preprocessing["fit"] == "crop":
        sys.exit("this takes a model of RGB pictures that are stretched or letterboxed")
    if metadata["precision"] == "integer" or input_count != 1:
        sys.exit("this takes no file that is integer throughout, and no recurrent network")


def read_picture(path):
    return ImageOps.exif_transpose(Image.open(path)).convert("RGB")


def scaled_size(picture, width, height, metadata):
    """The picture's size inside an input of width x height."""
    if json.loads(metadata["preprocessing"])["fit"] != "letterbox":
        return width, height
    w, h = picture.size
    return (width, h * width // w) if width * h < height * w else (w * height // h, height)


def fit(picture, width, height, metadata):
    """The input, as height x width x RGB from 0 to 1."""
    w, h = scaled_size(picture, width, height, metadata)
    # As in Darknet, the corners stay in place and nothing is smoothed. `resize` gives other boxes.
    dx, dy = (picture.width - 1) / (w - 1), (picture.height - 1) / (h - 1)
    mapping = (dx, 0, (1 - dx) / 2, 0, dy, (1 - dy) / 2)
    pixels = np.full((height, width, 3), 0.5, np.float32)
    top, left = (height - h) // 2, (width - w) // 2
    for index, band in enumerate(picture.split()):
        scaled = band.convert("F").transform((w, h), Image.AFFINE, mapping, Image.BILINEAR)
        pixels[top : top + h, left : left + w, index] = np.asarray(scaled) / 255
    return pixels


def to_corners(boxes):
    """From centre x, centre y, width and height."""
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])


def overlap(box, others, exponent):
    """IoU. For YOLOv4's kinds of NMS, it is lessened by the distance of the centres."""
    inner = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = inner.clip(0).prod(1)
    iou = shared / ((box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(1) - shared)
    if exponent is None:
        return iou
    outer = np.maximum(box[2:], others[:, 2:]) - np.minimum(box[:2], others[:, :2])
    apart = (box[:2] + box[2:] - others[:, :2] - others[:, 2:]) / 2
    return iou - ((apart**2).sum(1) / (outer**2).sum(1)) ** exponent


def detections(corners, scores, picture, width, height, metadata, thresh=0.25, nms=0.45):
    """Yields each object. `corners` has a row for each box, in fractions of the input."""
    names = dict(enumerate(json.loads(metadata["names"])))
    exponent = json.loads(metadata["nms"])["distance_exponent"]
    zoom = np.divide((width, height), scaled_size(picture, width, height, metadata))
    corners = (corners - 0.5) * np.tile(zoom, 2) + 0.5  # fractions of the picture
    for class_id, own in enumerate(scores.T):
        left = np.flatnonzero(own > thresh)
        left = left[np.argsort(-own[left])]
        while len(left):
            best, left = left[0], left[1:]
            left = left[overlap(corners[best], corners[left], exponent) <= nms]
            yield {
                "name": names.get(class_id) or class_id,
                "confidence": float(own[best]),
                "xyxy": (corners[best].clip(0, 1) * np.tile(picture.size, 2)).tolist(),
            }
