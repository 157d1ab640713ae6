"""Logits at which a probability rounds to 0 or 1, and KL in a fixed parameter of one member."""

import math

import pytest

import expfam as ef

torch = pytest.importorskip("torch")
wrap = pytest.importorskip("expfam.torch").wrap
td = torch.distributions


def with_slope(function, point, dtype=torch.float64):
    x = torch.tensor(point, dtype=dtype, requires_grad=True)
    value = function(x)
    return [value.item(), torch.autograd.grad(value, x)[0].reshape(-1)[0].item()]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("logit", [10.0, 17.0, 40.0, 800.0, -800.0])
def test_logits_do_not_saturate(logit, dtype):
    bernoulli, categorical = wrap(ef.Bernoulli), wrap(ef.Categorical)
    x = torch.tensor(float(logit < 0), dtype=dtype)
    expected = with_slope(lambda z: td.Bernoulli(logits=z).log_prob(x), logit)
    for function in (
        lambda z: bernoulli.from_natural(z).expand((2,)).log_prob(x)[1],
        lambda z: torch.vmap(lambda z: bernoulli.from_unconstrained(z).log_prob(x))(z[None, None]),
        lambda z: categorical.from_unconstrained(z[None]).log_prob(torch.stack([x, 1 - x])),
        lambda z: -bernoulli(p=x).kl_divergence(bernoulli.from_natural(z)),
    ):
        assert with_slope(function, logit, dtype) == pytest.approx(expected, 1e-5)
    entropy = with_slope(lambda z: td.Bernoulli(logits=z).entropy(), logit)
    found = with_slope(lambda z: bernoulli.from_natural(z).entropy(), logit, dtype)
    assert found == pytest.approx(entropy, abs=2e-6)


@pytest.mark.parametrize(
    ("member", "x", "expected"),
    [
        (lambda z: wrap(ef.Geometric).from_natural(-z), 1.0, [-200, -1]),
        (lambda z: wrap(ef.Geometric).from_unconstrained(z[None]), 1.0, [-200, -1]),
        (lambda z: wrap(ef.Poisson).from_unconstrained(-z[None]), 1.0, [-200, -1]),
        (lambda z: wrap(ef.Binomial).from_natural(z, n=3), 1.0, [math.log(3) - 400, -2]),
        (wrap(ef.ContinuousBernoulli).from_natural, 0.5, [math.log(200) - 100, -0.495]),
    ],
)
def test_other_families_keep_theta(member, x, expected):
    found = with_slope(lambda z: member(z).log_prob(x), 200.0, torch.float32)
    assert found == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("rate", [0.01, 1.0, 300.0])
@pytest.mark.parametrize("logit", [-800.0, -40.0, -17.0, 17.0, 40.0, 800.0])
def test_a_bound_that_is_a_formula_does_not_saturate(logit, rate, dtype):
    """Between its two bounds, the inflation makes the second output the logit of a zero."""
    raw, x = torch.tensor(math.log(math.expm1(rate)), dtype=dtype), float(logit > 0)

    def log_prob(z):
        return wrap(ef.ZeroInflatedPoisson).from_unconstrained(torch.stack([raw, z])).log_prob(x)

    value, slope = with_slope(
        lambda z: td.Bernoulli(logits=-z).log_prob(torch.tensor(x).double()), logit
    )
    expected = [value + x * math.log(rate / math.expm1(rate)), slope]
    assert with_slope(log_prob, logit, dtype) == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("variance", [2.0, 3.0])
def test_kl_in_one_members_fixed_parameter(variance):
    normal = wrap(ef.FixedVarianceNormal)

    def ours(v):
        return normal(mean=1.0, variance=v).kl_divergence(normal(mean=0.0, variance=2.0))

    expected = [variance / 4 - 0.25 - math.log(variance / 2) / 2, 0.25 - 0.5 / variance]
    assert with_slope(ours, variance) == pytest.approx(expected, abs=1e-9)


def test_kl_refuses_what_it_does_not_know():
    laplace, location = wrap(ef.Laplace), torch.tensor(0.0, requires_grad=True)
    p = laplace(scale=1.0, location=location)
    assert p.kl_divergence(laplace(scale=2.0, location=location)).isfinite()
    with pytest.raises(NotImplementedError, match="the same tensor"):
        p.kl_divergence(laplace(scale=2.0, location=0.0))
    pair = wrap(ef.Normal)(mean=0.0, variance=1.0), td.Normal(0.0, 1.0)
    for p, q in (pair, pair[::-1]):
        with pytest.raises(NotImplementedError, match="the prior too"):
            td.kl_divergence(p, q)


def test_both_hold_in_jax():
    jax = pytest.importorskip("jax")
    wrap = pytest.importorskip("expfam.jax").wrap
    bernoulli, weibull, pareto = map(wrap, (ef.Bernoulli, ef.Weibull, ef.Pareto))

    def through_a_pytree(z):
        return jax.vmap(lambda q: q.log_prob(0.0))(bernoulli.from_natural(z[None]))[0]

    assert jax.value_and_grad(through_a_pytree)(jax.numpy.array(17.0)) == pytest.approx((-17, -1))
    q = weibull(scale=2.0, shape=2.0)
    slope = jax.grad(lambda k: weibull(scale=1.0, shape=k).kl_divergence(q))(2.0)
    assert slope == pytest.approx(0.5 - 0.5772157 / 2 - (1 - 0.5772157) / 8, abs=1e-5)
    q = pareto(shape=2.0, minimum=1.0)
    assert math.isnan(jax.grad(lambda m: pareto(shape=3.0, minimum=m).kl_divergence(q))(1.0))
