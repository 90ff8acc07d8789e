"""Makes the `coco` extra a dependency on machines for which hotcoco has a wheel.

Elsewhere, as on Alpine or Windows on Arm, pip would have to compile it with Rust. An environment
marker cannot say this, since none tells musl from glibc.
"""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import parse_tag, sys_tags

HOTCOCO_WHEELS = parse_tag(
    "cp310-abi3-manylinux_2_17_x86_64.manylinux_2_17_aarch64"
    ".macosx_10_12_x86_64.macosx_11_0_arm64.win_amd64"
)


class CocoWhereItInstalls(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if HOTCOCO_WHEELS.intersection(sys_tags()):
            build_data["dependencies"] += self.metadata.core.optional_dependencies["coco"]
