"""How a model runs: its weights, its inputs, the kernels and the two engines."""
