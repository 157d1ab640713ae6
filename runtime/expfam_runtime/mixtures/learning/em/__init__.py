"""EM: a density gives the shares of each row, their statistics give new members, and so on."""
