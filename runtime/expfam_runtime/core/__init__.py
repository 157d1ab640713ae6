"""What describes a family: its domains, its formulas and their `Definition`."""
