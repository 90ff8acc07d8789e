"""Changing an exported file, as other programs, earlier releases and accidents do."""

from contextlib import contextmanager

FIRST_RELEASE = ("cfg", "dialect", "names", "preprocessing", "random_weights_seed")


@contextmanager
def editing(path):
    import onnx

    model = onnx.load(path)
    yield model
    with open(path, "wb") as file:
        file.write(model.SerializeToString())


def set_metadata(model, **changes):
    """None removes a key."""
    from onnx import helper

    values = {entry.key: entry.value for entry in model.metadata_props} | changes
    helper.set_model_props(model, {k: v for k, v in values.items() if v is not None})


def as_first_release(path):
    with editing(path) as model:
        keys = [entry.key for entry in model.metadata_props]
        set_metadata(model, **{key: None for key in keys if key not in FIRST_RELEASE})
        if model.graph.output[-1].name == "objectness":
            model.graph.output.pop()
