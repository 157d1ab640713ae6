"""All that a generated module may import, so that the rest of the runtime is free to change."""

from typing import TYPE_CHECKING, NoReturn

from expfam_runtime.arithmetic import FLOATS, Arithmetic, Array, Value
from expfam_runtime.coordinates import dense, symmetric
from expfam_runtime.core.constrained import Complex, Corner, Correlation, Matrices
from expfam_runtime.core.definition import (
    Centring,
    Conjugate,
    Definition,
    Region,
    ScipyCall,
    Stable,
)
from expfam_runtime.core.domains import (
    Circle,
    Integers,
    Interval,
    Length,
    Parts,
    PositiveDefinite,
    Simplex,
    Sphere,
    Symmetric,
    Vectors,
)
from expfam_runtime.core.formula import (
    BlockFormula,
    Column,
    Entries,
    Formula,
    Matrix,
    Rectangle,
    RowMatrix,
    Scalar,
    Table,
    Vector,
)
from expfam_runtime.errors import StaleModuleError
from expfam_runtime.family import DiscreteFamily, Family
from expfam_runtime.fitting.rows import Rows
from expfam_runtime.integration import Measure, natural_from_means
from expfam_runtime.operations import cumsum, dense_step, length_of, ravel
from expfam_runtime.sampling import Draws
from expfam_runtime.solvers import Known, Unknown

#: A release raises this if the modules that the last one wrote would no longer work.
VERSION = 2

__all__ = [
    "FLOATS",
    "Arithmetic",
    "Array",
    "BlockFormula",
    "Centring",
    "Circle",
    "Column",
    "Complex",
    "Conjugate",
    "Corner",
    "Correlation",
    "Definition",
    "DiscreteFamily",
    "Draws",
    "Entries",
    "Family",
    "Formula",
    "Integers",
    "Interval",
    "Known",
    "Length",
    "Matrices",
    "Matrix",
    "Measure",
    "Parts",
    "PositiveDefinite",
    "Rectangle",
    "Region",
    "RowMatrix",
    "Rows",
    "Scalar",
    "ScipyCall",
    "Simplex",
    "Sphere",
    "Stable",
    "Symmetric",
    "Table",
    "Unknown",
    "Value",
    "Vector",
    "Vectors",
    "cumsum",
    "dense",
    "dense_step",
    "length_of",
    "natural_from_means",
    "ravel",
    "require_version",
    "symmetric",
]


def refuse(name: str = "") -> NoReturn:
    """Answer a module that asks for a version, or for a name, that this runtime does not have."""
    if name.startswith("__"):  # Python's own questions
        raise AttributeError(name)
    raise StaleModuleError(
        "this module was written by another version of expfam; run `expfam generate` again"
    )


def require_version(version: int) -> None:
    """Raise unless the calling module was written for this runtime."""
    if version != VERSION:
        refuse()


if not TYPE_CHECKING:
    __getattr__ = refuse
