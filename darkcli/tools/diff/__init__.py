"""How two cfgs, or two checkpoints, differ."""

from __future__ import annotations

from darkcli.common.arguments import check_path
from darkcli.common.files import File, path_of
from darkcli.common.wording import command
from darkcli.darknet.network.build import Size
from darkcli.errors import DarkcliError
from darkcli.project.kinds import is_weights, kind_of
from darkcli.project.locate import ModelFiles
from darkcli.tools.diff.cfgs import diff_cfgs
from darkcli.tools.diff.records import CfgDiff, CheckpointDiff


def diff(
    a: File,
    b: File,
    *,
    cfg: File | None = None,
    dialect: str = "auto",
    size: Size = None,
    max_memory: int | None = None,
) -> CfgDiff | CheckpointDiff:
    """Compare two cfgs by their meaning, or two checkpoints layer by layer.

    They are checkpoints if they are named so, or if their `cfg` is given; or else it is found.
    """
    check_path("a", a, stream=True)
    check_path("b", b, stream=True)
    first, second = path_of(a), path_of(b)
    if cfg is None and not any(is_weights(path) for path in (first, second) if path):
        return diff_cfgs(*(ModelFiles(file, dialect=dialect, size=size) for file in (a, b)))
    if not (first and second) or "cfg" in (kind_of(first), kind_of(second)):
        raise pair_needed(with_weights=True)
    from darkcli.tools.diff.checkpoints import diff_checkpoints  # cfgs do without NumPy

    return diff_checkpoints(ModelFiles(cfg, first, dialect=dialect, size=size), second, max_memory)


def pair_needed(with_weights: bool) -> DarkcliError:
    hint = f"to see whether weights fit a cfg, give both to {command('check')}"
    message = "two cfgs, or two weights files of one cfg, are needed"
    return DarkcliError(message, hint=hint if with_weights else "")
