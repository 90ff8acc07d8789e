"""Writes the reference pages of docs/ from the commands, layers and rules themselves.

Run `python scripts/make_docs.py` after changing any of those; a test fails while a page is stale.
"""

import inspect
from collections.abc import Iterable, Iterator
from pathlib import Path
from textwrap import fill

import click

from darkcli.cli.app import SECTIONS, main
from darkcli.cli.help import grouped
from darkcli.darknet.cfg.net import POLICIES, Net
from darkcli.darknet.cfg.options import FLT_MAX, Choice, Option, Options
from darkcli.darknet.dialects import EVERY_FORK, FORK_NAMES, Fork
from darkcli.darknet.findings import Rule
from darkcli.darknet.layers import Layer, layer_types
from darkcli.darknet.layers.base import ACTIVATIONS
from darkcli.tools.check.registry import GROUPS, rules
from darkcli.tools.log.rules import log_rules


def wrapped(text: str) -> str:
    return fill(" ".join(text.split()), 100, break_on_hyphens=False, break_long_words=False)


def table(*rows: tuple[str, ...]) -> str:
    heading, *body = ("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in rows)
    return "\n".join([heading, "|---" * len(rows[0]) + "|", *body])


def commands() -> Iterator[str]:
    yield "# Commands"
    yield wrapped(
        """The text of `darkcli COMMAND --help`. [Conventions](conventions.md) says how files are
        found, and what the shared options, exit statuses and limits are."""
    )
    for title, names in SECTIONS.items():
        yield f"## {title}"
        for name in names:
            yield from command(main.get_command(click.Context(main), name), f"darkcli {name}")


def command(item: click.Command, path: str) -> Iterator[str]:
    """From the command's own fields, since click's layout changes between its releases."""
    yield f"### {path}"
    yield from map(wrapped, inspect.cleandoc(item.help).replace("\b", "").split("\n\n"))
    if examples := [line.strip() for line in (item.epilog or "").splitlines()[2:]]:
        yield "\n".join(["```sh", *examples, "```"])
    options = [param for param in item.params if isinstance(param, click.Option)]
    if options:
        ordered = [option for _, members in grouped(options) for option in members]
        yield table(("Option", "Meaning"), *((spelling(o), o.help or "") for o in ordered))
    for name, inner in getattr(item, "commands", {}).items():
        yield from command(inner, f"{path} {name}")


def spelling(option: click.Option) -> str:
    choices = "|".join(map(str, getattr(option.type, "choices", ())))
    value = "" if option.is_flag else " " + (option.metavar or choices or option.type.name.upper())
    return f"`{', '.join(option.opts)}{value}`"


def layers() -> Iterator[str]:
    yield "# Layers"
    yield wrapped(
        """Every section and key that darkcli reads, with Darknet's defaults. A fork that does not
        know a key ignores it, except hank-ai's, which refuses the file. [Dialects](dialects.md) has
        the differences in their reading and arithmetic."""
    )
    yield "## [net]"
    yield from keys(Net, EVERY_FORK)
    yield wrapped(f"Policies: {words(POLICIES, EVERY_FORK)}. Each reads only its own keys.")
    yield "## Keys of every layer"
    yield from keys(Layer, EVERY_FORK)
    yield "## Activations"
    yield wrapped(f"{words(ACTIVATIONS, EVERY_FORK)}. Any other word is `relu`.")
    for cls in layer_types():
        yield f"## [{cls.kind}]"
        others = "".join(f" Also written `[{name}]`." for name in cls.names[1:])
        only = "" if cls.forks == EVERY_FORK else f" Only in {forks(cls.forks)}."
        yield wrapped(cls.__doc__ + others + only)
        yield from keys(cls, cls.forks)


def forks(these: Fork) -> str:
    return " and ".join(name for fork, name in FORK_NAMES.items() if fork in these)


def words(choices: dict[str, Fork], every: Fork) -> str:
    """Grouped by the forks that know them, those of `every` fork first and unmarked."""
    groups: dict[Fork, list[str]] = {every: []}
    for word, known in choices.items():
        groups.setdefault(known, []).append(f"`{word}`")
    parts = (
        ("" if k == every else f"in {forks(k)} ") + ", ".join(g) for k, g in groups.items() if g
    )
    return "; ".join(parts)


def keys(cls: type[Options], known: Fork) -> Iterator[str]:
    inherited = list(Layer.declared.values()) if cls is not Layer else []
    own = [option for option in cls.declared.values() if option not in inherited]

    def only(option: Option) -> str:
        return "" if known in option.forks else f" ({forks(option.forks & known)})"

    def meaning(option: Option) -> str:
        listed = isinstance(option, Choice) and option.choices is not ACTIVATIONS
        choices = f": {words(option.choices, option.forks & known)}" if listed else ""
        return option.about + choices + only(option)

    if rows := [(f"`{o.key}`", o.type_name, default(o), meaning(o)) for o in own if o.about]:
        yield table(("Key", "Type", "Default", "Meaning"), *rows)
    rest = {
        "=".join(filter(None, [o.key, default(o)])): o.forks & known for o in own if not o.about
    }
    if rest:
        yield wrapped(f"Without effect on inference: {words(rest, known)}.")


def default(option: Option) -> str:
    value = option.default
    if callable(value) or value in (None, ()):
        return ""
    other = "" if option.pjreddie_default is None else f" (pjreddie: {option.pjreddie_default})"
    return ("FLT_MAX" if value == FLT_MAX else str(value)) + other


def lint_rules() -> Iterator[str]:
    yield "# Rules of `darkcli check` and `darkcli log`"
    yield wrapped(
        """An **error** breaks loading or inference. A **warning** breaks only training, or runs but
        not as meant. A **note** may well be intended. Each rule is listed with its usual severity;
        `--target` raises it to an error for what that fork refuses. `darkcli check --explain CODE`
        prints one entry, and [Checking a model](checking.md) shows the command in use."""
    )
    for letter, (_, title) in GROUPS.items():
        yield f"## {letter}: {title}"
        yield from described(rules((letter,)))
    yield "## R: Training runs"
    yield wrapped(
        """These are the rules of [`darkcli log`](training.md). Here an error means that the run
        failed or learnt nothing."""
    )
    yield from described(log_rules())


def described(these: Iterable[Rule]) -> Iterator[str]:
    for rule in these:
        yield f"### {rule.heading}"
        yield from map(wrapped, rule.paragraphs)


def pages() -> dict[str, str]:
    mark = "<!-- Written by scripts/make_docs.py. -->"
    parts = {"commands.md": commands(), "layers.md": layers(), "rules.md": lint_rules()}
    return {name: "\n\n".join([mark, *blocks]) + "\n" for name, blocks in parts.items()}


if __name__ == "__main__":
    for page, text in pages().items():
        (Path(__file__).parent.parent / "docs" / page).write_text(text, "utf-8")
