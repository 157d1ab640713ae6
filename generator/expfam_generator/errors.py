"""What is wrong with a card, in words for its author."""

from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import Protocol

from expfam_runtime.errors import InputError

# One wrong letter in three gives 2/3.
_NEAR = 0.65


class Located(Protocol):
    """What an error needs of a card."""

    @property
    def path(self) -> Path:
        """Its file."""

    @property
    def lines(self) -> Mapping[str, int]:
        """The line of each dotted key."""


class FormulaError(InputError):
    """A piece of text is wrong. Whoever knows its place turns this into a `CardError`."""


class CardError(InputError):
    """A card is wrong. It prints as `file:line: key: cause`; a key is dotted, as in `t.2`."""

    def __init__(self, path: Path, line: int | None, key: str | None, cause: str) -> None:
        # All four go to the base class, so that the error survives pickling between processes.
        super().__init__(path, line, key, cause)
        self.path = path
        self.line = line
        self.key = key
        self.cause = cause

    @classmethod
    def at(cls, card: Located, key: str, cause: str) -> "CardError":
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

    def likeness(item: str) -> tuple[float, float]:
        # Case only breaks ties.
        folded = SequenceMatcher(None, item.lower(), word.lower())
        return folded.ratio(), SequenceMatcher(None, item, word).ratio()

    # A word three times as long as another is not near it, and would be slow to compare.
    nearest = max((item for item in known if len(word) < 3 * len(item)), key=likeness, default="")
    return f"; did you mean `{nearest}`?" if nearest and likeness(nearest)[0] >= _NEAR else ""
