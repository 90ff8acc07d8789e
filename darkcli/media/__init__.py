"""From pictures and arrays to the exact tensors that a network sees."""
