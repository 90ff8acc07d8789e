"""Arrays on disk: `.npy` files, and the archives that `--dump` writes."""
