"""Moments of the data, where they can be read off the derivatives of F."""

from dataclasses import dataclass

import sympy as sp

from expfam_generator.algebra.conditions import Structure
from expfam_generator.algebra.normalise import terms
from expfam_generator.algebra.special import LogGamma
from expfam_generator.algebra.tensors import (
    IDENTITY,
    ROWS,
    Diag,
    Diagonal,
    Hadamard,
    Head,
    MatVec,
    Outer,
    Shape,
    Total,
    Trace,
    inner,
    shape_of,
    total,
)
from expfam_generator.card.model import Card
from expfam_generator.derive.model import Blocks, SymmetricMap
from expfam_generator.derive.polish import polish
from expfam_generator.derive.simplifier import Simplifier


@dataclass(frozen=True)
class Moments:
    """Means of whatever is affine in t, and of the square of a block."""

    card: Card
    expectation: Blocks  # in the source parameters
    hess_F: SymmetricMap  # in theta
    simplifier: Simplifier

    def mean(self) -> Blocks | None:
        """The mean of each part of the data. That of an angle follows from `resultant`."""
        if self._is_angle():
            return None
        if self.card.mean is not None:
            return self.card.mean
        means = [self._mean_of(part.symbol) for part in self.card.data]
        return None if None in means else tuple(means)

    def variance(self) -> sp.Expr | None:
        """The variance of scalar data, or the covariance of vector data."""
        if self._is_angle() or len(self.card.data) > 1:
            return None
        given = self.card.variance
        return self._variance_of(self.card.data[0].symbol) if given is None else given

    def resultant(self) -> Blocks | None:
        """E[cos(x)] and E[sin(x)] of an angle."""
        if not self._is_angle():
            return None
        means = [self._mean_of(function(self.card.data[0].symbol)) for function in (sp.cos, sp.sin)]
        return None if None in means else tuple(means)

    def _is_angle(self) -> bool:
        domains = [(part.domain.structure, part.domain.shape) for part in self.card.data]
        return domains == [(Structure.CIRCLE, Shape.SCALAR)]

    def mean_k(self) -> sp.Expr | None:
        """E[k(x)]."""
        data = [part.symbol for part in self.card.data]
        result = sp.S.Zero
        for term in sp.Add.make_args(sp.expand_mul(self.simplifier.tidy(self.card.k), deep=False)):
            scale, atom = term.as_independent(*data, as_Add=False)
            mean = atom if atom.is_number else self._mean_of(atom)
            if mean is None and (mean := self._mean_of_square(atom)) is None:
                return None
            result += scale * mean
        return result

    def gamma_terms(self) -> Blocks | None:
        """(c, u, a, v, b), if k = c + u lgamma(a + total(x)) + v total(lgamma(b + x)) and t = x.

        The generating function of such counts gives the mean of k as one integral.
        """
        x, domain = self.card.data[0].symbol, self.card.data[0].domain
        if (
            self.card.data[1:]
            or self.card.t != (x,)
            or domain.shape is not Shape.VECTOR
            or domain.lower != 0
        ):
            return None
        constant, rest = sp.expand_mul(self.simplifier.tidy(self.card.k)).as_independent(
            x, as_Add=True
        )
        found = dict.fromkeys((total(x), x), (sp.S.Zero, sp.S.One))
        for term in sp.Add.make_args(rest):
            weight, atom = term.as_independent(x, as_Add=False)
            call = atom.args[0] if isinstance(atom, Total) else atom
            if not isinstance(call, LogGamma):
                return None
            offset, count = call.args[0].as_independent(x, as_Add=True)
            plain = shape_of(offset) is Shape.SCALAR and self.simplifier.sign(offset) == 1
            if not plain or count not in found or found[count][0] != 0:
                return None
            found[count] = (weight, offset)
        return (constant, *found[total(x)], *found[x])

    def _block(self, atom: sp.Expr) -> tuple[int, sp.Expr, sp.Expr] | None:
        """The index i, scale and offset for which t[i] = scale * atom + offset."""
        data = [part.symbol for part in self.card.data]
        wanted = [atom]
        if atom in data and self.card.data[0].domain.structure is Structure.SIMPLEX:
            wanted.append(Head(atom))
        for i, block in enumerate(self.card.t):
            offset, rest = self.simplifier.tidy(block).as_independent(*data, as_Add=True)
            scale, core = rest.as_independent(*data, as_Add=False)
            if core in wanted and shape_of(scale) is Shape.SCALAR:
                return i, scale, offset
        return None

    def _mean_of(self, atom: sp.Expr) -> sp.Expr | None:
        if (found := self._block(atom)) is None:
            return None
        i, scale, offset = found
        return self._finish((self.expectation[i] - offset) / scale)

    def _variance_of(self, atom: sp.Expr) -> sp.Expr | None:
        if (found := self._block(atom)) is None or shape_of(atom).rank == 2:
            return None
        i, scale, _ = found
        step = self.hess_F.steps[i]
        still = {other: sp.S.Zero for other in self.hess_F.steps if other != step}
        image = self.hess_F.image[i].xreplace({**still, **self.card.natural}) / scale**2
        if shape_of(step) is Shape.SCALAR:
            return self._finish(image.xreplace({step: sp.S.One}))
        if shape_of(step) is Shape.COLUMN or image.has(ROWS):
            return None
        whole = sp.Symbol.__new__(type(atom), "@step", real=True)
        image = self._finish(self.simplifier.tidy(image).xreplace({step: whole}))
        if image is None:
            return None
        image = image.replace(Total, lambda entries, _: Total(entries, Shape.VECTOR.length))
        matrix = matrix_of(self.simplifier.tidy(image), whole)
        return None if matrix is None else self.simplifier.tidy(matrix)

    def _mean_of_square(self, atom: sp.Expr) -> sp.Expr | None:
        x = next((v.symbol for v in self.card.data if atom == inner(v.symbol, v.symbol)), None)
        if x is None or shape_of(x).rank == 2:
            return None
        mean, variance = self._mean_of(x), self._variance_of(x)
        if mean is None or variance is None:
            return None
        return inner(mean, mean) + (Trace(variance) if shape_of(x).rank else variance)

    def _finish(self, moment: sp.Expr) -> sp.Expr | None:
        """Simplify; a moment of a simplex's head holds for its last entry too, by symmetry."""
        whole = self.simplifier.tidy(moment) if not moment.has(Head) else moment
        return polish(whole.replace(Head, lambda vector: vector))


def diagonal_of(matrix: sp.Expr) -> sp.Expr:
    """The diagonal, without forming a matrix that is made of vectors. It may be a scalar."""
    if matrix.is_Add:
        return sp.Add(*map(diagonal_of, matrix.args))
    if matrix.is_Mul:
        return sp.Mul(*map(diagonal_of, matrix.args))
    if shape_of(matrix) is Shape.SCALAR:
        return matrix
    if matrix == IDENTITY:
        return sp.S.One
    if isinstance(matrix, Outer | Diag):
        return sp.Mul(*matrix.args)
    if isinstance(matrix, Hadamard):
        return sp.Mul(*map(diagonal_of, matrix.args))
    return Diagonal(matrix)


def matrix_of(image: sp.Expr, step: sp.Symbol) -> sp.Expr | None:
    """The matrix that takes a vector `step` to `image`, if one is found."""
    parts = [_matrix_of(scale, vector, step) for scale, vector in terms(image)]
    return None if None in parts else sp.Add(*parts)


def _matrix_of(scale: sp.Expr, vector: sp.Expr, step: sp.Symbol) -> sp.Expr | None:
    """The matrix M for which scale * vector = M step."""
    if scale.has(step):
        sums = [part for part in scale.atoms(Total) if part.has(step)]
        row = sums[0].args[0] / step
        if len(sums) > 1 or row.has(step) or Shape.SCALAR in (shape_of(row), shape_of(vector)):
            return None
        return scale.xreplace({sums[0]: sp.S.One}) * Outer(vector, row)
    if isinstance(vector, MatVec) and vector.args[1] == step:
        return scale * vector.args[0]
    diagonal = vector / step
    return None if diagonal.has(step) else scale * (IDENTITY if diagonal == 1 else Diag(diagonal))
