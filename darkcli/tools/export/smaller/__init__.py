"""Exporting in fp16 or int8, with proof that the smaller model still predicts the same."""
