"""What the caller asks of an ONNX file's precision, checked before any work is done."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from darkcli.common.files import PathLike
from darkcli.common.wording import either, option
from darkcli.darknet.cfg.sidecars import Names
from darkcli.errors import DarkcliError, note
from darkcli.model.darknet import DarknetModel

if TYPE_CHECKING:
    from darkcli.tools.agreement.samples import Samples, SampleSource

PRECISIONS = ("fp32", "fp16", "int8")


@dataclass(frozen=True)
class Precision:
    model: DarknetModel
    name: str
    pictures: SampleSource | None
    labels: PathLike | None
    split: str | None
    keep_float: list[int] | None  # None leaves the choice to `export`
    max_drop: float | None
    fit: str
    layout: str | None
    bgr: bool

    def check(self, whole: bool, verify: bool) -> None:
        """Unless it is `whole`, the network is cut short."""
        from darkcli.tools.evaluate.scoring import refuse

        judging = {"labels": self.labels, "max_drop": self.max_drop}
        if self.name == "fp32":
            why = f"is for {option('precision', 'fp16')} or {option('precision', 'int8')}"
            refuse(why, calibrate=self.pictures, keep_float=self.keep_float)
            refuse(why, split=self.split, **judging)
            return
        network = self.model.network
        if (self.name == "int8" or self.pictures is not None) and not (whole and network.classes):
            what = "this network gives" if whole else f"with {option('until')} there are"
            message = f"{what} no boxes or classes, by which {self.name} is judged on pictures"
            hint = f"{option('precision', 'fp16')} without {option('calibrate')} takes any network"
            raise DarkcliError(message, hint=hint)
        if self.pictures is None and self.name == "int8":
            hint = f"give {option('calibrate')} a .data file or a folder; labels are not needed"
            raise DarkcliError("int8 needs pictures, to find the range of each layer", hint=hint)
        if self.pictures is None:
            refuse(f"is for the pictures of {option('calibrate')}", split=self.split, **judging)
        if not verify:
            unverified = either(shell="--no-verify", python="verify=False")
            refuse(f"is for verifying, which {unverified} skips", **judging)

    def class_names(self) -> Names:
        """The model's own, or else those of a .data file that it is calibrated on."""
        from darkcli.project.names import data_names
        from darkcli.tools.evaluate.pictures import data_file

        if own := self.model.own_names:
            return own
        sources = self.pictures if isinstance(self.pictures, list | tuple) else [self.pictures]
        data = data_file(*sources)
        if data and any(names := data_names(data)) and len(names) == self.model.network.classes:
            note(f"taking the class names from {data.path}")
            return names
        return self.model.names

    def train_and_valid(self, verify: bool) -> tuple[Samples, Samples | None]:
        """They are the same, unless the pictures have both those splits."""
        if not verify:
            return self.samples("train"), None
        valid = self.samples("valid")
        has_others = valid.split == "valid" and self.split is None
        return self.samples("train") if has_others else valid, valid

    def samples(self, prefer: str) -> Samples:
        """Of the split to `prefer`, if there are several. Only verifying has a use for labels."""
        from darkcli.tools.agreement.samples import open_samples

        assert self.pictures is not None
        return open_samples(
            self.model,
            self.pictures,
            labels=self.labels if prefer == "valid" else None,
            split=self.split,
            prefer=prefer,
            fit=self.fit,
            layout=self.layout,
            bgr=self.bgr,
        )
