"""One self-contained HTML page about a model. Python gathers the facts, and the page draws them."""
