"""Which names a card may choose. They become identifiers, keywords and attributes in Python."""

import keyword
import unicodedata

from expfam_generator.card import limits
from expfam_generator.errors import FormulaError

#: What the generated functions and the methods that take parameters by keyword use beside them.
CODE_NAMES = ("xp", "rng", "self", "cls", "weights", "size", "Family", "FLOATS")

#: What every member has, beside an attribute for each parameter.
MEMBER_ATTRIBUTES = (
    *("parameters", "fixed", "natural", "expectation", "batch_shape", "event_shape", "dimension"),
    *("definition", "logpdf", "pdf", "logpmf", "pmf", "cdf", "sf", "ppf", "sample", "entropy"),
    *("fit", "summarize", "to_scipy", "from_natural", "from_expectation", "fisher_information"),
    *("standard_errors", "context", "evaluate"),
)

#: What a generated module defines or imports, beside its class. Any other import of the runtime is
#: used only before the class is bound, so a family may take its name.
MODULE_NAMES = (
    *("Family", "DiscreteFamily", "Definition", "Centring", "Region", "ScipyCall"),
    *("Circle", "Integers", "Interval", "Parts", "PositiveDefinite", "Simplex", "Sphere"),
    *("Vectors", "Formula", "BlockFormula", "Entries", "Scalar", "Vector", "Matrix", "Rows"),
    *("Array", "ArrayLike", "Arithmetic", "Value", "FLOATS", "Draws", "Known", "Unknown"),
    "Conjugate",
    *("dense", "symmetric", "t", "k", "F", "G", "grad_F", "hess_F", "grad_G"),
    *("source_to_natural", "natural_to_source", "source_to_expectation", "expectation_to_source"),
    *("natural_to_expectation", "expectation_to_natural"),
)

#: The copies of a name that derivations make: for two members, and for a step.
TAGS = ("p", "q", "step")

_ALTERNATIVES = {"lambda": "lam", "size": "n", "weights": "w", "x": "x0", "dimension": "dim"}


def alternative(name: str) -> str:
    """A usable name that is close to a reserved one."""
    return _ALTERNATIVES.get(name, f"{name}_")


def check_variable_name(name: str, is_data: bool = False) -> None:
    """Refuse a name that a parameter, a block of theta or a part of the data cannot have."""
    _check_identifier(name)
    if name == "x" and not is_data:
        reason = "is the observation"
    elif name in CODE_NAMES:
        reason = "is needed by the generated code"
    elif name in MEMBER_ATTRIBUTES:
        reason = "is an attribute of every member"
    else:
        return
    raise FormulaError(f"`{name}` {reason}; call it `{alternative(name)}`")


def check_class_name(name: str) -> None:
    """Refuse a name that the family's class cannot have."""
    if not name.isidentifier():
        words = "".join(c if f"a{c}".isidentifier() else " " for c in name).split()
        joined = "".join(word[0].upper() + word[1:] for word in words)
        example = joined if joined.isidentifier() else "MyFamily"
        raise FormulaError(
            f"`{name}` cannot name a Python class; write `{example}`, and put free text in `title`"
        )
    _check_identifier(name)
    if name in MODULE_NAMES:
        raise FormulaError(f"the generated module needs the name `{name}`; call it `{name}Family`")


def check_stem(stem: str) -> None:
    """Refuse a file name under which the module could not be written and loaded."""
    if not stem.isprintable():
        raise FormulaError("the file's name holds a control character; rename the file")
    if stem in ("__init__", "__main__"):
        raise FormulaError(f"Python gives `{stem}.py` a meaning of its own; rename the file")


def _check_identifier(name: str) -> None:
    if len(name) > limits.NAME_LENGTH:
        raise FormulaError(f"a name is limited to {limits.NAME_LENGTH} characters")
    if not name.isidentifier():
        raise FormulaError(
            f"`{name}` is not a name: use letters, digits and `_`, and start with a letter"
        )
    if keyword.iskeyword(name):
        raise FormulaError(f"`{name}` is a reserved word in Python; call it `{alternative(name)}`")
    if name.startswith("_"):
        raise FormulaError(f"a name cannot start with `_`; call it `{name.lstrip('_') or 'a'}`")
    if (plain := unicodedata.normalize("NFKC", name)) != name:
        raise FormulaError(f"Python would read `{name}` as `{plain}`; write that")
