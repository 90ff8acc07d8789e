"""Find objects with LiteRT alone: python run_tflite.py model.tflite picture.jpg"""

import json
import sys
from pathlib import Path

import yolo
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import ModelT

model = ModelT.InitFromPackedBuf(Path(sys.argv[1]).read_bytes())
(stored,) = (entry for entry in model.metadata if entry.name == b"darkcli")
metadata = json.loads(bytes(model.buffers[stored.buffer].data))
if metadata["outputs"] != "ultralytics" or metadata["precision"] == "integer":
    sys.exit("export a detector with --outputs ultralytics, and not with --precision integer")
run = Interpreter(sys.argv[1]).get_signature_runner()
height, width = run.get_input_details()["images"]["shape"][1:3]

picture = yolo.read_picture(sys.argv[2])
table = run(images=yolo.fit(picture, width, height, metadata)[None])["output0"][0].T

corners = yolo.to_corners(table[:, :4])
for found in yolo.detections(corners, table[:, 4:], picture, width, height, metadata):
    print(json.dumps(found))
