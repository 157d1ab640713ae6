"""Finding the cards that a command works on."""

import os
from collections.abc import Sequence
from pathlib import Path

from expfam_generator.command.failure import Failure
from expfam_generator.errors import suggestion
from expfam_generator.locate import catalog_folder


def catalog() -> list[Path]:
    """The catalog's cards."""
    folder = catalog_folder()
    # An editor's lock files and macOS's resource forks start with a dot.
    if cards := sorted(folder.glob("[!.]*.yaml"), key=lambda card: card.stem):
        return cards
    raise Failure(f"no catalog in {folder}; install expfam again")


def chosen(arguments: Sequence[Path]) -> list[Path]:
    """The cards that were named, each once, or with none the whole catalog."""
    distinct: dict[tuple[Path, str], Path] = {}
    for path in arguments:
        distinct.setdefault((path.absolute().parent.resolve(), path.name), path)
    return list(distinct.values()) or catalog()


def or_families(arguments: Sequence[Path]) -> list[Path]:
    """With the catalog's card for each name of one of its families that is not also a file's."""
    known = {folded(card.stem): card for card in catalog()}
    names = [path for path in arguments if path.stem == str(path) and not os.path.isfile(path)]
    found = {name: known[folded(name.stem)] for name in names if folded(name.stem) in known}
    if unknown := [str(name) for name in names if name not in found and not os.path.lexists(name)]:
        raise Failure(
            *(
                f"{name}: no such file or family"
                + (suggestion(name, known) or "; `expfam list` names the families")
                for name in unknown
            )
        )
    return [found.get(path, path) for path in arguments]


def folded(name: str) -> str:
    """What a family's class name and the stem of its card have in common."""
    return "".join(filter(str.isalnum, name.lower()))


def unreadable(path: Path) -> str | None:
    """Say why a path cannot be read as a card, if it cannot."""
    try:
        if path.is_dir():
            return f"{path}: is a folder; name the cards in it, as in {path / '*.yaml'}"
        if path.exists() and not path.is_file():
            return f"{path}: is not a regular file"
        path.open("rb").close()
    except FileNotFoundError:
        known = {card.stem: card for card in catalog()}.get(path.stem.lower())
        return f"{path}: no such file" + (f"; the catalog's card is {known}" if known else "")
    except OSError as error:
        return f"{path}: cannot be read: {error.strerror}"
    return None
