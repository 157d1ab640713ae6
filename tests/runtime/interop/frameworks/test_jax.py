"""Every family in JAX beside its NumPy members, and the transformations on a few."""

import pickle

import numpy as np
import pytest

import expfam as ef
from support import members
from support.frameworks import assert_values, path_of, weighted

jax = pytest.importorskip("jax")
wrap = pytest.importorskip("expfam.jax").wrap
jnp = jax.numpy


@pytest.fixture(autouse=True)
def quickly_in_float64():
    """Optimising a program that runs once takes longer than running it."""
    settings = {"jax_enable_x64": True, "jax_disable_most_optimizations": True}
    before = {name: jax.config.values[name] for name in settings}
    for name, value in settings.items():
        jax.config.update(name, value)
    yield
    for name, value in before.items():
        jax.config.update(name, value)


def array(value):
    return jnp.asarray(value, float)


def along(name, only):
    path, expected = path_of(name)
    return lambda s: path.found(wrap(path.family), s.reshape(1), array, only), expected


@pytest.mark.parametrize("name", members.NAMES)
def test_values_and_derivatives(name):
    function, expected = along(name, ["log density", "kl"])
    with jax.disable_jit():  # Families then share the compiled code of each operation.
        found, slopes = jax.jvp(function, (array(0),), (array(1),))
    assert_values(found, expected)
    weights, wanted = weighted(found, expected)
    slope = sum(np.asarray(slopes[key]) @ weight for key, weight in weights.items())
    assert slope == pytest.approx(wanted[1], abs=1e-7)


@pytest.mark.parametrize("name", ["Binomial", "MultivariateNormal"])
def test_second_derivatives_under_jit(name):
    function, expected = along(name, ["log density", "kl", "natural"])
    weights, wanted = weighted(jax.eval_shape(function, array(0)), expected)

    def total(s):
        found = function(s)
        return sum(found[key] @ weight for key, weight in weights.items())

    (value, first), (_, second) = jax.jit(
        lambda s: jax.jvp(jax.value_and_grad(total), (s,), (1.0,))
    )(0.0)
    assert [value, first] == pytest.approx(wanted[:2], abs=1e-7)
    assert second == pytest.approx(wanted[2], abs=1e-4)


def test_a_member_is_a_pytree():
    p = wrap(ef.Gamma)(shape=array([2, 3e10]), scale=0.5)
    x, member = array([1, 1.5e10]), p.to_member()
    assert p.batch_shape == (2,)
    np.testing.assert_allclose(jax.vmap(type(p).log_prob)(p, x), member.logpdf(x), 1e-11)
    gradient = jax.jit(jax.grad(lambda p: p.log_prob(x).sum()))(p)
    assert type(gradient) is type(p)
    np.testing.assert_allclose(gradient.scale, (x - p.mean) / 0.25, atol=1e-5)
    assert pickle.loads(pickle.dumps(p)).to_member() == member
    assert type(p).from_member(member).to_member() == member


def test_a_numerical_dual_differentiates_implicitly():
    member = ef.Beta(alpha=2, beta=5)
    natural = jax.jit(
        jax.jacrev(lambda eta: jnp.stack(wrap(ef.Beta).from_expectation(*eta).natural))
    )
    np.testing.assert_allclose(
        natural(array(member.expectation)), member.fisher_information("expectation"), 1e-9
    )


@pytest.mark.parametrize("name", ["Gamma", "Multinomial", "NegativeBinomial", "InverseGaussian"])
def test_draws_come_from_the_key(name):
    member = ef.FAMILIES[name](**members.draw_parameters(name, members.seeded(name)))
    p, count = wrap(type(member)).from_member(member), 2000
    x, again, other = (p.sample(jax.random.key(seed), count) for seed in (0, 0, 1))
    assert x.shape == (count, *p.event_shape)
    assert (x == again).all()
    assert (x != other).any()
    assert (abs(x.mean(0) - member.mean) < 5 * np.sqrt(member.variance / count)).all()


def test_draws_are_reparameterised():
    def mean(shape):
        return wrap(ef.Gamma)(shape=shape, scale=2.0).sample(jax.random.key(0), 4000).mean()

    assert jax.grad(mean)(3.0) == pytest.approx(2, rel=0.03)


def test_an_invalid_parameter_raises_or_gives_nan():
    family = wrap(ef.Gamma)
    with pytest.raises(
        ValueError, match=r"shape must be a positive finite number, but it is -0\.5"
    ):
        family(shape=-0.5, scale=1)
    assert np.isnan(jax.jit(lambda shape: family(shape=shape, scale=1).log_prob(1))(-0.5))


def test_float32_stays_float32():
    p = wrap(ef.Poisson).from_unconstrained(jnp.array([1e6], jnp.float32))
    value = p.log_prob(jnp.array([-1, 1001000]))
    assert value.dtype == jnp.float32
    np.testing.assert_allclose(value, ef.Poisson(rate=1e6).logpdf([-1, 1001000]), 1e-5)
