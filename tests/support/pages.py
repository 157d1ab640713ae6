"""Flash cards for the tests of typesetting, and what the PDF tools say of them."""

import re
import shutil
import sqlite3
import subprocess
import zipfile
from contextlib import closing
from dataclasses import replace
from functools import cache
from io import BytesIO

import pytest

from expfam_generator.card.load import load_card
from expfam_generator.derive import derive
from expfam_generator.typeset.cells import Cells
from expfam_generator.typeset.page import build_page
from expfam_generator.typeset.rows import row_of
from expfam_generator.verify.model import Report
from expfam_generator.verify.published import judge

from .card_text import ROOT, load

HAS_TEX = bool(shutil.which("pdflatex") and shutil.which("kpsewhich")) and not (
    subprocess.run(["kpsewhich", "xcolor.sty"], capture_output=True).returncode
)
needs_pdflatex = pytest.mark.skipif(not HAS_TEX, reason="pdflatex or xcolor is absent")
needs_poppler = pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is absent")
ENGINES = [pytest.param("latex", marks=needs_pdflatex), "typst"]
STEMS = sorted(path.stem for path in (ROOT / "catalog").glob("*.yaml"))
# A prior takes longer to derive than the rest of a card, so only these keep theirs.
_WITH_PRIOR = ("binomial", "multinomial", "normal", "poisson")


@cache
def card_of(stem):
    return load_card(ROOT / "catalog" / f"{stem}.yaml")


@cache
def derivation_of(stem):
    card = card_of(stem)
    return derive(card if stem in _WITH_PRIOR else replace(card, prior=None))


@cache
def page_of(stem):
    """A catalog card's page, with the verdicts on what is published but without our own checks."""
    derivation = derivation_of(stem)
    return build_page(derivation, Report((), judge(derivation)))


def user_page(**keys):
    """The page of a small card with some keys changed."""
    return build_page(derive(load(**keys)), Report((), ()))


def row(derivation, key):
    """A row's lines, as one."""
    return " ".join(row_of(Cells(derivation), key)[1])


def with_formulas(lines):
    """A page whose one row holds these lines."""
    page = page_of("poisson")
    return replace(page, rows=(replace(page.rows[0], lines=tuple(lines)),), errata=())


def page_count(content):
    """The number of pages in a PDF from Typst, which does not compress its page tree."""
    return len(re.findall(rb"/Type\s*/Page\b", content))


def pdf_text(path, *options):
    command = ["pdftotext", *options, str(path), "-"]
    return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout


def deck_table(content, table):
    """The rows of a table of the collection in an Anki deck."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(zipfile.ZipFile(BytesIO(content)).read("collection.anki2"))
        database.row_factory = sqlite3.Row
        return database.execute(f"SELECT * FROM {table}").fetchall()


def deck_notes(content):
    return {note["guid"]: note for note in deck_table(content, "notes")}
