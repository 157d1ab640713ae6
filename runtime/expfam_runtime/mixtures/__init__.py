"""Finite mixtures of the members of any one family."""
