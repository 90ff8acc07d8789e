"""Arguments and options that mean the same in every command that has them."""
