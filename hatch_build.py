"""Leaves out the packages that have no wheel for this machine, where a marker cannot say so.

No environment marker tells musl, as on Alpine, from glibc. pip would have to compile hotcoco with
Rust there, and would find no onnxruntime at all.
"""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import parse_tag, sys_tags

HOTCOCO_WHEELS = parse_tag(
    "cp310-abi3-manylinux_2_17_x86_64.manylinux_2_17_aarch64"
    ".macosx_10_12_x86_64.macosx_11_0_arm64.win_amd64"
)


class OnlyWhatInstalls(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        extras, tags = self.metadata.core.optional_dependencies, list(sys_tags())
        if HOTCOCO_WHEELS.intersection(tags):
            build_data["dependencies"] += extras["coco"]
        if any(tag.platform.startswith("musllinux") for tag in tags):
            extras["onnx"].clear()
