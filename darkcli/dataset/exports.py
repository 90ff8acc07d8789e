"""One file with the labels of many pictures, in the format of any tool."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import PurePath

from darkcli.common.wording import plural, short
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.annotations import Annotation
from darkcli.dataset.coco import CocoFile
from darkcli.dataset.cvat import read_cvat
from darkcli.dataset.documents import read_json, read_xml
from darkcli.dataset.images import Images, pictures_near
from darkcli.dataset.label_studio import as_uploaded, before_upload, read_label_studio
from darkcli.dataset.labelme import read_labelme
from darkcli.dataset.voc import read_voc
from darkcli.errors import DarkcliError, note
from darkcli.project.kinds import file_type
from darkcli.project.splits import SPLITS, Splits, split_of_picture


def open_export(path: str, names: Names = (), may_leave_out: bool = False) -> CocoFile | Export:
    """By its content. A file of VOC or LabelMe is an export of one picture."""
    if file_type(path) == "xml":
        root = read_xml(path)
        is_cvat = root.tag == "annotations"
        return Export(path, read_cvat(root, path) if is_cvat else [read_voc(root, path)])
    document = read_json(path)
    if isinstance(document, list):
        return Export(path, read_label_studio(document, path))
    if isinstance(document, dict) and "shapes" in document:
        return Export(path, [read_labelme(document, path)])
    return CocoFile(path, names, may_leave_out, document)


class Export:
    """Its annotations name their pictures."""

    def __init__(self, path: str, annotations: list[Annotation]) -> None:
        if not annotations:
            raise DarkcliError("it describes no picture", file=path)
        self.path, self._annotations = path, dict(enumerate(annotations, 1))
        self._own: dict[str, Annotation] = {}  # by picture, once it is the source of those

    def splits(self) -> Splits:
        """A path for each annotation, whether or not its picture is there."""
        images = self._images(pictures_near(self.path))
        paths = images.paths()
        for path, count in Counter(paths).items():
            if count > 1:
                message = f"{count} of its pictures are called {short(os.path.basename(path))}"
                raise DarkcliError(message, hint="give the pictures other names", file=self.path)
        self._own = dict(zip(paths, self._annotations.values()))
        found = defaultdict(list)
        for path, name in zip(paths, images.names.values()):
            found[split_of_picture(name)].append(path)
        if None in found or not found:
            return {PurePath(self.path).stem: paths.copy}
        return {split: partial(list, found[split]) for split in SPLITS if split in found}

    def annotations_of(self, pictures: Sequence[str]) -> dict[str, Annotation]:
        """Of those that have been labelled."""
        if self._own:
            found = {picture: self._own[picture] for picture in pictures}
        else:
            keys = self._images(pictures).keys_of(pictures)
            found = {own: self._annotations[key] for own, key in zip(pictures, keys) if key}
            if left := len(self._annotations) - len(set(filter(None, keys))):
                note(f"{self.path} also describes {plural(left, 'picture')} besides those given")
        return {picture: own for picture, own in found.items() if own.versions}

    def _images(self, pictures: Sequence[str]) -> Images:
        """With the names spelt as the pictures' are. CVAT gives a video's frames no ending."""
        files = list(map(os.path.basename, pictures))
        spellings = {os.path.splitext(file)[0]: file for file in files}
        spellings |= {as_uploaded(file): file for file in files} | {file: file for file in files}

        def spelt(annotation: Annotation) -> str:
            name = annotation.picture.replace("\\", "/") or PurePath(self.path).stem
            if os.path.basename(name) not in spellings:
                name = before_upload(name)
            folder, file = os.path.split(name)
            return os.path.join(folder, spellings.get(file, file))

        return Images(self.path, {key: spelt(own) for key, own in self._annotations.items()})
