"""Find objects with LiteRT alone: python run_tflite.py model.tflite picture.jpg"""

import json
import sys
from pathlib import Path

import yolo
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import ModelT

model = ModelT.InitFromPackedBuf(Path(sys.argv[1]).read_bytes())
stored = [model.buffers[own.buffer].data for own in model.metadata or () if own.name == b"darkcli"]
metadata = json.loads(bytes(stored[0])) if stored else {}
yolo.require(metadata, "ultralytics", len(model.subgraphs[0].inputs))
run = Interpreter(sys.argv[1]).get_signature_runner()
((name, entry),) = run.get_input_details().items()
height, width = entry["shape"][1:3]

picture = yolo.read_picture(sys.argv[2])
table = run(**{name: yolo.fit(picture, width, height, metadata)[None]})["output0"][0].T

corners = yolo.to_corners(table[:, :4])
for found in yolo.detections(corners, table[:, 4:], picture, width, height, metadata):
    print(json.dumps(found))
