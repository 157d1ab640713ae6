"""The driver over many cards: in parallel, skipping the unchanged, and gathering every error."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import click

from expfam_generator.command import workers
from expfam_generator.command.cache import Cache
from expfam_generator.command.cards import unreadable
from expfam_generator.command.failure import Failure
from expfam_generator.locate import card_of
from expfam_generator.outcome import Outcome, Products


def build_all(cards: Sequence[Path], cache: Cache) -> list[Outcome]:
    """Build the cards that the cache lacks. If any card fails, raise with the errors of all."""
    done = _unreadable(cards)
    keys = {card: _key(card, cache) for card in cards if card not in done}
    for card, key in keys.items():
        entry = cache.get(key)
        if entry and entry["prior_key"] == _prior_key(card, entry["prior"], cache):
            products = Products(**entry["products"])
            done[card] = Outcome(card, entry["name"], remarks=entry["remarks"], products=products)
    with closing(_run(_build, [card for card in cards if card not in done], "building")) as fresh:
        for outcome in fresh:
            card = outcome.path
            done[card] = outcome
            # The key differs by now if the card was saved while it was being built.
            if outcome.products and keys[card] == _key(card, cache):
                entry = {"name": outcome.name, "remarks": outcome.remarks, "prior": outcome.prior}
                entry["prior_key"] = _prior_key(card, outcome.prior, cache)
                cache.put(keys[card], entry | {"products": asdict(outcome.products)})
    outcomes = _with_clashes([done[card] for card in cards])
    conclude(outcomes)
    return outcomes


def verify_all(cards: Sequence[Path]) -> list[Outcome]:
    """Verify every card afresh. Those that fail have errors in their outcomes."""
    done = _unreadable(cards)
    with closing(_run(_verify, [card for card in cards if card not in done], "verifying")) as fresh:
        done.update((outcome.path, outcome) for outcome in fresh)
    return _with_clashes([done[card] for card in cards])


def conclude(outcomes: Sequence[Outcome]) -> None:
    """Show the remarks, and raise `Failure` if there are errors."""
    for outcome in outcomes:
        for remark in outcome.remarks:
            click.echo(f"note: {outcome.path.name}: {remark}", err=True)
    if errors := [error for outcome in outcomes for error in outcome.errors]:
        raise Failure(*errors)


def _key(card: Path, cache: Cache) -> str | None:
    return cache.key("card", [card])


def _prior_key(card: Path, prior: str | None, cache: Cache) -> str | None:
    """A card's prior is the one other file that is read in order to build it."""
    return None if prior is None else _key(card_of(prior, card), cache)


def _unreadable(cards: Sequence[Path]) -> dict[Path, Outcome]:
    return {card: Outcome(card, errors=[why]) for card in cards if (why := unreadable(card))}


def _with_clashes(outcomes: list[Outcome]) -> list[Outcome]:
    """Add an error to each card whose files or class would take the place of an earlier one's."""
    owners: dict[tuple[str, str], Path] = {}
    for outcome in outcomes:
        if outcome.name is None:
            continue
        # Some file systems ignore case.
        for kind, name in ("file name", outcome.path.stem.lower()), ("class name", outcome.name):
            owner = owners.setdefault((kind, name), outcome.path)
            if owner != outcome.path:
                outcome.errors.append(f"{outcome.path}: the {kind} {name} is taken by {owner}")
                outcome.products = None
    return outcomes


def _run(job: workers.Job, cards: Sequence[Path], activity: str) -> Generator[Outcome, None, None]:
    if not cards:
        return
    from tqdm import tqdm

    # A log gets a line for each card in place of a bar that redraws itself.
    with (
        tqdm(desc=activity, total=len(cards), unit="card", leave=False, disable=None) as bar,
        closing(workers.run(job, cards)) as outcomes,
    ):
        for number, outcome in enumerate(outcomes, 1):
            bar.update()
            if bar.disable and len(cards) > 1:
                click.echo(f"{activity} {number}/{len(cards)}: {outcome.path.name}", err=True)
            yield outcome


# The jobs import the driver where they run, so that the parent of a pool need not.
def _build(card: Path) -> Outcome:
    from expfam_generator import driver

    return driver.build(card)


def _verify(card: Path) -> Outcome:
    from expfam_generator import driver

    return driver.verify(card)
