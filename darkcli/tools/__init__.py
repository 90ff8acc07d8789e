"""The work of the commands, as functions that return records and print nothing."""
