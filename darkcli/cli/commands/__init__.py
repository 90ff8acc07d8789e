"""One module for each command. Its `command` parses options, calls the library and renders."""
