"""Evidence that a card, the formulas derived from it, and its emitted module are right."""
