"""Find objects with onnxruntime alone: python run_onnx.py model.onnx picture.jpg"""

import json
import sys

import onnxruntime
import yolo

session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
metadata = session.get_modelmeta().custom_metadata_map
entry, *states = session.get_inputs()
yolo.require(metadata, "boxes", 1 + len(states))
if len(session.get_outputs()) != 2 or entry.shape[0] not in (1, "batch"):
    sys.exit("this takes no class tree with an objectness of its own, and no fixed batch")
height, width = entry.shape[2:]

picture = yolo.read_picture(sys.argv[2])
pixels = yolo.fit(picture, width, height, metadata)
boxes, confs = session.run(None, {entry.name: pixels.transpose(2, 0, 1)[None]})

for found in yolo.detections(boxes[0, :, 0], confs[0], picture, width, height, metadata):
    print(json.dumps(found))
