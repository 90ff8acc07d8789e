"""What a model is: its cfg, layers, ops and weights file. Nothing here needs NumPy."""
