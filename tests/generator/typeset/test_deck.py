"""The Anki deck: what it asks, and that a rebuilt one holds the same notes."""

import html
import json
import re
import tempfile
from dataclasses import replace

import pytest

from expfam_generator.typeset import deck, questions
from support.pages import deck_notes, deck_table, page_of

FORMULA = re.compile(r"\\\((.*?)\\\)")


def sides(stem):
    return {each.row: each for each in questions.questions(page_of(stem))}


def formulas(text):
    """All the LaTeX of one side, without what only lays it out."""
    return squeezed("".join(map(html.unescape, FORMULA.findall(text))))


def squeezed(latex):
    return re.sub(r"\\displaystyle|\\quad|\s", "", latex)


def guids(*pages, name=None):
    return list(deck_notes(deck.package(pages, name)))


@pytest.mark.parametrize("stem", ["gamma", "normal", "poisson"])
def test_the_answer_is_on_the_back_and_never_on_the_front(stem):
    page, asked = page_of(stem), sides(stem)
    density = squeezed("".join(next(row for row in page.rows if row.key == "pdf").lines))
    for row in page.rows:
        answer, note = squeezed("".join(row.lines)), asked[row.key]
        assert answer in formulas(note.back)
        assert answer not in formulas(note.front)
        assert (density in formulas(note.front)) == (row.key != "pdf")


def test_a_note_has_the_rows_that_it_depends_on():
    asked, rows = sides("gamma"), {row.key: squeezed(row.lines[0]) for row in page_of("gamma").rows}
    assert rows["source_to_natural"] in formulas(asked["F"].front)
    assert rows["t"] in formulas(asked["source_to_expectation"].front)
    # G is written with the root of another row's equation.
    assert rows["expectation_to_source"] in formulas(asked["G"].back)


@pytest.mark.parametrize(
    ("stem", "key", "needed"),
    [
        ("poisson", "natural_to_expectation", "grad_F"),
        ("gamma", "expectation_to_natural", "grad_G expectation_to_source"),
        ("hurdle_gamma", "hess_F", "natural_to_source source_to_expectation"),
        ("conway_maxwell_poisson", "kl", "F"),
        ("conway_maxwell_poisson", "mle", "t"),
        ("conway_maxwell_poisson", "source_to_expectation", "grad_F source_to_natural"),
    ],
)
def test_an_answer_that_holds_for_every_family_comes_with_this_ones_rows(stem, key, needed):
    rows = {row.key: squeezed("".join(row.lines)) for row in page_of(stem).rows}
    for other in needed.split():
        assert rows[other] in formulas(sides(stem)[key].back)


def test_a_line_is_cut_only_between_whole_statements():
    whole = [r"a = \left(b,\quad c\right),", r"d_{e,\quad f},", "g"]
    assert questions._statements(r"\quad ".join(whole)) == whole


def test_there_is_a_note_for_each_row_tagged_by_family_and_row():
    pages = [page_of("gamma"), page_of("poisson")]
    tags = [note["tags"].split() for note in deck_notes(deck.package(pages)).values()]
    assert tags == [[f"family::{p.name}", f"row::{row.key}"] for p in pages for row in p.rows]


def test_the_identifiers_are_those_that_students_already_hold():
    content = deck.package([page_of("poisson")])
    (collection,) = deck_table(content, "col")
    ((number, model),) = json.loads(collection["models"]).items()
    assert (number, [field["name"] for field in model["flds"]]) == ("1709114863", ["Front", "Back"])
    assert "1138038893853945" in json.loads(collection["decks"])
    assert "row::pdf" in deck_notes(content)["expfam-aff3091a9276f"]["tags"]


def test_an_edited_card_keeps_its_notes():
    page = page_of("gamma")
    rows = tuple(replace(row, lines=("1",), label="New") for row in page.rows[::-1])
    arguments = tuple((name, "z") for name, _ in page.arguments[::-1])
    edited = replace(page, title="A", stem="b", notes="C", rows=rows, arguments=arguments)
    assert set(guids(edited)) == set(guids(page)) < set(guids(page_of("poisson"), page))
    assert guids(page, name=" exponential  FAMILIES") == guids(page)


def test_other_families_and_other_decks_share_no_note():
    page = page_of("poisson")
    others = replace(page, name="Mine"), replace(page, arguments=(("mean", "m"),))
    found = guids(page, *others) + guids(page, name="My course")
    assert len(set(found)) == 4 * len(page.rows)


def test_a_cards_text_is_no_markup_to_the_browser_anki_or_mathjax():
    text = r"<b>&amp; {{c1::a}} [sound:a.mp3] [latex]a[/latex] [$]a[/$] [[type:B]] \(a\) \[a\] $$"
    page = replace(page_of("poisson"), title=text + "\x1f", notes=text)
    for note in deck_notes(deck.package([page])).values():
        front, back = note["flds"].split("\x1f")
        assert not re.search(r"<b>|\{\{|\}\}|\[(sound|latex|\$|\[)|\\\(a|\\\[|\$\$", front + back)
        assert html.unescape(re.sub("<.*?>", "", front)).startswith(text + "\n")


@pytest.mark.parametrize("name", ["", " \n", "a::", "a:: ::b"])
def test_a_deck_needs_a_name(name):
    with pytest.raises(deck.DeckError, match="name is empty"):
        deck.checked_name(name)


def test_no_temporary_file_is_left(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    deck.package([page_of("poisson")])
    assert list(tmp_path.iterdir()) == []
