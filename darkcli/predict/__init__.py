"""From a network's outputs to boxes and classes."""
