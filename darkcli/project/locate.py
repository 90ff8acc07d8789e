"""Which cfg, weights and names a caller means. Whatever is guessed is noted."""

from __future__ import annotations

import os
from copy import copy
from functools import cached_property
from pathlib import Path

from darkcli.common.arguments import check_path
from darkcli.common.files import File, PathLike, is_missing, path_of
from darkcli.darknet.about import About
from darkcli.darknet.bundled import bundled_cfg, bundled_names, find_cfg, is_bundled, open_cfg
from darkcli.darknet.cfg.document import Document
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.misreadings import misreadings
from darkcli.darknet.network import Draft, Network, draft_network
from darkcli.darknet.network.build import Size, as_size
from darkcli.darknet.network.purpose import needs_cfg
from darkcli.engines import is_exported
from darkcli.errors import DarkcliError, note, warn
from darkcli.project.kinds import beside, file_type, is_weights, model_stems
from darkcli.project.names import class_names, names_file, note_nearby_names, one_for_each_class


class ModelFiles:
    """The files of one model. Each is looked for, and read, when it is first asked for.

    The cfg and the weights may come in either order, and each can be found from the other.
    """

    def __init__(
        self,
        cfg: File | Document | None = None,
        weights: PathLike | None = None,
        names: PathLike | None = None,
        *,
        dialect: str = "auto",
        size: Size = None,
    ) -> None:
        if not isinstance(cfg, Document):
            check_path("cfg", cfg, optional=True, stream=True)
        check_path("weights", weights, optional=True)
        check_path("names", names, optional=True)
        for path in filter(is_exported, (cfg, weights)):
            raise needs_cfg(path)
        first = path_of(cfg)
        if first and is_weights(first) and (weights is None or file_type(weights) == "cfg"):
            cfg, weights = weights, first
        self._cfg, self.dialect = cfg, dialect
        self.size = None if size is None else as_size(size)
        self.given_cfg = cfg is not None
        self.given_weights = None if weights is None else Path(weights)
        self.given_names = names

    @cached_property
    def document(self) -> Document:
        cfg = self._cfg
        if not isinstance(cfg, Document):
            self._cfg = cfg = open_cfg(guess_cfg(self.given_weights) if cfg is None else cfg)
        return cfg

    @cached_property
    def draft(self) -> Draft:
        draft = draft_network(self.document, self.dialect, self.size)
        if draft.evidence:
            what, line = draft.evidence
            note(f"reading it in pjreddie's dialect, because of {what} on line {line}")
        return draft

    @cached_property
    def network(self) -> Network:
        network = self.draft.network()
        for message in misreadings(network):
            warn(message)
        return network

    @cached_property
    def weights(self) -> Path | None:
        return self.given_weights or guess_weights(self.document.path, self.given_cfg)

    @cached_property
    def names_path(self) -> Path | None:
        return names_file(self.network, self.given_names)

    @cached_property
    def own_names(self) -> Names:
        """Unchecked, for a caller that has another source of names."""
        return class_names(self.names_path)

    @cached_property
    def names(self) -> Names:
        if self.names_path is None and self.network.classes:
            cfg = None if is_bundled(self.document.path) else self.document.path
            note_nearby_names(self.network.classes, filter(None, (cfg, self.given_weights)))
        return one_for_each_class(self.network, self.own_names, self.names_path)

    def with_weights(self, weights: PathLike) -> ModelFiles:
        """Another checkpoint of the same network."""
        if is_exported(weights):
            raise needs_cfg(weights)
        other = copy(self)
        other.given_weights = other.weights = Path(weights)
        return other

    def about(self, weights: PathLike | None = None, seed: int | None = None) -> About:
        return About(
            cfg=self.document.file,
            weights=path_of(weights),
            seed=seed,
            dialect=self.draft.dialect.name,
        )

    def paths(self) -> list[PathLike | None]:
        """This model's files, as far as they have been looked for."""
        found = [vars(self).get(key) for key in ("weights", "names_path")]
        return [self.document.path, self.given_weights, self.given_names, *found]


def guess_cfg(weights: Path | None) -> PathLike:
    """The one named like the weights, or else the only one at hand."""
    if weights and is_missing(weights):
        raise DarkcliError("there is no such file", file=weights)
    if weights and (found := cfg_named_like(weights)):
        return _noted(found, "which is named like the weights")
    here = cfgs_at_hand()
    if len(here) == 1:
        why = "from DARKCLI_CFG" if os.environ.get("DARKCLI_CFG") else "the only cfg here"
        return _noted(find_cfg(here[0]), why)
    if weights and (found := _cfg_in_its_folder(weights)):
        return _noted(found, "which is named like the weights")
    if here:
        raise DarkcliError(f"there are several cfgs here: {', '.join(here)}", hint="name one")
    hint = f"name one, set DARKCLI_CFG, or use a bundled one: {', '.join(bundled_names())}"
    raise DarkcliError("no cfg was given, and there is none here", hint=hint)


def guess_weights(cfg: Path | None, cfg_was_given: bool) -> Path | None:
    """Those named like the cfg. The environment's weights go only with the environment's cfg."""
    found, why = beside(cfg, ".weights"), "which is named like the cfg"
    name = os.environ.get("DARKCLI_WEIGHTS")
    if name and os.environ.get("DARKCLI_CFG") and not cfg_was_given:
        found, why = Path(name), "from DARKCLI_WEIGHTS"
    if found:
        note(f"using {found}, {why}")
    return found


def cfgs_at_hand() -> list[str]:
    """The one that the environment names, or else those in the working directory."""
    if named := os.environ.get("DARKCLI_CFG"):
        return [named]
    names = (name for name in os.listdir() if file_type(name) == "cfg" and name[0] != ".")
    return sorted(filter(os.path.isfile, names))


def _noted(path: Path, why: str) -> PathLike:
    if path == bundled_cfg(path.name):
        note(f"using the bundled {path.name}, {why}", topic=path.name)
        return path.name
    note(f"using {path}, {why}")
    return path


def cfg_named_like(weights: Path) -> Path | None:
    """Beside the weights, in the working directory, beside their backup folder, or bundled."""
    names = [f"{stem}.cfg" for stem in model_stems(weights)]
    places = [folder / name for name in names for folder in (weights.parent, Path())]
    if weights.parent.name == "backup":
        places += [weights.parent.parent / name for name in names]
    return (
        next(filter(os.path.isfile, places), None) or bundled_cfg(names[0]) or bundled_cfg(names[1])
    )


def _cfg_in_its_folder(weights: Path) -> Path | None:
    """Named like the weights, in a folder called cfg, as Darknet's own layout has it."""
    homes = (weights.parent, weights.parent.parent, Path())
    places = (home / "cfg" / f"{stem}.cfg" for stem in model_stems(weights) for home in homes)
    return next(filter(os.path.isfile, places), None)
