"""Expand the tensor operations over sums and scalar factors, so that equal things look equal."""

from collections.abc import Callable
from itertools import product

import sympy as sp

from expfam_generator.algebra.integrals import OfBlock
from expfam_generator.algebra.tensors import (
    DIMENSION,
    IDENTITIES,
    IDENTITY,
    ROWS,
    Across,
    Append,
    Cholesky,
    CumSum,
    Diag,
    Draw,
    Entry,
    Flipped,
    Head,
    Inv,
    Last,
    LogDet,
    MatMul,
    MatVec,
    Operation,
    Outer,
    Roll,
    RowTotals,
    Shape,
    ShortVector,
    Total,
    Trace,
    Transpose,
    shape_of,
)

#: Gives 1, -1 or None (unknown): a scalar's sign, or a matrix's definiteness.
Sign = Callable[[sp.Expr], int | None]
Term = tuple[sp.Expr, sp.Expr]

# A product of sums that would expand past this many terms is kept whole.
_MOST_TERMS = 256


def terms(value: sp.Expr) -> list[Term]:
    """A tensor as pairs of a scalar and a tensor that is no sum; a scalar is paired with 1."""
    if shape_of(value) is Shape.SCALAR:
        return [] if value == 0 else [(value, sp.S.One)]
    if value.is_Add:
        return [term for part in value.args for term in terms(part)]
    if value.is_Mul:
        factors = value.args
    elif value.is_Pow and value.base.is_Add and value.exp in (2, 3):
        factors = (value.base,) * int(value.exp)
    else:
        return [(sp.S.One, value)]
    expanded = [terms(factor) for factor in factors]
    if sp.prod(map(len, expanded)) > _MOST_TERMS:
        return [(sp.S.One, value)]
    return [
        (sp.Mul(*(scale for scale, _ in choice)), sp.Mul(*(atom for _, atom in choice)))
        for choice in product(*expanded)
    ]


def transpose(matrix: sp.Expr) -> sp.Expr:
    """The transpose. Square symbols, inverses and diagonals are symmetric."""
    if isinstance(matrix, Outer):
        return Outer(*matrix.args[::-1])
    if isinstance(matrix, MatMul):
        return MatMul(*map(transpose, matrix.args[::-1]))
    if isinstance(matrix, Transpose):
        return matrix.args[0]
    if shape_of(matrix) is Shape.RECTANGLE or isinstance(matrix, Cholesky | Draw | Flipped):
        return Transpose(matrix) if shape_of(matrix).rank == 2 else matrix
    if shape_of(matrix).rank == 2 and (matrix.is_Add or matrix.is_Mul):
        return matrix.func(*map(transpose, matrix.args))
    return matrix


def normalise(expression: sp.Expr) -> sp.Expr:
    """Expand every tensor operation, knowing nothing of signs."""
    if not expression.args:
        return expression
    return expand_operation(expression.func(*map(normalise, expression.args)), lambda _: None)


def expand_operation(node: sp.Expr, sign: Sign) -> sp.Expr:
    """Expand one node whose arguments are already expanded."""
    if isinstance(node, Inv | LogDet):
        return _unscale(node, sign)
    if isinstance(node, Total):
        return _linear(lambda atom: _total(atom, node.args[1]), node.args[0])
    if isinstance(node, MatMul | MatVec | Outer | Transpose) and any(map(_is_shifted, node.args)):
        return node
    if type(node) in _MULTILINEAR:
        return _linear(_MULTILINEAR[type(node)], *node.args)
    if isinstance(node, Head | Last):
        return _pick(node.func, node.args[0])
    if isinstance(node, Entry | Roll):
        return _moved(node.func, *node.args)
    return node


def _is_shifted(value: sp.Expr) -> bool:
    """Whether a scalar is added to something sized by rows; alone, it would lose that size."""
    return ROWS in shape_of(value).axes and any(atom == 1 for _, atom in terms(value))


def _linear(rule: Callable[..., sp.Expr], *arguments: sp.Expr) -> sp.Expr:
    """Apply a rule that is linear in each argument to their terms."""
    return sp.Add(
        *(
            sp.Mul(*(scale for scale, _ in choice)) * rule(*(atom for _, atom in choice))
            for choice in product(*map(terms, arguments))
        )
    )


def _unscale(node: sp.Expr, sign: Sign) -> sp.Expr:
    """Take a scalar out of an inverse or a log determinant, leaving a positive definite matrix."""
    parts = terms(node.args[0])
    if len({atom for _, atom in parts}) != 1:
        return node
    atom, scale = parts[0][1], sp.Add(*(scale for scale, _ in parts))
    size, identity = shape_of(node.args[0]).length, IDENTITIES.get(shape_of(atom))
    side = sign(atom) or (-1 if scale.could_extract_minus_sign() else 1)
    scale *= side
    if isinstance(node, Inv):
        if isinstance(atom, Inv):
            return atom.args[0] * side / scale
        return (atom * side if atom == identity else Inv(side * atom)) / scale
    if isinstance(atom, Inv):
        return size * sp.log(scale) - LogDet(atom.args[0])
    return size * sp.log(scale) + (0 if atom == identity else LogDet(side * atom))


def _pick(part: type[Operation], vector: sp.Expr) -> sp.Expr:
    """Push Head or Last through whatever acts entry by entry."""
    if shape_of(vector) is Shape.SCALAR:
        return vector
    if isinstance(vector, Append):
        return vector.args[part is Last]
    if isinstance(vector, CumSum) and part is Last:
        return _linear(lambda atom: _total(atom, DIMENSION), vector.args[0])
    if isinstance(vector, Operation) or not vector.args:
        return part(vector)
    return vector.func(*(_pick(part, argument) for argument in vector.args))


def _moved(kind: type[Operation], value: sp.Expr, *places: sp.Expr) -> sp.Expr:
    """Push Entry or Roll through whatever acts entry by entry."""
    if shape_of(value) is Shape.SCALAR or (kind is Roll and places == (0,)):
        return value
    if isinstance(value, Roll) and kind is Roll:
        return _moved(Roll, value.args[0], value.args[1] + places[0])
    if isinstance(value, Operation) or not value.args:
        return kind(value, *places)
    return value.func(*(_moved(kind, argument, *places) for argument in value.args))


def _total(atom: sp.Expr, length: sp.Expr) -> sp.Expr:
    if atom == 1:
        return length
    if atom.has(Append) and length == DIMENSION:
        head, last = _pick(Head, atom), _pick(Last, atom)
        if not head.has(Head):
            return _linear(lambda entry: _total(entry, length - 1), head) + last
    if length == DIMENSION - 1 and not atom.atoms(ShortVector, Roll, OfBlock):
        whole = _lengthened(atom)
        return _linear(lambda entry: _total(entry, DIMENSION), whole) - _pick(Last, whole)
    pair = (atom.base, atom.base) if atom.is_Pow and atom.exp == 2 else sp.Mul.make_args(atom)
    if len(pair) == 2 and any(isinstance(vector, MatVec) for vector in pair):
        return _bilinear(*pair)
    if len(pair) == 2 and any(isinstance(matrix, MatMul | Outer) for matrix in pair):
        return _linear(_trace, _matmul(transpose(pair[0]), pair[1]))
    across = [factor for factor in sp.Mul.make_args(atom) if isinstance(factor, Across)]
    if across:
        rest = across[0].args[0] * _linear(_row_totals, atom / across[0])
        return _linear(lambda entry: _total(entry, ROWS), rest)
    if isinstance(atom, RowTotals):
        return Total(atom.args[0], ROWS * DIMENSION)
    return Total(atom, length)


def _lengthened(short: sp.Expr) -> sp.Expr:
    """The whole vector whose head this is."""
    if isinstance(short, Head):
        return short.args[0]
    return short.func(*map(_lengthened, short.args)) if shape_of(short).rank else short


def _bilinear(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    """u'Av with every matrix on one side, the same whichever way it was written."""

    def moved(u: sp.Expr, v: sp.Expr) -> sp.Expr:
        while isinstance(u, MatVec):
            u, v = u.args[1], _linear(_matvec, transpose(u.args[0]), v)
        return _linear(lambda atom: Total(atom, shape_of(u * v).length), u * v)

    return min(moved(left, right), moved(right, left), key=sp.default_sort_key)


def _cancels(left: sp.Expr, right: sp.Expr) -> int:
    """1 or -1 if the product of two matrices is that multiple of the identity, and otherwise 0."""
    for a, b in ((left, right), (right, left)):
        if isinstance(a, Inv) and a.args[0] in (b, -b):
            return 1 if a.args[0] == b else -1
    return 0


def _matvec(matrix: sp.Expr, vector: sp.Expr) -> sp.Expr:
    if matrix in IDENTITIES.values():
        return vector
    if isinstance(matrix, Diag):
        return matrix.args[0] * vector
    if isinstance(matrix, Outer):
        return matrix.args[0] * _total(matrix.args[1] * vector, shape_of(matrix).length)
    if isinstance(matrix, MatMul):
        for factor in matrix.args[::-1]:
            vector = _linear(_matvec, factor, vector)
        return vector
    if isinstance(vector, MatVec) and (side := _cancels(matrix, vector.args[0])):
        return side * vector.args[1]
    return MatVec(matrix, vector)


def _matmul(*atoms: sp.Expr) -> sp.Expr:
    word = [f for atom in atoms for f in (atom.args if isinstance(atom, MatMul) else [atom])]
    word = [factor for factor in word if factor not in IDENTITIES.values()]
    for i, factor in enumerate(word):
        if isinstance(factor, Outer) and len(word) > 1:
            left = _linear(_matvec, _matmul(*word[:i]), factor.args[0])
            right = _linear(_matvec, transpose(_matmul(*word[i + 1 :])), factor.args[1])
            return _linear(Outer, left, right)
        if i and (side := _cancels(word[i - 1], factor)):
            return side * _matmul(*word[: i - 1], IDENTITIES[shape_of(factor)], *word[i + 1 :])
    return MatMul(*word) if len(word) > 1 else (*word, *atoms, IDENTITY)[0]


def _trace(atom: sp.Expr) -> sp.Expr:
    if atom in IDENTITIES.values():
        return shape_of(atom).length
    if isinstance(atom, Outer | Diag):
        return _total(sp.Mul(*atom.args), shape_of(atom).length)
    if not isinstance(atom, MatMul):
        return Trace(atom)
    word = atom.args
    if side := _cancels(word[0], word[-1]):
        return side * _linear(_trace, _matmul(IDENTITIES[shape_of(word[0])], *word[1:-1]))
    if len(word) == 2 and not shape_of(word[0]).is_square:
        flat = (m if shape_of(m) is Shape.RECTANGLE else transpose(m) for m in word)
        return Total(sp.Mul(*flat), ROWS * DIMENSION)
    turns = [way[i:] + way[:i] for way in (word, transpose(atom).args) for i in range(len(word))]
    return Trace(min((MatMul(*turn) for turn in turns), key=sp.default_sort_key))


def _row_totals(atom: sp.Expr) -> sp.Expr:
    across = [factor for factor in sp.Mul.make_args(atom) if isinstance(factor, Across)]
    if across:
        return across[0].args[0] * _row_totals(atom / across[0])
    return DIMENSION if atom == 1 else RowTotals(atom)


def _across(atom: sp.Expr) -> sp.Expr:
    return atom if atom == 1 else Across(atom)


_MULTILINEAR: dict[type, Callable[..., sp.Expr]] = {
    MatVec: _matvec,
    MatMul: _matmul,
    Outer: Outer,
    Transpose: transpose,
    RowTotals: _row_totals,
    Across: _across,
    CumSum: CumSum,
    Trace: _trace,
}
