"""The rules for input, each over all families."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import expfam as ef
from expfam_runtime.core.sizes import RECTANGLE
from support import members, oracles
from support.catalog import Example, every_family, families, has_limits, is_discrete, is_univariate


def outside_points(example):
    return [move(example.data[0]) for move in members.RECIPES[example.name].outside]


def with_nan(x):
    x = np.array(x)
    x.flat[-1] = np.nan
    return x


class TestContainersAndTypes:
    @every_family
    def test_lists_are_accepted(self, name):
        example = Example(name)
        lists = {key: np.asarray(value).tolist() for key, value in example.parameters.items()}
        got = example.family(**lists).logpdf(example.data.tolist())
        assert_array_equal(got, example.member.logpdf(example.data), strict=True)
        example.assert_same(example.fit(example.data.tolist()), example.fit(example.data), rtol=0)

    @families(lambda name: Example(name).data.ndim <= 2)
    def test_pandas_objects_are_accepted(self, name):
        pandas = pytest.importorskip("pandas")
        example = Example(name)
        x, index = example.data, np.arange(60)[::-1]
        table = (pandas.Series if x.ndim == 1 else pandas.DataFrame)(x, index=index)
        weights = pandas.Series(index + 1, index=index)
        assert_allclose(example.member.logpdf(table), example.member.logpdf(x), strict=True)
        example.assert_same(example.fit(table, weights=weights), example.fit(x, weights=index + 1))

    @every_family
    def test_single_precision_is_computed_in_double(self, name):
        example = Example(name)
        narrow = {key: np.asarray(v, np.float32) for key, v in example.parameters.items()}
        x = example.data.astype(np.float32)
        member = example.family(**narrow)
        for key in example.free:
            assert getattr(member, key).dtype == np.float64
        got = member.logpdf(x)
        assert got.dtype == np.float64
        # A point of a simplex or a sphere is off it by a float32 rounding, which shows.
        constrained = "Dirichlet" in name or name in (
            "VonMisesFisher",
            "Categorical",
            "Multinomial",
        )
        expected = oracles.logpdf(name, narrow, x[0])
        assert got[0] == pytest.approx(expected, rel=1e-5 if constrained else 1e-10)

    @families(is_discrete)
    @pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint64, np.float16])
    def test_counts_may_have_any_type(self, name, dtype):
        example = Example(name)
        x = example.data
        assert_array_equal(example.member.logpdf(x.astype(dtype)), example.member.logpdf(x))
        example.assert_same(example.fit(x.astype(dtype)), example.fit(x), rtol=0)

    @families(lambda name: is_univariate(name) and not is_discrete(name))
    def test_integers_do_not_overflow(self, name):
        member = Example(name).member
        for x in (np.array([1, 100, 127], np.int8), np.array([3_100_000_000, 5 * 10**18])):
            assert_array_equal(member.logpdf(x), member.logpdf(x.astype(float)), strict=True)

    @every_family
    def test_inputs_are_never_changed(self, name):
        example = Example(name)
        parameters = members.stacked(example.others(3))
        x, weights = example.data, np.arange(60.0)
        theta, eta = (
            [np.array(block) for block in view]
            for view in (example.member.natural, example.member.expectation)
        )
        inputs = [x, weights, *theta, *eta, *parameters.values()]
        copies = [array.copy() for array in inputs]
        batch = example.family(**parameters)
        batch.logpdf(x[:3]), batch.sample(2, rng=0), ef.kl(batch, example.member)
        example.member.pdf(x), example.fit(x), example.fit(x, weights=weights)
        example.family.from_natural(*theta, **example.fixed)
        example.family.from_expectation(*eta, **example.fixed)
        for array, original in zip(inputs, copies, strict=True):
            assert_array_equal(array, original)
            assert array.flags.writeable


class TestBadParameters:
    @every_family
    def test_a_value_outside_the_domain_is_named(self, name):
        example = Example(name)
        cases = members.invalid_members(name, example.parameters)
        for key, value in example.parameters.items():
            cases.append((key, example.parameters | {key: with_nan(np.float64(value))}))
            cases.append((key, example.parameters | {key: np.full(np.shape(value), np.inf)}))
        for key, bad in cases:
            for parameters in (bad, members.stacked([example.parameters, bad])):
                with pytest.raises(ValueError, match=rf"\b{key}\b.* must "):
                    example.family(**parameters)

    @families(lambda name: len(members.RECIPES[name].kinds) > 1)
    def test_batches_that_do_not_broadcast_are_named(self, name):
        example = Example(name)
        (first, a), (second, b), *_ = example.parameters.items()
        clash = {first: np.stack([a] * 4), second: np.stack([b] * 5)}
        with pytest.raises(ValueError, match=rf"\b({first}|{second})\b"):
            example.family(**example.parameters | clash)

    @families(lambda name: any(np.ndim(v) for v in Example(name).parameters.values()))
    def test_a_wrong_rank_or_dimension_is_named(self, name):
        example = Example(name)
        tensors = [
            key for key in example.family.definition.domains if np.ndim(example.parameters[key])
        ]
        larger = members.draw_parameters(name, example.rng, d=4)
        for key in tensors:
            # Of two dimensions that differ, the later parameter's is the one at fault.
            grown = np.shape(larger[key]) != np.shape(example.parameters[key])
            wrong = [1.0] + [larger[key]] * (grown and key != tensors[0])
            square = example.family.definition.domains[key].rank is not RECTANGLE
            wrong += [np.eye(3, 4)] * (np.ndim(larger[key]) == 2 and (square or key != tensors[0]))
            for value in wrong:
                with pytest.raises(ValueError, match=rf"\b{key}\b"):
                    example.family(**example.parameters | {key: value})

    @families(lambda name: not is_univariate(name))
    def test_a_point_of_the_wrong_dimension_is_refused(self, name):
        example = Example(name)
        for x in (example.data[0][..., :-1], example.data[0][..., :1], 1.0):
            with pytest.raises(ValueError, match=r"\bx\b"):
                example.member.logpdf(x)


class TestPointsOutsideTheSupport:
    @families(lambda name: members.RECIPES[name].outside)
    def test_they_have_no_density(self, name):
        example = Example(name)
        p, inside = example.member, example.data[0]
        for x in outside_points(example):
            assert p.logpdf(x) == -np.inf
            assert p.pdf(x) == 0
            assert_allclose(p.logpdf([inside, x]), [p.logpdf(inside), -np.inf])

    @every_family
    @pytest.mark.parametrize("infinity", [np.inf, -np.inf])
    def test_infinity_has_no_density(self, name, infinity):
        example = Example(name)
        assert example.member.logpdf(np.full_like(example.data[0], infinity)) == -np.inf

    @every_family
    def test_nan_gives_nan(self, name):
        example = Example(name)
        p, inside = example.member, example.data[0]
        assert np.isnan(p.logpdf(with_nan(inside)))
        assert_allclose(p.logpdf([with_nan(inside), inside]), [np.nan, p.logpdf(inside)])

    @families(lambda name: members.RECIPES[name].outside in (members.NEGATIVE, members.BOUNDED))
    def test_an_end_of_the_support_has_the_limit(self, name):
        example = Example(name)
        ends = [0.0, 1.0] if members.RECIPES[name].outside == members.BOUNDED else [0.0]
        shapes = [key for key in ("shape", "alpha", "beta", "df") if key in example.parameters]
        for value in (0.25, 0.5, 1.0, 2.0, 3.0)[2 * (name == "Erlang") :]:
            parameters = example.parameters | dict.fromkeys(shapes, value)
            expected = [oracles.logpdf(name, parameters, x) for x in ends]
            assert_allclose(example.family(**parameters).logpdf(ends), expected, atol=1e-15)


class TestLimitMembers:
    """Their densities, divergences, entropies and estimates are in the sweep."""

    @families(has_limits)
    def test_samples_have_the_limits_entropy(self, name):
        example = Example(name)
        for parameters in members.limit_members(name, example.parameters):
            limit = example.family(**parameters)
            logs = limit.logpdf(limit.sample(2000, rng=0))
            assert np.isfinite(logs).all()
            allowed = 5 * logs.std() / np.sqrt(len(logs)) + 1e-12
            assert -logs.mean() == pytest.approx(oracles.entropy(name, parameters), abs=allowed)

    @families(has_limits)
    def test_the_expectation_is_the_limit_of_its_neighbours(self, name):
        example = Example(name)
        for parameters in members.limit_members(name, example.parameters):
            limit = example.family(**parameters)
            near = {key: v + 1e-12 * (example.parameters[key] - v) for key, v in parameters.items()}
            neighbour = example.family(**near)
            for got, expected in zip(limit.expectation, neighbour.expectation, strict=True):
                assert_allclose(got, expected, atol=1e-9)
            assert_allclose(limit.mean, neighbour.mean, atol=1e-9)


class TestBadData:
    @every_family
    def test_the_first_bad_row_is_named(self, name):
        example = Example(name)
        infinite = np.full_like(example.data[0], np.inf)
        for bad in (with_nan(example.data[0]), infinite, *outside_points(example)):
            x = example.data.copy()
            x[[17, 31]] = bad
            for function in (example.family.fit, example.family.summarize):
                with pytest.raises(ValueError, match=r"row 17\b"):
                    function(x, **example.fixed)

    @every_family
    def test_the_first_masked_row_is_named(self, name):
        example = Example(name)
        x = np.ma.array(example.data)
        x[[17, 31]] = np.ma.masked
        with pytest.raises(ValueError, match=r"row 17\b"):
            example.fit(x)

    @every_family
    def test_the_first_bad_weight_is_named(self, name):
        example = Example(name)
        for bad in (-1.0, np.nan, np.inf):
            weights = np.ones(60)
            weights[[17, 31]] = bad
            with pytest.raises(ValueError, match=r"row 17\b"):
                example.fit(example.data, weights=weights)
        for weights in (np.ones(59), np.zeros(60)):
            with pytest.raises(ValueError, match="weight"):
                example.fit(example.data, weights=weights)

    @every_family
    def test_a_row_of_weight_zero_is_ignored(self, name):
        example = Example(name)
        expected = example.fit(example.data[1:])
        weights = np.r_[0.0, np.ones(59)]
        for bad in (with_nan(example.data[0]), example.data[0] * 1e300, *outside_points(example)):
            x = example.data.copy()
            x[0] = bad
            example.assert_same(example.fit(x, weights=weights), expected)
        x = np.ma.array(example.data)
        x[0] = np.ma.masked
        example.assert_same(example.fit(x, weights=weights), expected)


class TestDataWithNoEstimate:
    @every_family
    def test_no_rows_are_refused(self, name):
        example = Example(name)
        with pytest.raises(ValueError, match="nothing to fit"):
            example.fit(example.data[:0])

    @every_family
    @pytest.mark.parametrize("rows", [1, 7])
    def test_constant_data_have_the_oracles_estimate_or_are_refused(self, name, rows):
        example = Example(name)
        x = np.repeat(example.data[:1], rows, axis=0)
        try:
            expected = oracles.fit(name, x, **example.fixed)
        except oracles.NoEstimate:
            with pytest.raises(ValueError, match="no maximum likelihood estimate"):
                example.fit(x)
        else:
            estimate = example.fit(x)
            for key, value in expected.items():
                assert oracles.relative_error(getattr(estimate, key), value) <= 1e-10

    @pytest.mark.parametrize(
        ("name", "x", "fixed"),
        [
            ("Exponential", [0, 0], {}),
            ("CenteredLaplace", [0, 0], {}),
            ("HalfNormal", [0], {}),
            ("Pareto", [2, 2], {"minimum": 2}),
            ("ContinuousBernoulli", [1, 1], {}),
            ("TruncatedNormal", [0.1, 0.1, 0.2, 9], {}),
            ("MultivariateNormal", [[0, 0], [1, 2], [2, 4]], {}),
            ("MultivariateNormal", [[0.1, 0.7, 0.3], [1.1, 2.3, 0.9], [2.9, 4.1, 5.3]], {}),
            ("DiagonalNormal", [[0, 0.1], [1, 0.1], [2, 0.1]], {}),
            ("Normal", [[0, 0.1], [1, 0.1], [2, 0.1]], {}),
        ],
    )
    def test_data_at_the_edge_of_a_family_are_refused(self, name, x, fixed):
        with pytest.raises(ValueError, match="no maximum likelihood estimate"):
            ef.FAMILIES[name].fit(x, **fixed)


class TestImpossibleCoordinates:
    """A solver with no root to find raises an error, and never returns a quiet number."""

    @every_family
    def test_nan_is_refused(self, name):
        example = Example(name)
        for view in ("natural", "expectation"):
            blocks = [with_nan(block) for block in getattr(example.member, view)]
            with pytest.raises(ValueError):
                getattr(example.family, f"from_{view}")(*blocks, **example.fixed)

    @every_family
    def test_any_expectation_is_matched_or_refused(self, name):
        example = Example(name)
        eta = example.member.expectation
        for index in range(len(eta)):
            for factor in (-3.0, 0.01, 5.0):
                target = [block * factor if i == index else block for i, block in enumerate(eta)]
                try:
                    member = example.family.from_expectation(*target, **example.fixed)
                except (ValueError, ArithmeticError):
                    continue
                for got, expected in zip(member.expectation, target, strict=True):
                    assert_allclose(got, expected, rtol=1e-8)
