"""The part of a row that follows one family: its densities, its M step, and its collapse."""
