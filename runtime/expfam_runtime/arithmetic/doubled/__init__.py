"""The second rung: vectorised double-double arithmetic, about 31 digits, with an error bound."""
