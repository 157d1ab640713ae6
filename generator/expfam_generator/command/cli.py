"""The commands and their options."""

import io
import json
import signal
import sys
from pathlib import Path
from typing import Literal

import click

from expfam_generator.command import batch, layout, output, terminal
from expfam_generator.command.cache import Cache
from expfam_generator.command.cards import catalog, chosen, or_families
from expfam_generator.command.failure import Failure

# click would stop at the first bad path; the batch reports them all, with the other bad cards.
_PATH = click.Path(path_type=Path, readable=False)
_cards = click.argument("cards", nargs=-1, type=_PATH, metavar="[CARD]...")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="expfam")
def expfam() -> None:
    """Turn YAML cards of exponential families into verified NumPy modules and flash cards.

    Unchanged cards are skipped through a cache, which EXPFAM_CACHE_DIR moves.
    EXPFAM_NUM_THREADS limits how many cards are worked on at once.
    """


@expfam.command()
@_cards
@click.option(
    "-o", "--output", "folder", type=_PATH, metavar="DIR", default="generated", show_default=True
)
def generate(cards: tuple[Path, ...], folder: Path) -> None:
    """Write a module and a flash card for each card.

    They are DIR/<stem>.py and DIR/<stem>.tex. With no cards, the whole catalog goes to DIR/expfam
    and DIR/flash-cards. If any card fails, nothing is written.
    """
    output.check_folder(folder)
    cache = Cache()
    outcomes = batch.build_all(chosen(cards), cache)
    files = layout.card_files(outcomes) if cards else layout.catalog_files(outcomes, cache)
    changes = output.write_files(folder, files, complete=not cards)
    click.echo(
        f"{_counted(len(outcomes), 'card')} verified; in {folder}, "
        f"{_counted(changes.written, 'file')} written, {changes.unchanged} unchanged"
        + (f", {changes.removed} removed" if changes.removed else "")
    )


@expfam.command()
@_cards
@click.option("--json", "as_json", is_flag=True, help="Print one JSON list of verdicts.")
def verify(cards: tuple[Path, ...], as_json: bool) -> None:
    """Check cards, and the formulas that they quote.

    With no cards, the whole catalog. Nothing comes from the cache. The exit status is 1 for a wrong
    card, or for a refuted cell that its card does not declare as an erratum.
    """
    outcomes = batch.verify_all(chosen(cards))
    if as_json:
        entries = [entry for each in outcomes for entry in (*each.verdicts, *each.failures)]
        click.echo(json.dumps(entries, indent=2))
    else:
        click.echo(terminal.verdicts(outcomes))
    batch.conclude(outcomes)


@expfam.command()
@_cards
@click.option(
    "-o", "--output", "file", type=_PATH, metavar="FILE", default="expfam.pdf", show_default=True
)
@click.option(
    "--engine",
    type=click.Choice(["latex", "typst"]),
    help="By default pdflatex where it works, and otherwise the embedded Typst.",
)
@click.option("--study", is_flag=True, help="Leave out the verdicts and the errata.")
def pdf(
    cards: tuple[Path, ...], file: Path, engine: Literal["latex", "typst"] | None, study: bool
) -> None:
    """Typeset flash cards as a booklet, or one card as a page.

    A CARD is a file, or the name of a family of the catalog. With no cards, the whole catalog.
    """
    from expfam_generator.typeset.pdf import PdfError, write_pdf

    output.check_document(file, "a PDF file")
    pages = layout.pages(batch.build_all(chosen(or_families(cards)), Cache()))
    try:
        used = write_pdf(pages, file, engine, study=study)
    except PdfError as error:
        raise Failure(str(error)) from None
    program = "pdflatex" if used == "latex" else "Typst"
    click.echo(f"{file}: {_counted(len(pages), 'flash card')}, typeset with {program}")


@expfam.command()
@_cards
@click.option(
    "-o", "--output", "file", type=_PATH, metavar="FILE", default="expfam.apkg", show_default=True
)
@click.option(
    "--name",
    metavar="NAME",
    help="The deck's name in Anki, by default 'Exponential families'. Decks of different names "
    "share no notes.",
)
def deck(cards: tuple[Path, ...], file: Path, name: str | None) -> None:
    """Write an Anki deck, with a question for each row of each flash card.

    A CARD is a file, or the name of a family of the catalog. With no cards, the whole catalog.
    Importing a rebuilt deck updates the same notes, and keeps the progress on them.
    """
    from expfam_generator.typeset.deck import DeckError, checked_name, package

    try:
        name = checked_name(name)
    except DeckError as error:
        raise Failure(str(error)) from None
    output.check_document(file, "an Anki deck")
    pages = layout.pages(batch.build_all(chosen(or_families(cards)), Cache()))
    output.write_document(file, package(pages, name))
    asked = _counted(sum(len(page.rows) for page in pages), "question")
    click.echo(f"{file}: {asked} from {_counted(len(pages), 'flash card')}")


@expfam.command("list")
def list_families() -> None:
    """Name the catalog's families."""

    def text() -> str:
        from expfam_generator.command.describe import listing

        return listing(cards)

    cards = catalog()
    click.echo(Cache().remember("list", cards, text))


@expfam.command()
@click.argument("name")
def show(name: str) -> None:
    """Print the formulas of one of the catalog's families.

    NAME is its class name or its card's stem, in any case.
    """

    def text() -> str:
        from expfam_generator.command.describe import family

        return family(name, cards)

    cards = catalog()
    click.echo(Cache().remember(f"show {name}", cards, text))


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def main() -> None:
    """The entry point of the `expfam` script."""
    # A request to terminate unwinds as Ctrl-C does, so that the workers stop and a write is undone.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # A card's text may be beyond its encoding.
            stream.reconfigure(errors="backslashreplace")
    expfam(prog_name="expfam")
