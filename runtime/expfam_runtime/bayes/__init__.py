"""Bayesian inference: the prior that a card names, and the general one that every family has."""
