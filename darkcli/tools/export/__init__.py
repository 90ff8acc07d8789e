"""Writing a model in another form: verified ONNX, named arrays, or a cut weights file."""
