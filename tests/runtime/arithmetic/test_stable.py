"""The gaps keep their bounds, and each stable formula equals the one that it stands for."""

import mpmath as mp
import numpy as np
import pytest

import expfam as ef
from expfam_runtime.arithmetic import BALLS, FLOATS, trapping
from support import members

GAPS = {
    "log_gap": lambda a, b: b / a - 1 - mp.log(b / a),
    "xlogx_gap": lambda a, b: a * mp.log(a / b) - a + b,
    "power_gap": lambda a, b: (b / a) ** 2 - 1 - 2 * mp.log(b / a),
}


@pytest.mark.parametrize("name", GAPS)
@pytest.mark.parametrize("offset", [0, 0.1])
def test_the_error_of_a_gap_shrinks_with_the_distance(name, offset):
    rng = np.random.default_rng(0)
    a = 10 ** rng.uniform(-3, 3, 300)
    b = a * np.exp(rng.normal(size=300) * 10 ** rng.uniform(-15, 1, 300))
    with trapping():
        pair = [(BALLS.number(u) + offset) / 3 + offset for u in (a, b)]
        result = getattr(BALLS, name)(*pair, *[2] * (name == "power_gap"))
    with mp.workdps(90):
        exact = [
            GAPS[name](*((mp.mpf(u) + offset) / 3 + offset for u in pair))
            for pair in zip(a, b, strict=True)
        ]
        errors = np.array(abs(np.array(exact) - result.mid), float)
    assert (errors <= BALLS.radius(result)).all()
    apart = abs(pair[1].mid / pair[0].mid - 1) > 1e-4
    assert (BALLS.radius(result) < 1e-10 * result.mid)[apart].all()


@pytest.mark.parametrize("name", members.NAMES)
def test_stable_formulas_equal_the_plain_ones(name):
    rng, family = members.seeded(name, "stable"), ef.FAMILIES[name]
    definition, first = family.definition, members.draw_parameters(name, rng)
    second, p = members.draw_other(name, first, rng), family(**first)
    # A count of 0 needs 0 log(0) = 0, which plain floats lack.
    values = {**p.context, "x": members.observations(name, first, rng, 50).mean(axis=0)}
    values |= {f"{k}_{tag}": v for tag, m in (("p", first), ("q", second)) for k, v in m.items()}
    values = {key: FLOATS.number(value) for key, value in values.items() if value is not None}
    if definition.support.rank == 1 and "direction" in first:
        values["x"] /= np.linalg.norm(values["x"])
    values |= zip(
        definition.theta, definition.source_to_natural.within(FLOATS, values), strict=True
    )
    for forms in (definition.stable.regular, definition.stable.asymptotic):
        for field, formula in forms.items():
            plain = getattr(definition, field).within(FLOATS, values)
            np.testing.assert_allclose(formula.within(FLOATS, values), plain, rtol=1e-10)
