"""Writes the bundled cfgs from a short description of each architecture.

Run `python scripts/make_cfgs.py` after changing it; a test fails while the files are stale.
"""

from pathlib import Path

AUGMENTATION = {"angle": 0, "saturation": 1.5, "exposure": 1.5, "hue": 0.1}
TINY_ANCHORS = "10,14, 23,27, 37,58, 81,82, 135,169, 344,319"
V3_ANCHORS = "10,13, 16,30, 33,23, 30,61, 62,45, 59,119, 116,90, 156,198, 373,326"
V4_ANCHORS = "12,16, 19,36, 40,28, 36,75, 76,55, 72,146, 142,110, 192,243, 459,401"
V2_ANCHORS = "0.57273,0.677385, 1.87446,2.06253, 3.33843,5.47434, 7.88282,3.52778, 9.77052,9.16828"
CIOU = {"cls_normalizer": 1.0, "iou_normalizer": 0.07, "iou_loss": "ciou"}
GREEDY = {"nms_kind": "greedynms", "beta_nms": 0.6}


class Cfg:
    """Methods that add a layer return its number."""

    def __init__(self, title: str, size: int, **training: object) -> None:
        self.lines = [f"# {title}", "# Comments number the layers from 0, as Darknet does."]
        self.last = -1
        self.activation = "leaky"
        self._section("net", {"width": size, "height": size, "channels": 3, **training})

    def _section(self, name: str, options: dict[str, object]) -> None:
        self.lines += [f"[{name}]", *(f"{key}={value}" for key, value in options.items())]

    def part(self, text: str) -> None:
        self.lines += ["", f"# ---- {text} ----"]

    def layer(self, name: str, remark: str = "", **options: object) -> int:
        self.last += 1
        self.lines += ["", f"# {self.last}{remark}"]
        self._section(name, options)
        return self.last

    def conv(self, filters: int, size: int, stride: int = 1) -> int:
        shape = {"filters": filters, "size": size, "stride": stride, "pad": 1}
        return self.layer("convolutional", **shape, batch_normalize=1, activation=self.activation)

    def alternate(self, narrow: int, count: int) -> int:
        """1x1 convolutions, with 3x3 ones of twice the width between them."""
        for i in range(count):
            self.conv(*((2 * narrow, 3) if i % 2 else (narrow, 1)))
        return self.last

    def scores(self, filters: int, rule: str) -> int:
        options = {"filters": filters, "size": 1, "stride": 1, "pad": 1, "activation": "linear"}
        return self.layer("convolutional", f": filters = {rule}", **options)

    def pool(self, size: int = 2, stride: int = 2) -> int:
        return self.layer("maxpool", size=size, stride=stride)

    def route(self, *sources: int, **options: object) -> int:
        return self.layer("route", layers=",".join(map(str, sources)), **options)

    def back(self, index: int) -> int:
        """A layer as the next one refers to it."""
        return index - self.last - 1

    def residuals(self, narrow: int, wide: int, count: int) -> None:
        for _ in range(count):
            self.conv(narrow, 1)
            self.conv(wide, 3)
            self.layer("shortcut", **{"from": -3}, activation="linear")

    def enlarge(self, filters: int) -> None:
        self.conv(filters, 1)
        self.layer("upsample", stride=2)

    def yolo(self, wide: int, first: int, anchors: str, **options: object) -> None:
        self.conv(wide, 3)
        self.scores(255, "(classes + 5) x the 3 entries of mask")
        mask, num = f"{first},{first + 1},{first + 2}", len(anchors.split())
        common = {"classes": 80, "num": num, "jitter": 0.3, "ignore_thresh": 0.7, "truth_thresh": 1}
        self.layer("yolo", mask=mask, anchors=anchors, **common, **options)


def coco_training(**changes: object) -> dict[str, object]:
    optimiser = {"batch": 1, "subdivisions": 1, "momentum": 0.9, "decay": 0.0005}
    rate = {"learning_rate": 0.001, "burn_in": 1000, "max_batches": 500200, "policy": "steps"}
    return (
        optimiser | rate | {"steps": "400000,450000", "scales": "0.1,0.1"} | AUGMENTATION | changes
    )


def tiny_backbone(cfg: Cfg) -> int:
    """Returns the last layer at stride 16."""
    cfg.part("Backbone: six convolutions and pools, down to stride 32")
    for filters in (16, 32, 64, 128, 256):
        finer = cfg.conv(filters, 3)
        cfg.pool()
    cfg.conv(512, 3)
    cfg.pool(stride=1)
    cfg.conv(1024, 3)
    return finer


def tiny_heads(cfg: Cfg, finer: int, first: int, **options: object) -> None:
    cfg.part("Head for large objects, stride 32")
    cfg.conv(256, 1)
    cfg.yolo(512, 3, TINY_ANCHORS, **options)
    cfg.part("Head for small objects, stride 16")
    cfg.route(-4)
    cfg.enlarge(128)
    cfg.route(-1, finer)
    cfg.yolo(256, first, TINY_ANCHORS, **options)


def yolov2_tiny() -> Cfg:
    cfg = Cfg("YOLOv2-tiny for COCO's 80 classes", 416, **coco_training())
    tiny_backbone(cfg)
    cfg.part("Head, whose anchors are in grid cells")
    cfg.conv(512, 3)
    cfg.scores(425, "(classes + 5) x num")
    boxes = {"anchors": V2_ANCHORS, "classes": 80, "coords": 4, "num": 5, "softmax": 1}
    loss = {"object_scale": 5, "noobject_scale": 1, "class_scale": 1, "coord_scale": 1}
    matching = {"bias_match": 1, "jitter": 0.2, "rescore": 0, "absolute": 1, "thresh": 0.6}
    cfg.layer("region", **boxes, **loss, **matching, random=1)
    return cfg


def yolov3_tiny() -> Cfg:
    cfg = Cfg("YOLOv3-tiny for COCO's 80 classes", 416, **coco_training())
    tiny_heads(cfg, tiny_backbone(cfg), 0, random=1)
    return cfg


def yolov4_tiny() -> Cfg:
    schedule = {"learning_rate": 0.00261, "max_batches": 2000200, "steps": "1600000,1800000"}
    cfg = Cfg("YOLOv4-tiny for COCO's 80 classes", 416, **coco_training(batch=64, **schedule))
    cfg.part("Stem, down to stride 4")
    cfg.conv(32, 3, 2)
    cfg.conv(64, 3, 2)
    for filters in (64, 128, 256):
        cfg.part(f"Cross-stage block: half of {filters} channels takes the long way")
        cfg.conv(filters, 3)
        cfg.route(-1, groups=2, group_id=1)
        cfg.conv(filters // 2, 3)
        cfg.conv(filters // 2, 3)
        cfg.route(-1, -2)
        finer = cfg.conv(filters, 1)
        cfg.route(-6, -1)
        cfg.pool()
    cfg.conv(512, 3)
    # The official weights were trained with anchors 1,2,3 in the second head.
    tiny_heads(cfg, finer, 1, scale_x_y=1.05, **CIOU, **GREEDY, random=0, resize=1.5)
    return cfg


def yolov3() -> Cfg:
    cfg = Cfg("YOLOv3 for COCO's 80 classes", 416, **coco_training())
    cfg.conv(32, 3)
    stages = {}
    for filters, count in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):
        cfg.part(f"Darknet-53, stride {filters // 32}: {count} x residual block")
        cfg.conv(filters, 3, 2)
        cfg.residuals(filters // 2, filters, count)
        stages[filters] = cfg.last
    for narrow, first in ((512, 6), (256, 3), (128, 0)):
        cfg.part(f"Head at stride {narrow // 16}")
        if narrow < 512:
            cfg.route(-4)
            cfg.enlarge(narrow)
            cfg.route(-1, stages[2 * narrow])
        cfg.alternate(narrow, 5)
        cfg.yolo(2 * narrow, first, V3_ANCHORS, random=1)
    return cfg


def csp_darknet53(cfg: Cfg) -> dict[int, int]:
    """Returns the last layer of each stage, by its width."""
    cfg.activation, stages = "mish", {}
    cfg.conv(32, 3)
    for filters, count in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):
        cfg.part(f"CSPDarknet-53, stride {filters // 32}: {count} x residual block, and a bypass")
        branch = max(filters // 2, 64)
        cfg.conv(filters, 3, 2)
        bypass = cfg.conv(branch, 1)
        cfg.route(-2)
        cfg.conv(branch, 1)
        cfg.residuals(filters // 2, branch, count)
        cfg.conv(branch, 1)
        cfg.route(-1, cfg.back(bypass))
        stages[filters] = cfg.conv(filters, 1)
    cfg.activation = "leaky"
    return stages


def yolov4() -> Cfg:
    optimiser = {"batch": 64, "subdivisions": 8, "momentum": 0.949, "learning_rate": 0.0013}
    training = coco_training(**optimiser, max_batches=500500, mosaic=1)
    cfg = Cfg("YOLOv4 for COCO's 80 classes", 608, **training)
    stages = csp_darknet53(cfg)
    cfg.part("Spatial pyramid pooling")
    pooled = cfg.alternate(512, 3)
    for size in (5, 9, 13):
        if size > 5:
            cfg.route(cfg.back(pooled))
        cfg.pool(size, 1)
    cfg.route(-1, -3, -5, -6)
    levels = {512: cfg.alternate(512, 3)}
    for narrow in (256, 128):
        cfg.part(f"Top-down path to stride {narrow // 16}")
        cfg.enlarge(narrow)
        cfg.route(stages[2 * narrow])
        cfg.conv(narrow, 1)
        cfg.route(-1, -3)
        levels[narrow] = cfg.alternate(narrow, 5)
    loss = {"iou_thresh": 0.213, **CIOU, **GREEDY, "max_delta": 5}
    for narrow, first, scale in ((128, 0, 1.2), (256, 3, 1.1), (512, 6, 1.05)):
        cfg.part(f"Head at stride {narrow // 16}")
        if narrow > 128:
            cfg.route(-4)
            cfg.conv(narrow, 3, 2)
            cfg.route(-1, cfg.back(levels[narrow]))
            cfg.alternate(narrow, 5)
        resizing = {"random": 1} if narrow == 512 else {}
        cfg.yolo(2 * narrow, first, V4_ANCHORS, scale_x_y=scale, **loss, **resizing)
    return cfg


def darknet19() -> Cfg:
    optimiser = {"batch": 128, "subdivisions": 1, "momentum": 0.9, "decay": 0.0005}
    rate = {"learning_rate": 0.1, "policy": "poly", "power": 4, "max_batches": 1600000}
    cfg = Cfg("Darknet-19 for ImageNet's 1000 classes", 224, **optimiser, **rate, max_crop=448)
    for filters, pairs in ((32, 0), (64, 0), (128, 1), (256, 1), (512, 2), (1024, 2)):
        cfg.part(f"Stride {filters // 32}")
        if filters > 32:
            cfg.pool()
        cfg.conv(filters, 3)
        cfg.alternate(filters // 2, 2 * pairs)
    cfg.part("Classifier")
    cfg.scores(1000, "classes")
    cfg.layer("avgpool")
    cfg.layer("softmax", groups=1)
    cfg.layer("cost", type="sse")
    return cfg


def texts() -> dict[str, str]:
    return {
        f"{build.__name__.replace('_', '-')}.cfg": "\n".join(build().lines) + "\n"
        for build in (yolov2_tiny, yolov3_tiny, yolov3, yolov4_tiny, yolov4, darknet19)
    }


if __name__ == "__main__":
    for name, text in texts().items():
        (Path(__file__).parent.parent / "cfgs" / name).write_text(text)
