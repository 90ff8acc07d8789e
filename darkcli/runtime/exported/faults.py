"""The errors that reading an exported file has in common."""

from __future__ import annotations

from darkcli.common.hints import command, either
from darkcli.errors import DarkcliError

AGAIN = "export it again from the cfg and the weights"


def damaged(why: str) -> DarkcliError:
    return DarkcliError(f"it is not as darkcli wrote it: {why}", hint=AGAIN)


def stranger() -> DarkcliError:
    message = "darkcli did not export this ONNX file, so what its outputs mean is unknown"
    against = either(shell="`darkcli compare --against`", python=command("compare"))
    results = either(shell="`darkcli eval --results`", python="darkcli.evaluate(results=)")
    hint = f"{against} holds it against its cfg and weights; {results} scores its stored detections"
    return DarkcliError(message, hint=hint)
