"""Where things are: the kind of a path, the cfg for weights, names, lists and moved folders."""
