"""The seeded accuracy sweep: cases over many orders of magnitude, with the oracle's answers."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from expfam_runtime.compiler.kernel import LONGEST_UNROLLED, compiling
from expfam_runtime.parallel.blocks import BLOCK_ELEMENTS

from . import members, oracles
from .members import Level

OPERATIONS = ("logpdf", "kl", "entropy", "fit")
TOLERANCE = 1e-10
# On NumPy, few doubtful entries go straight to Arb; this many go through double-double first.
BULK = 512
# So many numbers are cut into blocks for the threads, and whole ones go through a table.
LONG = 3 * BLOCK_ELEMENTS + 5
# Vectors of this length are no longer unrolled, and matrices are factorised by LAPACK.
ROLLED = LONGEST_UNROLLED + 2
_ROWS = 12
_SMALL_DIMENSIONS = (3, 2, 3, 5, 3, 2, ROLLED)
# The dimension sets the order of a Bessel function, so directions are tried in large ones too.
_LARGE_DIMENSIONS = (3, 2, 1000, 50, 4, 301, 3)


@dataclass(frozen=True)
class Case:
    """One question. The argument is a point, another member's parameters, data, or None."""

    name: str
    operation: str
    parameters: dict
    argument: object = None

    def expected(self):
        """The oracle's answer."""
        if self.operation == "fit":
            return oracles.fit(self.name, self.argument, **self.fixed)
        arguments = () if self.argument is None else (self.argument,)
        return getattr(oracles, self.operation)(self.name, self.parameters, *arguments)

    @property
    def fixed(self):
        return members.fixed_of(self.name, self.parameters)

    def __str__(self):
        """The call, as Python that can be pasted."""
        if self.operation == "fit":
            return f"ef.{self.name}.fit({_literal(self.argument)}, {_keywords(self.fixed)})"
        member = f"ef.{self.name}({_keywords(self.parameters)})"
        if self.operation == "kl":
            return f"ef.kl({member}, ef.{self.name}({_keywords(self.argument)}))"
        return f"{member}.{self.operation}({_literal(self.argument)})"


def _literal(value):
    return "" if value is None else repr(np.asarray(value).tolist())


def _keywords(parameters):
    return ", ".join(f"{key}={_literal(value)}" for key, value in parameters.items())


def _arguments(name, operation, member, ordinary, rng, level, d):
    if operation == "entropy":
        return [None]
    if operation == "fit":
        return [members.observations(name, member, rng, _ROWS)]
    other = members.draw_other(name, ordinary, rng, level, d)
    if operation == "logpdf":
        return [members.observations(name, source, rng, 1)[0] for source in (member, other)]
    if member is not ordinary:
        return [other, *members.limit_members(name, ordinary)]
    near = members.nudged(name, member, 10 ** -rng.uniform(2, 14), rng)
    return [other, near, *members.limit_members(name, other)[:1]]


def cases(name, operation, rounds, dimensions=None):
    """Pairs of a case and its answer, about one wide or extreme member in each round.

    Every sixth round, from the first, takes an ordinary member and the limit members instead.
    """
    dimensions = dimensions or (
        _LARGE_DIMENSIONS if name == "VonMisesFisher" else _SMALL_DIMENSIONS
    )
    levels = (Level.ORDINARY, Level.EXTREME, Level.WIDE, Level.EXTREME, Level.WIDE, Level.EXTREME)
    found = []
    for index, (level, d) in enumerate(islice(zip(cycle(levels), cycle(dimensions)), rounds)):
        rng = members.seeded(name, operation, index)
        inner = members.draw_parameters(name, rng, level, d)
        limits = members.limit_members(name, inner) if level == Level.ORDINARY else []
        for member in (inner, *limits):
            for argument in _arguments(name, operation, member, inner, rng, level, d):
                case = Case(name, operation, member, argument)
                try:
                    found.append((case, case.expected()))
                except oracles.NoEstimate:
                    continue
    return found


def error(got, expected):
    """The relative error of a value, or the largest among an estimate's parameters."""
    if isinstance(expected, dict):
        return max(oracles.relative_error(got[key], value) for key, value in expected.items())
    return oracles.relative_error(got, expected)


def answer(ef, case):
    """What expfam says."""
    family = ef.FAMILIES[case.name]
    if case.operation == "fit":
        estimate = family.fit(case.argument, **case.fixed)
        return {key: getattr(estimate, key) for key in members.RECIPES[case.name].free}
    member = family(**case.parameters)
    if case.operation == "kl":
        return ef.kl(member, family(**case.argument))
    return member.entropy() if case.operation == "entropy" else member.logpdf(case.argument)


def _repeated(rows, length=BULK):
    rows = np.asarray(rows)
    return np.tile(rows, (-(-length // len(rows)),) + (1,) * (rows.ndim - 1))


def answer_in_bulk(ef, case, long=False):
    """What expfam says when one member meets many copies of the point, or of the data."""
    rows = case.argument if case.operation == "fit" else [case.argument]
    rows = _repeated(rows, LONG // np.size(rows[0]) + 1 if long else BULK)
    got = answer(ef, Case(case.name, case.operation, case.parameters, rows))
    return got if case.operation == "fit" else got[-1]


def answers_in_batches(ef, batch, layout="batch"):
    """What expfam says when cases of one dimension are members of one batch.

    A "long" batch spans several blocks. In a "grid", each member meets a row of arguments.
    """
    groups = defaultdict(list)
    for index, case in enumerate(batch):
        groups[case.parameters.get("d"), *map(np.shape, case.parameters.values())].append(index)
    answers = np.empty(len(batch))
    for indices in groups.values():
        first = batch[indices[0]]
        chosen = [batch[i] for i in indices]
        largest = max(map(np.size, first.parameters.values()))
        length = {"batch": BULK, "long": LONG // largest + 1, "grid": len(chosen)}[layout]
        if first.argument is None and ef.FAMILIES[first.name].definition.entropy is None:
            length = 32  # It is a sum or an integral for each member.

        def spread(values, across=1):
            tiled = _repeated(values, length)  # noqa: B023
            return np.repeat(tiled[:, None], across, 1) if layout == "grid" else tiled

        stacked = members.stacked([case.parameters for case in chosen])
        parameters, argument = {key: spread(value) for key, value in stacked.items()}, None
        if first.operation == "logpdf":
            argument = spread([case.argument for case in chosen], 40)
        elif first.operation == "kl":
            others = members.stacked([case.argument for case in chosen])
            argument = {key: spread(value, 40) for key, value in others.items()}
        got = answer(ef, Case(first.name, first.operation, parameters, argument))
        answers[indices] = (got[:, -1] if layout == "grid" else got)[-len(indices) :]
    return answers


def _attempt(function, *arguments):
    try:
        return function(*arguments)
    except Exception as failure:  # one refusal must not hide the other cases
        return failure


def _ways(ef, batch, long):
    operation, ways = batch[0].operation, {"alone": [_attempt(answer, ef, case) for case in batch]}
    for way in ("in bulk", "in a long array")[: 1 + long] if operation in ("logpdf", "fit") else ():
        ways[way] = [_attempt(answer_in_bulk, ef, case, way != "in bulk") for case in batch]
    for layout in ("batch", "long", "grid")[: 3 if long else 1] if operation != "fit" else ():
        got = _attempt(answers_in_batches, ef, batch, layout)
        ways[f"in a {layout}"] = [got] * len(batch) if isinstance(got, Exception) else got
    return ways


def outcomes(ef, pairs, long=True):
    """For each case, expfam's worst relative error over the ways of asking, and its description.

    Each way is tried in machine code and on NumPy. The `long` ones take most of the time.
    """
    batch, ways = [case for case, _ in pairs], {}
    for on, engine in ((True, "compiled"), (False, "on NumPy")):
        with compiling(on):
            ways |= {f"{way}, {engine},": got for way, got in _ways(ef, batch, long).items()}
    results = []
    for index, (case, expected) in enumerate(pairs):
        got = {way: values[index] for way, values in ways.items()}
        errors = {
            way: np.inf if isinstance(value, Exception) else error(value, expected)
            for way, value in got.items()
        }
        way = max(errors, key=errors.get)
        text = f"{case} {way} gave {got[way]!r}, not {expected!r}"
        results.append((errors[way], text))
    return results
