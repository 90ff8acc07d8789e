"""Networks to export, and changing a file as other programs, earlier releases and accidents do."""

from contextlib import contextmanager

from darkcli.model.darknet import DarknetModel
from darkcli.project.locate import ModelFiles

FIRST_RELEASE = ("cfg", "dialect", "names", "preprocessing", "random_weights_seed")
NET = "[net] width=7 height=5 channels=3 "
TREE = "a -1\nb -1\nc 0\nd 0\ne 1\nf 0\ng 0\nh 5\ni 5\n"  # a has two runs of children


def open_runner(network, weights, settings):
    """`weights` is a file, or the seed of random ones."""
    random = isinstance(weights, int)
    files = ModelFiles(network.document, None if random else weights, dialect=network.dialect.name)
    return DarknetModel(files, settings, random=random, seed=weights if random else 0).runner()


def head(filters, text):
    return f"{NET} [convolutional] filters={filters} size=3 pad=1 activation=linear {text}"


_UNUSUAL = [
    NET + "[dropout] [route] layers=0",
    NET + "[maxpool] size=2 stride=1 padding=4",
    NET + "[maxpool] size=2 stride=3 padding=0",
    NET + "[maxpool] size=6 stride=2 padding=0",
    NET + "[local_avgpool] size=6 stride=2 padding=0",
    NET + "[convolutional] size=6 stride=2",
    NET + "[convolutional] size=2 dilation=3 pad=1",
    NET + "[convolutional] size=3 dilation=2 padding=2 stride=2",
    NET + "[convolutional] size=3 dilation=3",
    NET + "[local] size=2 stride=2 pad=1 filters=2",
    NET + "[implicit] filters=4",
    NET + "[deconvolutional] size=2 stride=3 padding=1 filters=2",
    head(14, "[yolo] classes=2 num=2 anchors=1,2,3,4 new_coords=1 scale_x_y=2"),
    head(22, "[Gaussian_yolo] classes=2 num=2 anchors=1,2,3,4 yolo_point=left_top"),
    head(22, "[Gaussian_yolo] classes=2 num=2 yolo_point=right_bottom"),
    head(16, "[region] classes=2 num=2 coords=5 softmax=1 classfix=-1"),
    head(14, "[region] classes=2 num=2 softmax=1 background=1"),
    NET + "[connected] output=52 [detection] classes=3 num=2 side=2 coords=4",
    NET + "[connected] output=9 activation=linear [softmax] tree=x.tree",
]
UNUSUAL = {" ".join(s.removeprefix(NET).split("linear [")[-1].split()): s for s in _UNUSUAL}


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
