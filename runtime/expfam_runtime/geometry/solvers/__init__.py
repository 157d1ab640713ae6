"""The numerical searches behind the geometry, for where there is no closed form."""
