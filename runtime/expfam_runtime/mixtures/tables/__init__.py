"""Mixtures over data frames, with a family for each column or group of columns."""
