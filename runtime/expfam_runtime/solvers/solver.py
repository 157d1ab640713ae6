"""The order in which the iterations are tried, from the cheapest."""

from collections.abc import Sequence

import numpy as np

from expfam_runtime.arithmetic.balls.arithmetic import BALLS
from expfam_runtime.arithmetic.derived import DerivedOperations
from expfam_runtime.arithmetic.floats import FLOATS
from expfam_runtime.arithmetic.interface import Array, Mask, Rung, Value
from expfam_runtime.compiler.traced import graph_of
from expfam_runtime.parallel.blocks import rows_per_block
from expfam_runtime.solvers import newton, traced
from expfam_runtime.solvers.ascent import best_start
from expfam_runtime.solvers.iteration import Outcome, iterate, sidestepped
from expfam_runtime.solvers.problem import Known, Objective, Problem, Step, Unknown
from expfam_runtime.solvers.restarts import restart

# With its starts, each row is some thousands of numbers.
_RESTARTED_AT_ONCE = 32


def solve(
    xp: Rung,
    step: Step,
    unknowns: Sequence[Unknown],
    known: Sequence[Known],
    objective: Objective | None = None,
) -> tuple[Value, ...]:
    """Find the one point at which `step` vanishes, for each entry of the batch.

    `step(xp, *unknowns, *known)` returns Newton's step for each unknown or, if `objective` is
    given with the same arguments, the scoring step that climbs it.

    The radius of each root covers the last step and that step's own radius. An entry that does not
    converge at this precision is unknown, or NaN in plain floats.
    """
    plain = xp is FLOATS
    if graph_of([getattr(value, "mid", value) for value, _ in known]):
        return traced.solve(xp, step, unknowns, known)
    with np.errstate(all="ignore"):
        problem = Problem.flatten(FLOATS if plain else xp, step, unknowns, known, objective)
        points, converged = newton.solve_arrays(problem.rounded(FLOATS))
        if not plain:
            return problem.unflatten(sidestepped(problem, _settle(problem, points, converged)))
        rest = np.flatnonzero(~converged)
        if rest.size:
            found = _settle(problem.take(rest).rounded(BALLS), points[rest], converged[rest])
            points[rest] = np.where(np.isfinite(BALLS.radius(found)), BALLS.midpoint(found), np.nan)
        return problem.unflatten(points)


# The solver works in several arithmetics, so it is built on them, and then given to them all.
DerivedOperations.solve = solve  # type: ignore[method-assign, assignment]


def _settle(problem: Problem, points: Array, converged: Mask) -> Value:
    """Polish the rows that converged in floats, and solve the others with safeguards."""
    xp, (count, columns) = problem.xp, problem.shape
    roots = xp.widen(np.full(problem.shape, np.inf), np.inf)  # a NaN would be certain
    solved = np.zeros(count, dtype=bool)

    def record(rows: Value, outcome: Outcome) -> None:
        nonlocal roots
        good = np.flatnonzero(outcome.solved)
        roots = problem.scatter(roots, rows[good], outcome.roots[good])
        solved[rows[good]] = True

    rows = np.flatnonzero(converged)
    if rows.size:
        part = problem if rows.size == count else problem.take(rows)
        record(rows, iterate(part, xp.number(points[rows]), np.full(rows.size, newton.ARRIVAL)))
    rest = np.flatnonzero(~solved)
    # Choosing a start holds some thirty copies of each row.
    block = rows_per_block(8 * columns)
    for rows in np.split(rest, range(block, rest.size, block)) if rest.size else ():
        record(rows, _search(problem.take(rows)))
    return roots


def _search(problem: Problem) -> Outcome:
    """Solve from scratch: as far as float precision sees, then on in the problem's own."""
    xp, (count, columns) = problem.xp, problem.shape
    coarse = problem.rounded(BALLS)
    start = newton.starts(coarse)
    if columns > 1:
        start = best_start(coarse, start)
    outcome = iterate(coarse, BALLS.number(start), np.zeros(count))
    if scalars := columns > 1 and len(problem.blocks) == columns:
        outcome = _with_restarts(coarse, outcome)
    if xp is BALLS:
        return outcome
    reached = np.array(BALLS.midpoint(outcome.reached))
    # A row that floats could not move at all may be too narrow for them to have found a start.
    if scalars and (blind := np.flatnonzero((reached == start).all(axis=1))).size:
        reached[blind] = best_start(problem.take(blind), newton.starts(coarse)[blind])
    return iterate(problem, xp.number(reached), np.zeros(count))


def _with_restarts(problem: Problem, outcome: Outcome) -> Outcome:
    roots, solved, reached = outcome
    rest = np.flatnonzero(~solved)
    for first in range(0, rest.size, _RESTARTED_AT_ONCE):
        rows = rest[first : first + _RESTARTED_AT_ONCE]
        points, rested = restart(problem.take(rows))
        if (rows := rows[rested]).size:
            start = problem.xp.number(points[rested])
            again = iterate(problem.take(rows), start, np.full(rows.size, newton.ARRIVAL))
            good = np.flatnonzero(again.solved)
            roots = problem.scatter(roots, rows[good], again.roots[good])
            reached = problem.scatter(reached, rows[good], again.reached[good])
            solved[rows[good]] = True
    return Outcome(roots, solved, reached)
