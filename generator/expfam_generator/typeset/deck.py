"""Flash cards as an Anki deck, which genanki writes."""

import hashlib
import json
import sqlite3
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from importlib.util import find_spec
from io import BytesIO
from itertools import count
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from expfam_generator.typeset.document import WORDS, by_title
from expfam_generator.typeset.model import Page
from expfam_generator.typeset.questions import STYLE, questions
from expfam_generator.typeset.text import one_line
from expfam_runtime.errors import ExpfamError

# Anki updates a note only if its GUID, its type's number and its fields' names are as before. So a
# change to these, or to what goes into `_number`, would cut every student off from their progress.
_NOTE_TYPE = 1_709_114_863
_FIELDS = ("Front", "Back")
_TEMPLATE = {"name": "Row", "qfmt": "{{Front}}", "afmt": "{{FrontSide}}<hr id=answer>{{Back}}"}


class DeckError(ExpfamError):
    """The deck cannot be made. The message is for the user."""


def checked_name(name: str | None) -> str:
    """The deck's name, once it is known that a deck of that name can be written."""
    if find_spec("genanki") is None:
        raise DeckError(
            'an Anki deck needs genanki; in a clone of expfam, run: pip install ".[anki]"'
        )
    levels = [one_line(level) for level in (WORDS["title"] if name is None else name).split("::")]
    if not all(levels):
        raise DeckError("the deck's name is empty, or has nothing on one side of a `::`")
    return "::".join(levels)


def package(pages: Sequence[Page], name: str | None = None) -> bytes:
    """An .apkg file with a note for each row of each page.

    A note is known by the deck's name, the class's name, its keywords and the row. The file holds
    the time, since Anki takes a rebuilt note only if it is the newer one.
    """
    name = checked_name(name)
    import genanki

    fields = [{"name": field} for field in _FIELDS]
    model = genanki.Model(_NOTE_TYPE, "expfam", fields, [dict(_TEMPLATE)], STYLE)
    # Anki ignores case in the names of decks.
    deck = genanki.Deck(_number(name.lower()), name)
    for page in by_title(pages):
        keywords = sorted(keyword for keyword, _ in page.arguments)
        for question in questions(page):
            guid = f"expfam-{_number(name.lower(), page.name, keywords, question.row):x}"
            tags = [f"family::{page.name}", f"row::{question.row}"]
            sides = [question.front, question.back]
            deck.add_note(genanki.Note(model, sides, tags=tags, guid=guid, due=len(deck.notes)))
    # genanki's own `write_to_file` leaves its database behind, and does not compress it.
    now, content = time.time(), BytesIO()
    with tempfile.TemporaryDirectory(prefix="expfam-") as folder:
        collection = Path(folder, "collection.anki2")
        with closing(sqlite3.connect(collection)) as database, database:
            genanki.Package(deck).write_to_db(database.cursor(), now, count(int(now * 1000)))
        with ZipFile(content, "w", ZIP_DEFLATED) as archive:
            archive.write(collection, collection.name)
            archive.writestr("media", "{}")
    return content.getvalue()


def _number(*parts: object) -> int:
    """A hash of 52 bits, which Anki's JavaScript holds exactly."""
    return int(hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:13], 16)
