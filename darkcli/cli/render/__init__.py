"""Records as text for people and for programs. Nothing else in darkcli prints."""
