"""What Darknet prints while it trains: `text` gives the lines, and `reading` their `runs`."""
