"""What is wrong with a card, in words for its author."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from expfam_generator.card.model import Card


class FormulaError(ValueError):
    """A piece of text is wrong. Whoever knows its place turns this into a `CardError`."""


class CardError(ValueError):
    """A card is wrong. It prints as `file:line: key: cause`; a key is dotted, as in `t.2`."""

    def __init__(self, path: Path, line: int | None, key: str | None, cause: str) -> None:
        # All four go to the base class, so that the error survives pickling between processes.
        super().__init__(path, line, key, cause)
        self.path = path
        self.line = line
        self.key = key
        self.cause = cause

    @classmethod
    def at(cls, card: Card, key: str, cause: str) -> "CardError":
        """The error at a dotted key, on the line of that key or of the nearest one round it."""
        enclosing = key
        while enclosing and enclosing not in card.lines:
            enclosing = enclosing.rpartition(".")[0]
        return cls(card.path, card.lines.get(enclosing), key, cause)

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else str(self.path)
        message = ": ".join(part for part in (place, self.key, self.cause) if part)
        # A message quotes the card, whose control characters must not reach a terminal.
        return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in message)


def suggestion(word: str, known: Iterable[str]) -> str:
    """`; did you mean ...?` with the known word nearest to a misspelt one, or nothing."""
    by_lower_case = {item.lower(): item for item in known}
    nearest = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.65)
    return f"; did you mean `{by_lower_case[nearest[0]]}`?" if nearest else ""
