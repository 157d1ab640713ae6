"""Divergences between two members of one family."""
