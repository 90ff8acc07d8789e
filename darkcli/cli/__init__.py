"""The command line."""

from darkcli.cli.app import main

__all__ = ["main"]
