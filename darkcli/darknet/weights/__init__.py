"""A weights file as far as its header and its size tell."""
