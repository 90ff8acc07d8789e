"""The command line."""

try:
    from darkcli.cli.process import tidy_termination
except KeyboardInterrupt:
    raise SystemExit(130) from None

with tidy_termination():  # imports are most of a short command's time, so Ctrl-C often falls here
    from darkcli.cli.app import main

__all__ = ["main"]
