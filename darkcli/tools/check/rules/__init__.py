"""One module for each group of codes. A rule yields findings; its docstring explains them."""
