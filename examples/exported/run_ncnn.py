"""Find objects with ncnn alone: python run_ncnn.py model.param picture.jpg"""

import json
import sys
from pathlib import Path

import ncnn
import numpy as np
import yolo

param = Path(sys.argv[1])
last_line = param.read_text("utf-8").strip().splitlines()[-1]
metadata = json.loads(last_line[1:]) if last_line.startswith("# {") else {}
net = ncnn.Net()
# These are quicker on most phones, and less exact.
net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = False
if net.load_param(str(param)) or net.load_model(str(param.with_suffix(".bin"))):
    sys.exit(f"ncnn could not load {param} and its .bin")
yolo.require(metadata, "ultralytics", len(net.input_names()))
((name, (_, height, width)),) = json.loads(metadata["shapes"])["inputs"].items()

picture = yolo.read_picture(sys.argv[2])
pixels = yolo.fit(picture, width, height, metadata).transpose(2, 0, 1).copy()
with net.create_extractor() as extractor:
    extractor.input(name, ncnn.Mat(pixels).clone())
    table = np.array(extractor.extract("out0")[1]).T

corners = yolo.to_corners(table[:, :4]) / [width, height, width, height]
for found in yolo.detections(corners, table[:, 4:], picture, width, height, metadata):
    print(json.dumps(found))
