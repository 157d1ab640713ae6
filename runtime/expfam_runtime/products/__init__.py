"""The normalised product of two members of one family."""
