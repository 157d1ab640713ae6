"""Break calls, literals and strings over lines, as a formatter would."""

import json
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

LINE = 100
_GLUE = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Group:
    """Items between an opening and a closing text, such as a call's arguments."""

    opening: str
    items: Sequence["Item"]
    closing: str = ")"


@dataclass(frozen=True)
class Quoted:
    """Text that must stay text, after a prefix such as `title=`."""

    text: str
    prefix: str = ""


Item = str | Group | Quoted


def prefixed(prefix: str, item: Item) -> Item:
    """The item after a keyword or a key."""
    if isinstance(item, Group):
        return Group(prefix + item.opening, item.items, item.closing)
    return Quoted(item.text, prefix + item.prefix) if isinstance(item, Quoted) else prefix + item


def tuple_of(items: Sequence[Item]) -> Item:
    """A tuple literal."""
    return f"({flat(items[0])},)" if len(items) == 1 else Group("(", items)


def literal(text: str) -> str:
    """Any text as a Python string literal."""
    if "\\" in text and text.isprintable() and '"' not in text and not text.endswith("\\"):
        return f'r"{text}"'
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else repr(text)


def flat(item: Item) -> str:
    """The item on one line."""
    if isinstance(item, Group):
        return item.opening + ", ".join(map(flat, item.items)) + item.closing
    return item.prefix + literal(item.text) if isinstance(item, Quoted) else item


def lines(item: Item, width: int = LINE) -> list[str]:
    """The item on one line if it fits, and otherwise with its contents indented."""
    text = flat(item)
    if len(text) <= width or isinstance(item, str):
        return [text]
    if isinstance(item, Quoted):
        # Escapes can double a piece's length, unless it is a raw string.
        room = width - 10 if literal(item.text).count("\\") <= item.text.count("\\") else width // 3
        pieces = textwrap.wrap(
            item.text, room, drop_whitespace=False, replace_whitespace=False, expand_tabs=False
        )
        return [f"{item.prefix}(", *(f"    {literal(piece)}" for piece in pieces), ")"]
    inside = [", ".join(map(flat, item.items))]
    if len(inside[0]) > width - 4 or not item.opening.endswith("("):
        inside = []
        for part in item.items:
            *first, last = lines(part, width - 5)
            inside += [*first, f"{last},"]
    return [item.opening, *(f"    {line}" for line in inside), item.closing]


def _glued(formula: str, width: int) -> str:
    """Leave a formula breakable only before the signs of its outer sum, where its terms fit."""
    terms = [""]
    for word in formula.split(" "):
        if word in ("+", "-") and terms[-1].count("(") == terms[-1].count(")"):
            terms.append("")
        terms[-1] += f" {word}" if terms[-1] else word
    if len(terms) == 1:
        return formula
    return " ".join(term.replace(" ", _GLUE) if len(term) <= width else term for term in terms)


def docstring(paragraphs: Sequence[str], indent: int, examples: Sequence[str] = ()) -> list[str]:
    """A docstring that holds any text. A line that starts with spaces keeps its indent.

    Only the lines of `examples` are code, which doctest would run.
    """
    body: list[str] = []
    for paragraph in filter(None, paragraphs):
        body.append("")
        for text in paragraph.splitlines():
            safe = "".join(c if c.isprintable() else " " for c in text)
            safe = re.sub(r">(?=>>)", "> ", safe)
            margin = " " * (len(safe) - len(safe.lstrip()))
            width = LINE - indent - 6
            words = _glued(safe.strip(), width - 2 * len(margin)) if margin else safe.strip()
            wrapped = textwrap.wrap(
                words, width, initial_indent=margin, subsequent_indent=2 * margin
            )
            wrapped = [line.replace(_GLUE, " ") for line in wrapped]
            body += [line.replace("\\", "\\\\").replace('"', '\\"') for line in wrapped]
    if examples:
        body += ["", "Examples", "--------", *examples]
    if len(body) == 2:
        return [f'"""{body[1]}"""']
    return [f'"""{body[1]}', *body[2:], '"""']
