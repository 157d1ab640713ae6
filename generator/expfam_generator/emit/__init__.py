"""Write a derivation out as a Python module."""
