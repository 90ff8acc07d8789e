"""The rules of `darkcli check`."""
