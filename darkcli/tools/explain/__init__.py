"""Looking inside a run: activations, gradients, and why a box was missed."""
