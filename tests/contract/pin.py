"""Usage: PYTHONPATH=CHECKOUT python tests/contract/pin.py COMMIT

Pins the release that is checked out there, as far as its user docs show it: the flags of its
commands.md, the rules of its rules.md, and the status of each of command_lines.txt, with those of
its fields that fields.txt names. There `-a.b` leaves out a name where the docs do not show it.
"""

import json
import re
import sys
from pathlib import Path

from surface import HERE, options_of, run

import darkcli

DOCS = Path(darkcli.__file__).parents[1] / "docs"


def commands():
    """Each flag of each command: whether it takes a value, its choices and its stated default."""
    found = {}
    for section in re.split(r"^#+ darkcli ", (DOCS / "commands.md").read_text(), flags=re.M)[1:]:
        command = section.split("\n")[0]
        flags = found[command] = {}
        for names, value, meaning in re.findall(
            r"^\| `(-[\w-]+(?:, -[\w-]+)?) ?(.*?)`(.*)", section, re.M
        ):
            flag = {"takes_value": bool(value)}
            if "|" in value:
                flag["choices"] = [word for word in value.split("\\|") if word.islower()]
            default = str(options_of(command)[names.split(",")[0]].default)
            if f"Default: {default}. " in meaning:
                flag["default"] = default
            flags |= dict.fromkeys(names.split(", "), flag)
    return found


def rules():
    """Each rule's name and usual severity, by its code."""
    return dict(re.findall(r"^### ([A-Z]\d{3}) (.*)", (DOCS / "rules.md").read_text(), re.M))


def _is_listed(field, names):
    return names.issuperset(field.split(".")) and f"-{field}" not in names


def runs():
    listed = dict(line.split(":") for line in (HERE / "fields.txt").read_text().splitlines())
    guides = "".join(page.read_text() for page in DOCS.glob("*.md"))
    found = {}
    for line in (HERE / "command_lines.txt").read_text().splitlines():
        seen, names = run(line), set(listed.get(line.split()[0], "").split())
        fields = {f for f in seen["fields"] if _is_listed(f.split(":")[0], names)}
        fields -= {f.split(":")[0] for f in fields if ":" in f}  # the typed form implies these
        columns = seen["columns"] if f"\n{','.join(seen['columns'])}\n" in guides else []
        found[line] = {"status": seen["status"], "fields": sorted(fields), "columns": columns}
    return found


if __name__ == "__main__":
    folder = HERE / sys.argv[1]
    folder.mkdir(exist_ok=True)
    for part in (commands, rules, runs):
        entries = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in part().items())
        (folder / f"{part.__name__}.json").write_text("{\n" + ",\n".join(entries) + "\n}\n")
