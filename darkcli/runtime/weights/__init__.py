"""A network's parameters: from a file or a seed, and as the constants that its ops need."""
