"""One step of EM: a density gives each row's shares, and their statistics give the new members."""
