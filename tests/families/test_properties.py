"""What holds in every exponential family."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import expfam as ef
from support import members
from support.catalog import Example, every_family, families, is_discrete, is_univariate


def inner(left, right):
    return sum(np.sum(a * b) for a, b in zip(left, right, strict=True))


def along(start, end, fraction):
    return [a + fraction * (b - a) for a, b in zip(start, end, strict=True)]


def assert_same_blocks(got, expected):
    assert isinstance(got, tuple)
    for a, b in zip(got, expected, strict=True):
        assert_allclose(a, b, rtol=1e-9, atol=1e-12, strict=True)


@every_family
def test_coordinates_make_round_trips(name):
    example = Example(name)
    family, fixed = example.family, example.fixed
    for p in (example.member, example.batch(example.others(3))):
        example.assert_same(family.from_natural(*p.natural, **fixed), p, rtol=1e-9)
        example.assert_same(family.from_expectation(*p.expectation, **fixed), p, rtol=1e-9)


@every_family
def test_the_gradients_are_the_conversions(name):
    example = Example(name)
    for p in (example.member, example.batch(example.others(3))):
        assert_same_blocks(example.module.grad_F(*p.natural, **example.fixed), p.expectation)
        assert_same_blocks(example.module.grad_G(*p.expectation, **example.fixed), p.natural)


@every_family
def test_fenchel_equality(name):
    example = Example(name)
    theta, eta = example.member.natural, example.member.expectation
    total = example.module.F(*theta, **example.fixed) + example.module.G(*eta, **example.fixed)
    assert total == pytest.approx(inner(theta, eta), rel=1e-10, abs=1e-12)


@every_family
@pytest.mark.parametrize(
    ("potential", "point", "gradient"),
    [("F", "natural", "expectation"), ("G", "expectation", "natural")],
)
def test_gradients_match_differences(name, potential, point, gradient):
    example, step = Example(name), 1e-6
    p, q = example.member, example.family(**example.others(1)[0])
    start, end = getattr(p, point), getattr(q, point)
    function = getattr(example.module, potential)
    ahead, behind = (function(*along(start, end, s), **example.fixed) for s in (step, -step))
    slope = inner(getattr(p, gradient), [b - a for a, b in zip(start, end, strict=True)])
    assert (ahead - behind) / (2 * step) == pytest.approx(slope, rel=1e-6, abs=1e-7)


@every_family
def test_the_density_has_the_canonical_form(name):
    example = Example(name)
    module, fixed, theta = example.module, example.fixed, example.member.natural
    for x in example.data[:3]:
        value = inner(module.t(x, **fixed), theta) - module.F(*theta, **fixed)
        value += module.k(x, **fixed)
        assert example.member.logpdf(x) == pytest.approx(value, rel=1e-10)
        assert example.member.pdf(x) == pytest.approx(np.exp(value), rel=1e-10)


@families(is_discrete)
def test_a_mass_has_both_names(name):
    example = Example(name)
    p, x = example.member, example.data
    assert_array_equal(p.logpmf(x), p.logpdf(x))
    assert_array_equal(p.pmf(x), p.pdf(x))


@every_family
def test_kl_is_the_bregman_divergence_of_F(name):
    example = Example(name)
    p, q = example.member, example.family(**example.others(1)[0])
    at_p, at_q = (example.module.F(*m.natural, **example.fixed) for m in (p, q))
    expected = at_q - at_p - inner(q.natural, p.expectation) + inner(p.natural, p.expectation)
    assert ef.kl(p, q) == pytest.approx(expected, rel=1e-9, abs=1e-12)


@every_family
def test_kl_is_zero_only_between_equal_members(name):
    example = Example(name)
    parameters = example.others(8)
    near = [members.nudged(name, p, 1e-9, example.rng) for p in parameters]
    ps = example.batch(parameters)
    assert_array_equal(ef.kl(ps, ps), np.zeros(8), strict=True)
    assert np.all(ef.kl(ps, example.batch(near)) > 0)
    assert ef.kl(example.member, example.family(**example.parameters)) == 0


@every_family
@pytest.mark.parametrize("size", [1, 3], ids=["one", "as many as the dimension"])
def test_a_batch_acts_as_its_members_do(name, size):
    example = Example(name)
    parameters = example.others(size)
    batch, singles = example.batch(parameters), [example.family(**p) for p in parameters]
    xs, q = example.data[:size], example.member

    def check(got, expected):
        assert_allclose(got, np.array(expected), rtol=1e-10, strict=True)

    assert batch.batch_shape == (size,)
    assert q.batch_shape == ()
    check(batch.logpdf(xs), [p.logpdf(x) for p, x in zip(singles, xs, strict=True)])
    check(batch.logpdf(xs[0]), [p.logpdf(xs[0]) for p in singles])
    check(batch.logpdf(xs[:, None]), [[p.logpdf(x) for p in singles] for x in xs])
    check(q.logpdf(xs), [q.logpdf(x) for x in xs])
    check(ef.kl(batch, q), [ef.kl(p, q) for p in singles])
    check(ef.kl(q, batch), [ef.kl(q, p) for p in singles])
    check(batch.entropy(), [p.entropy() for p in singles])
    check(batch.mean, [p.mean for p in singles])
    for view in ("natural", "expectation"):
        for index, block in enumerate(getattr(batch, view)):
            check(block, [getattr(p, view)[index] for p in singles])
    assert batch.sample(3, rng=0).shape == (3, size, *xs.shape[1:])


@families(lambda name: len(members.RECIPES[name].kinds) > 1)
def test_each_parameter_broadcasts_against_the_others(name):
    example = Example(name)
    x = example.data[0]
    for key, value in example.parameters.items():
        batch = example.family(**example.parameters | {key: np.stack([value] * 3)})
        assert batch.batch_shape == (3,)
        assert_allclose(batch.logpdf(x), np.full(3, example.member.logpdf(x)), strict=True)
        assert batch.entropy().shape == (3,)
        assert batch.sample(2, rng=0).shape == (2, 3, *x.shape)
        for block, single in zip(batch.natural, example.member.natural, strict=True):
            assert block.shape == (3, *np.shape(single))


@every_family
def test_empty_inputs_give_empty_results(name):
    example = Example(name)
    assert example.member.logpdf(example.data[:0]).shape == (0,)
    assert example.member.sample(0, rng=0).shape == example.data[:0].shape


@every_family
def test_a_member_keeps_its_parameters_exactly(name):
    example = Example(name)
    for key in example.free:
        assert_array_equal(example.member.parameters[key], example.parameters[key])
    for key, value in example.parameters.items():
        assert_array_equal(getattr(example.member, key), value)


@every_family
def test_a_member_cannot_be_changed(name):
    example = Example(name)
    given = members.stacked(example.others(2))
    member = example.family(**given)
    before = member.logpdf(example.data[0])
    for key in example.free:
        with pytest.raises(AttributeError):
            setattr(member, key, given[key])
        with pytest.raises(ValueError, match="read-only"):
            getattr(member, key)[...] = 0
        given[key][...] = np.nan
        assert not np.isnan(getattr(member, key)).any()
    assert_array_equal(member.logpdf(example.data[0]), before)


@every_family
def test_parameters_are_keywords_only(name):
    example = Example(name)
    with pytest.raises(TypeError):
        example.family(*example.parameters.values())


@every_family
def test_members_and_summaries_survive_pickling(name):
    example = Example(name)
    p, x = example.member, example.data
    expected = p.logpdf(x)
    for clone in (pickle.loads(pickle.dumps(p)), copy.deepcopy(p)):
        assert type(clone) is example.family
        assert_array_equal(clone.logpdf(x), expected)
    summary = example.family.summarize(x, **example.fixed)
    example.assert_same(pickle.loads(pickle.dumps(summary)).fit(), summary.fit(), rtol=0)


@every_family
def test_the_estimate_matches_the_mean_of_t(name):
    example = Example(name)
    means = [block.mean(axis=0) for block in example.module.t(example.data, **example.fixed)]
    assert_same_blocks(example.fit(example.data).expectation, means)


@every_family
def test_weights_act_as_repeated_rows(name):
    example = Example(name)
    counts = example.rng.integers(0, 4, len(example.data))
    expected = example.fit(np.repeat(example.data, counts, axis=0))
    for factor in (1, 1e-200, 1e200):
        example.assert_same(example.fit(example.data, weights=counts * factor), expected)


@every_family
def test_a_stream_fits_as_the_whole_does(name):
    example = Example(name)
    x, weights = example.data, example.rng.uniform(0.5, 2, len(example.data))
    a, b, c, d = (
        example.family.summarize(x[piece], weights=weights[piece], **example.fixed)
        for piece in (slice(0, 1), slice(1, 1), slice(1, 40), slice(40, None))
    )
    whole = example.fit(x, weights=weights)
    example.assert_same((a + b + c + d).fit(), whole)
    example.assert_same(((d + b) + (c + a)).fit(), whole)


@families(is_univariate)
def test_a_scalar_family_fits_each_column(name):
    example = Example(name)
    other = members.observations(name, example.others(1)[0], members.seeded(name), 60)
    columns = np.column_stack([example.data, other])
    weights = example.rng.uniform(0.5, 2, 60)
    for options in ({}, {"weights": weights}):
        both = example.fit(columns, **options)
        assert both.batch_shape == (2,)
        for key in example.free:
            expected = [getattr(example.fit(column, **options), key) for column in columns.T]
            assert_allclose(getattr(both, key), expected, rtol=1e-10)
