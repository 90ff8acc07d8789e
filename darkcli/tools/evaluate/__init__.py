"""How good a model is on labelled pictures, and where it errs."""
