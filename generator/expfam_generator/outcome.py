"""What became of one card, as plain data that crosses processes and goes into the cache."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Products:
    """What a card that passed turns into."""

    module: str
    flash_card: str
    page: dict[str, Any]  # a `typeset.model.Page`, as JSON


@dataclass
class Outcome:
    """The stages fill this in as they go, so a card that fails keeps its verdicts so far."""

    path: Path
    name: str | None = None  # the class name; None if the card did not load
    prior: str | None = None  # the class name of the one other card that is read
    verdicts: list[dict[str, Any]] = field(default_factory=list)  # as `verify --json` prints them
    remarks: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    products: Products | None = None  # never set beside errors

    @property
    def failures(self) -> list[dict[str, Any]]:
        """The errors, as entries of `verify --json`."""
        entry = {"family": self.name, "row": "card", "verdict": "failed", "published": False}
        return [entry | {"card": str(self.path), "error": error} for error in self.errors]
