"""Which files a run gives, and under what names."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from expfam_generator.command.cache import Cache
from expfam_generator.command.failure import Failure
from expfam_generator.command.output import MARKER
from expfam_generator.outcome import Outcome

if TYPE_CHECKING:
    from expfam_generator.typeset.model import Page


def card_files(outcomes: Sequence[Outcome], modules: str = "", flash: str = "") -> dict[str, str]:
    """Each card's module and flash card, under the given prefixes."""
    files = {}
    for outcome in outcomes:
        if outcome.products:
            files[f"{modules}{outcome.path.stem}.py"] = outcome.products.module
            files[f"{flash}{outcome.path.stem}.tex"] = outcome.products.flash_card
    return files


def catalog_files(outcomes: Sequence[Outcome], cache: Cache) -> dict[str, str]:
    """The package, the flash cards with their booklet, the reference pages and the schema."""
    files = card_files(outcomes, "expfam/", "flash-cards/")
    cards = [outcome.path for outcome in outcomes]
    shared = cache.remember("shared", cards, lambda: _shared_files(outcomes))
    if taken := [name for name in shared if files.get(name, shared[name]) != shared[name]]:
        raise Failure(*(f"{name} is not a card's to write; rename the card" for name in taken))
    return files | shared


def pages(outcomes: Sequence[Outcome]) -> list["Page"]:
    """The flash cards, ready to be typeset together."""
    from expfam_generator.typeset.model import Page

    return [Page.from_json(outcome.products.page) for outcome in outcomes if outcome.products]


def _shared_files(outcomes: Sequence[Outcome]) -> dict[str, str]:
    from expfam_generator.card.schema import json_schema
    from expfam_generator.emit.package import emit_package
    from expfam_generator.typeset import markdown, tex

    package = emit_package([(each.path.stem, each.name) for each in outcomes if each.name])
    all_pages = pages(outcomes)
    schema = {"$comment": f"{MARKER}. Do not edit.", **json_schema()}
    return {
        **{f"expfam/{name}": text for name, text in package.items()},
        **{f"flash-cards/{name}": text for name, text in tex.booklet(all_pages).items()},
        **markdown.flash_cards(all_pages),
        "catalog.md": markdown.catalog(all_pages),
        "errata.md": markdown.errata(all_pages),
        "card.schema.json": json.dumps(schema, indent=2) + "\n",
    }
