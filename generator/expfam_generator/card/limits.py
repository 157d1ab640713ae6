"""How large a card and its parts may be.

Each limit is several times what a textbook family needs, and is checked before the work that it
bounds, so that a card is refused at once and in the same way on every machine.
"""

FILE_BYTES = 65_536
NESTING = 8
NAME_LENGTH = 64
SYMBOL_LENGTH = 80
TITLE_LENGTH = 120
NOTES_LENGTH = 1_000
VARIABLES = 8
TYPICAL_VALUES = 8
FORMULA_LENGTH = 2_000
FORMULA_DEPTH = 24
FORMULA_SIZE = 2_000
CALL_DEPTH = 8
DIGITS = 60
EXPONENT = 100
EXPONENT_HEIGHT = 1_000
ROOT_BITS = 1_024
ORDER = 20
GAMMA_ARGUMENT = 10_000
