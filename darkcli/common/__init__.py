"""Files, text and wording. Nothing here knows of Darknet."""
