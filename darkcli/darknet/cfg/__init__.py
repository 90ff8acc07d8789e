"""Darknet's text files: the cfg as a lossless document, typed options, and the files beside it."""
