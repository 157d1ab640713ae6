"""Expand the tensor operations over sums and scalar factors, so that equal things look equal."""

from collections.abc import Callable
from itertools import product

import sympy as sp

from expfam_generator.algebra.integrals import OfBlock
from expfam_generator.algebra.tensors import (
    DIMENSION,
    IDENTITY,
    Append,
    CumSum,
    Diag,
    Entry,
    Head,
    Inv,
    Last,
    LogDet,
    MatMul,
    MatVec,
    Operation,
    Outer,
    Roll,
    Shape,
    ShortVector,
    Total,
    Trace,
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
    """The transpose. Symbols, inverses and diagonals are symmetric."""
    if isinstance(matrix, Outer):
        return Outer(*matrix.args[::-1])
    if isinstance(matrix, MatMul):
        return MatMul(*map(transpose, matrix.args[::-1]))
    if shape_of(matrix) is Shape.MATRIX and (matrix.is_Add or matrix.is_Mul):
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
    if type(node) in _MULTILINEAR:
        return _linear(_MULTILINEAR[type(node)], *node.args)
    if isinstance(node, Head | Last):
        return _pick(node.func, node.args[0])
    if isinstance(node, Entry | Roll):
        return _moved(node.func, *node.args)
    return node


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
    side = sign(atom) or (-1 if scale.could_extract_minus_sign() else 1)
    scale *= side
    if isinstance(node, Inv):
        if isinstance(atom, Inv):
            return atom.args[0] * side / scale
        return (IDENTITY * side if atom == IDENTITY else Inv(side * atom)) / scale
    if isinstance(atom, Inv):
        return DIMENSION * sp.log(scale) - LogDet(atom.args[0])
    return DIMENSION * sp.log(scale) + (0 if atom == IDENTITY else LogDet(side * atom))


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
    if length != DIMENSION and not atom.atoms(ShortVector, Roll, OfBlock):
        whole = atom.replace(Head, lambda vector: vector)
        return _linear(lambda entry: _total(entry, DIMENSION), whole) - _pick(Last, whole)
    pair = (atom.base, atom.base) if atom.is_Pow and atom.exp == 2 else sp.Mul.make_args(atom)
    if len(pair) == 2 and any(isinstance(vector, MatVec) for vector in pair):
        return _bilinear(*pair)
    return Total(atom, length)


def _bilinear(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    """u'Av with every matrix on one side, the same whichever way it was written."""

    def moved(u: sp.Expr, v: sp.Expr) -> sp.Expr:
        while isinstance(u, MatVec):
            u, v = u.args[1], _linear(_matvec, transpose(u.args[0]), v)
        return _linear(lambda atom: Total(atom, DIMENSION), u * v)

    return min(moved(left, right), moved(right, left), key=sp.default_sort_key)


def _cancels(left: sp.Expr, right: sp.Expr) -> int:
    """1 or -1 if the product of two matrices is that multiple of the identity, and otherwise 0."""
    for a, b in ((left, right), (right, left)):
        if isinstance(a, Inv) and a.args[0] in (b, -b):
            return 1 if a.args[0] == b else -1
    return 0


def _matvec(matrix: sp.Expr, vector: sp.Expr) -> sp.Expr:
    if matrix == IDENTITY:
        return vector
    if isinstance(matrix, Diag):
        return matrix.args[0] * vector
    if isinstance(matrix, Outer):
        return matrix.args[0] * _total(matrix.args[1] * vector, DIMENSION)
    if isinstance(matrix, MatMul):
        for factor in matrix.args[::-1]:
            vector = _linear(_matvec, factor, vector)
        return vector
    if isinstance(vector, MatVec) and (side := _cancels(matrix, vector.args[0])):
        return side * vector.args[1]
    return MatVec(matrix, vector)


def _matmul(*atoms: sp.Expr) -> sp.Expr:
    word = [f for atom in atoms for f in (atom.args if isinstance(atom, MatMul) else [atom])]
    word = [factor for factor in word if factor != IDENTITY]
    for i, factor in enumerate(word):
        if isinstance(factor, Outer) and len(word) > 1:
            left = _linear(_matvec, _matmul(*word[:i]), factor.args[0])
            right = _linear(_matvec, transpose(_matmul(*word[i + 1 :])), factor.args[1])
            return _linear(Outer, left, right)
        if i and (side := _cancels(word[i - 1], factor)):
            return side * _matmul(*word[: i - 1], *word[i + 1 :])
    return MatMul(*word) if len(word) > 1 else word[0] if word else IDENTITY


def _trace(atom: sp.Expr) -> sp.Expr:
    if atom == IDENTITY:
        return DIMENSION
    if isinstance(atom, Outer | Diag):
        return _total(sp.Mul(*atom.args), DIMENSION)
    if not isinstance(atom, MatMul):
        return Trace(atom)
    word = atom.args
    if side := _cancels(word[0], word[-1]):
        return side * _linear(_trace, _matmul(*word[1:-1]))
    turns = [way[i:] + way[:i] for way in (word, transpose(atom).args) for i in range(len(word))]
    return Trace(min((MatMul(*turn) for turn in turns), key=sp.default_sort_key))


_MULTILINEAR: dict[type, Callable[..., sp.Expr]] = {
    MatVec: _matvec,
    MatMul: _matmul,
    Outer: Outer,
    CumSum: CumSum,
    Trace: _trace,
}
