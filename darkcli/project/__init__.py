"""Where things are: what a path is, which files go together, names, lists and moved folders."""
