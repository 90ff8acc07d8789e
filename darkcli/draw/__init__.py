"""Boxes, heat and sheets as pictures."""
