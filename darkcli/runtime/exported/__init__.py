"""An ONNX file that `export` wrote, as a model. Only `reading` and `graph` import the extra."""
