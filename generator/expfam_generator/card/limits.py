"""How large a card and its parts may be.

Each limit is several times what a textbook family needs. None is a time, so a card is refused at
once and in the same way on every machine.
"""

FILE_BYTES = 65_536
NESTING = 8
NAME_LENGTH = 64
SYMBOL_LENGTH = 80
TITLE_LENGTH = 120
NOTES_LENGTH = 1_000
VARIABLES = 8
PINNED_DIMENSION = 64
TYPICAL_VALUES = 8
FORMULA_LENGTH = 2_000
FORMULA_DEPTH = 24
CALL_DEPTH = 8
FORMULA_SIZE = 2_000
EXPANDED_TERMS = 5_000
COMPLEX_TERMS = 200
DIGITS = 60
EXPONENT = 100
EXPONENT_HEIGHT = 1_000
ROOT_BITS = 1_024
ORDER = 20
GAMMA_ARGUMENT = 10_000
CONSTANT_DEPTH = 3

#: What each limit bounds, for the reference page.
MEANINGS = (
    ("Bytes in the file", FILE_BYTES),
    ("Levels of YAML lists and mappings", NESTING),
    ("Characters in a name", NAME_LENGTH),
    ("Characters in a symbol", SYMBOL_LENGTH),
    ("Characters in the title", TITLE_LENGTH),
    ("Characters in the notes", NOTES_LENGTH),
    ("Entries in each of `parameters`, `fixed`, `natural`, `let` and `support`", VARIABLES),
    ("A pinned dimension", PINNED_DIMENSION),
    ("Typical values of a variable", TYPICAL_VALUES),
    ("Characters in a formula", FORMULA_LENGTH),
    ("Levels of nesting in a formula; a long sum or product is one level", FORMULA_DEPTH),
    ("Calls inside one another", CALL_DEPTH),
    ("Terms and operations, once `beta` and the like are written out", FORMULA_SIZE),
    ("Terms when a formula is multiplied out", EXPANDED_TERMS),
    (
        "Terms in the argument of a trigonometric or hyperbolic function, when it is split into "
        "real and imaginary parts and multiplied out",
        COMPLEX_TERMS,
    ),
    ("Digits of a typed or computed number, before or after the point", DIGITS),
    ("An exponent, with nested ones multiplied together", EXPONENT),
    (
        "Numerators and denominators in an exponent, multiplied together; also in the argument of "
        "`exp` if it holds a logarithm",
        EXPONENT_HEIGHT,
    ),
    ("q times b, for the q-th root of a number of b bits", ROOT_BITS),
    ("The order of `polygamma`, and a constant d in `lmvgamma` and `mvdigamma`", ORDER),
    ("A constant argument of `gamma`, `factorial` and their relatives", GAMMA_ARGUMENT),
    (
        "Functions and powers round a special function of constants; a square counts twice",
        CONSTANT_DEPTH,
    ),
)
