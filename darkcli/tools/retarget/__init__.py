"""The same model for other classes or settings."""
