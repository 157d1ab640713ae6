"""Divergences between mixtures, and smaller mixtures that stand for a large one."""
