"""The sizes of a family that has rectangular matrices."""

from enum import IntEnum
from typing import Any, Self


class _Rank(IntEnum):
    RECTANGLE = 2


#: The rank of a matrix whose entries are all free. It equals 2, the rank of a symmetric matrix.
RECTANGLE = _Rank.RECTANGLE


def is_symmetric(rank: int) -> bool:
    """Whether values of this rank are symmetric matrices, which count by their upper triangle."""
    return rank == 2 and rank is not RECTANGLE


class Dimensions(int):
    """The dimension d, which is the number of columns, with the number of `rows` beside it."""

    rows: int

    def __new__(cls, rows: int, columns: int) -> Self:
        """Pair the two numbers."""
        self = super().__new__(cls, columns)
        self.rows = rows
        return self

    def __getnewargs__(self) -> Any:
        return self.rows, int(self)

    def __eq__(self, other: object) -> bool:
        return int.__eq__(self, other) is True and self.rows == getattr(other, "rows", self.rows)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = int.__hash__

    def __repr__(self) -> str:
        return f"{self.rows} by {int(self)}"

    __str__ = __repr__
