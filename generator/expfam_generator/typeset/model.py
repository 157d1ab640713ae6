"""A flash card as plain data. Formulas are LaTeX without delimiters; all other strings are text."""

from dataclasses import asdict, dataclass, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

Lines = tuple[str, ...]


@dataclass(frozen=True)
class Stroke:
    """A line through points, in pt from the figure's lower left corner. One point is a dot."""

    points: tuple[tuple[float, float], ...]
    colour: str
    width: float
    dash: tuple[float, ...] = ()


@dataclass(frozen=True)
class Label:
    """A formula in a figure, centred on `y`, and no wider than `room`."""

    x: float
    y: float
    align: str  # left, center or right
    latex: str
    room: float


@dataclass(frozen=True)
class Figure:
    """A drawing that needs only lines and labels."""

    width: float
    height: float
    strokes: tuple[Stroke, ...]
    labels: tuple[Label, ...]


@dataclass(frozen=True)
class Row:
    """One row of the table."""

    key: str
    label: str  # text, with any formula between dollar signs
    lines: Lines
    opens_group: bool
    verified: str  # the evidence for our formula, in a word
    published: str  # what the source's cell came to; empty if there is none
    errata: tuple[int, ...]  # numbers in `Page.errata`, from 1


@dataclass(frozen=True)
class Erratum:
    """A published cell that is wrong."""

    source: str
    label: str
    remark: str
    printed: Lines
    right: Lines
    counterexample: Lines


@dataclass(frozen=True)
class Summary:
    """A family's line in the booklet's table."""

    support: str  # a key of `contents.SUPPORTS`
    statistic: Lines  # the blocks of t, each low enough for a line of text
    prior: str  # the title of the conjugate prior; empty if the card names none


@dataclass(frozen=True)
class Page:
    """One family's flash card."""

    name: str
    stem: str
    title: str
    notes: str
    arguments: tuple[tuple[str, str], ...]  # each keyword of the class, and its symbol
    stretch: float  # a tall card is set on a sheet this many times as large, and then shrunk
    glossary: str  # text, with any formula between dollar signs
    rows: tuple[Row, ...]
    figure: Figure | None
    sources: tuple[str, ...]
    errata: tuple[Erratum, ...]
    summary: Summary

    def to_json(self) -> dict[str, Any]:
        """As values that `json` can write."""
        return asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Page":
        """The inverse of `to_json`, also after a trip through a file."""
        page: Page = _restored(cls, data)
        return page


def _restored(kind: Any, value: Any) -> Any:
    if value is None:
        return None
    if isinstance(kind, UnionType):
        return _restored(get_args(kind)[0], value)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(
            **{key: _restored(hint, value[key]) for key, hint in get_type_hints(kind).items()}
        )
    if get_origin(kind) is tuple:
        return tuple(_restored(get_args(kind)[0], item) for item in value)
    return value
