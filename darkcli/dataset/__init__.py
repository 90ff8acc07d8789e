"""Labelled pictures: finding them, reading their labels as they were meant, and writing them."""
