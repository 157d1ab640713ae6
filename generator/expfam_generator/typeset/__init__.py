"""Flash cards: `page` turns a derivation into plain data, and the other modules set it in type."""
