from darkcli.dataset.coco import coco_files as coco_files  # MOVED  # noqa
from darkcli.dataset.coco import splits_of_coco as splits_of_coco  # MOVED  # noqa
