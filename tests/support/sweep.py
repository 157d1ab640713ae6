"""The seeded accuracy sweep: cases over many orders of magnitude, with the oracle's answers."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from . import members, oracles
from .members import Level

OPERATIONS = ("logpdf", "kl", "entropy", "fit")
TOLERANCE = 1e-10
# Few doubtful entries go straight to ball arithmetic; this many go through double-double first.
BULK = 512
_ROWS = 12
_SMALL_DIMENSIONS = (3, 2, 3, 5)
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


def cases(name, operation, rounds):
    """Pairs of a case and its answer, about one wide or extreme member in each round.

    Every sixth round, from the first, takes an ordinary member and the limit members instead.
    """
    dimensions = _LARGE_DIMENSIONS if name == "VonMisesFisher" else _SMALL_DIMENSIONS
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


def answer_in_bulk(ef, case):
    """What expfam says when one member meets many copies of the point, or of the data."""
    rows = case.argument if case.operation == "fit" else [case.argument]
    got = answer(ef, Case(case.name, case.operation, case.parameters, _repeated(rows)))
    return got if case.operation == "fit" else got[-1]


def answers_in_batches(ef, batch):
    """What expfam says when cases of one dimension are members of one large batch."""
    groups = defaultdict(list)
    for index, case in enumerate(batch):
        groups[tuple(np.shape(value) for value in case.parameters.values())].append(index)
    answers = np.empty(len(batch))
    for indices in groups.values():
        first = batch[indices[0]]
        # An entropy may be a sum or an integral for each member.
        chosen = [batch[i] for i in _repeated(indices, 32 if first.argument is None else BULK)]
        arguments = [case.argument for case in chosen]
        join = {"kl": members.stacked, "logpdf": np.array, "entropy": lambda _: None}
        parameters = members.stacked([case.parameters for case in chosen])
        whole = Case(first.name, first.operation, parameters, join[first.operation](arguments))
        answers[indices] = answer(ef, whole)[-len(indices) :]
    return answers


def _attempt(function, *arguments):
    try:
        return function(*arguments)
    except Exception as failure:  # one refusal must not hide the other cases
        return failure


def outcomes(ef, pairs):
    """For each case, expfam's worst relative error over the ways of asking, and its description."""
    batch = [case for case, _ in pairs]
    ways = {"alone": [_attempt(answer, ef, case) for case in batch]}
    if batch[0].operation in ("logpdf", "fit"):
        ways["in bulk"] = [_attempt(answer_in_bulk, ef, case) for case in batch]
    if batch[0].operation != "fit":
        batched = _attempt(answers_in_batches, ef, batch)
        ways["in a batch"] = [batched] * len(batch) if isinstance(batched, Exception) else batched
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
