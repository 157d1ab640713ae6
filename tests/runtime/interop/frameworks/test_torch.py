"""PyTorch's own tools on wrapped families, the awkward points, and bad input."""

import copy
import pickle

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import expfam as ef
from support import sweep
from support.frameworks import DEVICE

torch = pytest.importorskip("torch")
wrap = pytest.importorskip("expfam.torch").wrap
td = torch.distributions


def tensor(value, **kind):
    return torch.tensor(value, dtype=torch.float64, device=DEVICE, **kind)


def assert_close(found, expected, tolerance=1e-10):
    expected = expected.detach().cpu() if torch.is_tensor(expected) else expected
    np.testing.assert_allclose(found.detach().cpu(), expected, tolerance, tolerance * 1e-3)


def derivatives(function, point):
    x = tensor(point, requires_grad=True)
    value = function(x)
    (first,) = torch.autograd.grad(value, x, create_graph=True)
    return torch.stack([value, first, *torch.autograd.grad(first + 0 * x, x)])


def test_it_works_inside_pytorchs_wrappers():
    shape, scale, x = tensor([[1.0, 2], [3, 4]]), tensor(2.0), tensor([0.5, 3])
    ours, theirs = wrap(ef.Gamma)(shape=shape, scale=scale), td.Gamma(shape, 1 / scale)
    weights = td.Categorical(tensor([0.3, 0.7]))
    mixtures = [td.MixtureSameFamily(weights, td.Independent(p, 1)) for p in (ours, theirs)]
    assert_close(*(mixture.expand((3,)).log_prob(x) for mixture in mixtures))
    assert_close(*(mixture.variance for mixture in mixtures))
    assert mixtures[0].sample((5,)).shape == (5, 2)
    others = wrap(ef.Gamma)(shape=x, scale=1), td.Gamma(x, 1)
    pairs = zip((ours, theirs), others, strict=True)
    assert_close(*(td.kl_divergence(td.Independent(p, 1), td.Independent(q, 1)) for p, q in pairs))
    logs = [td.TransformedDistribution(p, td.ExpTransform().inv) for p in (ours, theirs)]
    assert_close(*(p.log_prob(x) for p in logs))
    assert td.transform_to(ours.arg_constraints["shape"])(tensor(-3.0)) > 0
    for twin in (pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours)):
        assert twin.to_member() == ours.to_member()


@pytest.mark.parametrize("name", ["Normal", "Dirichlet", "MultivariateNormal"])
def test_compile_and_vmap_agree_with_eager(name):
    family = wrap(ef.FAMILIES[name])
    torch.manual_seed(0)
    output = torch.randn(4, family.unconstrained_size(2), dtype=torch.float64, device=DEVICE)
    x = family.from_unconstrained(output).sample()

    def loss(output, x):
        p, q = family.from_unconstrained(output), family.from_unconstrained(output + 1e-5)
        return (family(**p.parameters).log_prob(x) + 1e9 * td.kl_divergence(p, q)).sum()

    (expected,) = torch.autograd.grad(loss(output.requires_grad_(), x), output)
    assert_close(torch.vmap(torch.func.grad(loss))(output.detach(), x), expected, 1e-5)
    if name == "Normal":
        compiled = torch.compile(loss, backend="aot_eager", fullgraph=True)
        assert_close(torch.autograd.grad(compiled(output, x), output)[0], expected, 1e-5)


@pytest.mark.parametrize("p", [0.5, 0.5 + 1e-9, 0.52, 0.6])
def test_a_removable_point_has_its_derivatives(p):
    def density(p, x):
        return p**x * (1 - p) ** (1 - x) / mp.quad(lambda u: p**u * (1 - p) ** (1 - u), [0, 1])

    family = wrap(ef.ContinuousBernoulli)
    expected = [float(v) for v in mp.diffs(lambda p: mp.log(density(p, 0.25)), p, 2)]
    assert_close(derivatives(lambda p: family(p=p).log_prob(0.25), p), expected, 1e-9)
    mean, slope, _ = derivatives(lambda p: family(p=p).mean, p)
    member = ef.ContinuousBernoulli(p=p)
    assert_close(torch.stack([mean, slope]), [member.mean, member.variance / (p * (1 - p))], 1e-9)


@pytest.mark.parametrize(
    ("member", "peer"),
    [
        (ef.Nakagami(shape=1000, spread=1), stats.nakagami(1000)),
        (ef.Chi(df=400), stats.chi(400)),
        (ef.TruncatedNormal(location=-20, squared_scale=1), stats.truncnorm(20, np.inf, loc=-20)),
    ],
    ids=["Nakagami", "Chi", "TruncatedNormal"],
)
def test_moments_in_float32_neither_overflow_nor_cancel(member, peer):
    q = wrap(type(member)).from_member(member, dtype=torch.float32, device=DEVICE)
    assert q.mean.dtype == q.variance.dtype == torch.float32
    assert [q.mean.item(), q.variance.item()] == pytest.approx(peer.stats(), rel=1e-5)


@pytest.mark.parametrize("name", ["VonMises", "VonMisesFisher"])
def test_F_is_smooth_where_a_direction_is_undefined(name):
    family = wrap(ef.FAMILIES[name])

    def F(theta):
        return family.F(*theta) if name == "VonMises" else family.F(theta)

    zero = tensor([0.0, 0])
    assert_close(F(zero), np.log(2 * np.pi))
    assert_close(torch.autograd.functional.hessian(F, zero), np.eye(2) / 2)


def test_exponentials_do_not_overflow():
    F = wrap(ef.Categorical).F
    assert_close(derivatives(lambda a: F(torch.stack([a, tensor(900.0)])), 900.0)[1:], [0.5, 0.25])
    found = derivatives(lambda theta: wrap(ef.Bernoulli).from_natural(theta).p, 900.0)
    assert_close(found, [1, 0, 0])


def test_a_point_outside_the_support_spoils_no_gradient():
    shape, x = (
        tensor([1.0, 1, 2, 2], requires_grad=True),
        tensor([0.0, -1, 0, 3], requires_grad=True),
    )
    value = wrap(ef.Gamma)(shape=shape, scale=2, validate_args=False).log_prob(x)
    assert_close(value, stats.gamma.logpdf(x.tolist(), shape.tolist(), scale=2))
    slopes = torch.autograd.grad(value[[0, 3]].sum(), (x, shape))
    assert_close(slopes[0], [-0.5, 0, 0, 1 / 3 - 0.5])
    assert slopes[1].isfinite().all()


SPECIAL = {
    "log_besseli": (lambda v, x: mp.log(mp.besseli(v, x)), [(0, 0.1), (0, 40), (2.5, 3), (40, 70)]),
    "bessel_ratio": (lambda v, x: mp.besseli(v + 1, x) / mp.besseli(v, x), [(0, 30), (0.5, 34)]),
    "log_besselk": (lambda v, x: mp.log(mp.besselk(v, x)), [(0.1, 1e-6), (-30.5, 2), (1.5, 900)]),
    "log_erfc": (lambda x: mp.log(mp.erfc(x)), [(-3,), (0.7,), (5.1,), (80,)]),
    "lambertw": (mp.lambertw, [(-0.3,), (0.01,), (50,)]),
    "log_lowergamma": (lambda a, x: mp.log(mp.gammainc(a, 0, x)), [(0.01, 2), (40, 30)]),
    "log_uppergamma": (lambda a, x: mp.log(mp.gammainc(a, x)), [(-1.5, 0.1), (40, 30)]),
    "log_lowerbeta": (lambda a, b, x: mp.log(mp.betainc(a, b, 0, x)), [(0.3, 7, 0.4)]),
    "log_hyp1f1": (
        lambda a, b, x: mp.log(mp.hyp1f1(a, b, x)),
        [(0.5, 2, -40), (3, 1.5, 9), (2.5, 1.5, -0.5)],
    ),
    "zeta": (lambda s, a: mp.zeta(s, a, 1), [(1.01, 1), (7, 2.5)]),
}


@pytest.mark.parametrize("name", SPECIAL)
def test_a_special_function_and_its_slopes(name):
    exact, points = SPECIAL[name]
    function = getattr(wrap(ef.Gamma)._arithmetic(tensor(0.0)), name)
    for point in points:
        xs = [tensor(float(x), requires_grad=True) for x in point]
        value = function(*xs, *[1] * (name == "zeta"))
        with mp.workdps(25):
            slopes = [mp.diff(exact, point, order) for order in np.eye(len(xs), dtype=int).tolist()]
            expected = [float(mp.re(v)) for v in (exact(*map(mp.mpf, point)), *slopes)]
        assert_close(torch.stack([value, *torch.autograd.grad(value, xs)]), expected, 1e-9)


@pytest.mark.parametrize("name", ["Gamma", "Beta", "Poisson", "Categorical", "Rayleigh", "Wishart"])
def test_hard_cases_keep_ten_digits(name):
    family = wrap(ef.FAMILIES[name])

    def member(parameters):
        return family.from_member(ef.FAMILIES[name](**parameters), device=DEVICE)

    for case, expected in sweep.cases(name, "kl", 3) + sweep.cases(name, "logpdf", 3):
        p = member(case.parameters)
        found = (
            p.kl_divergence(member(case.argument))
            if case.operation == "kl"
            else p.log_prob(case.argument)
        )
        assert sweep.error(found.item(), expected) < 1e-10, str(case)


@pytest.mark.parametrize(
    "member", [ef.Borel(offspring=0.95), ef.TruncatedNormal(location=-2, squared_scale=1)], ids=repr
)
def test_draws_by_inversion_follow_the_distribution(member):
    torch.manual_seed(0)
    x = wrap(type(member)).from_member(member, device=DEVICE).sample((5000,)).cpu().numpy()
    points = member.ppf([0.1, 0.5, 0.7, 0.9, 0.98])
    np.testing.assert_allclose((x[:, None] <= points).mean(0), member.cdf(points), atol=0.02)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_an_integral_does_not_depend_on_the_unit(unit):
    theta = [0.3 / unit, 9 / unit**2, 0, -1 / unit**4]
    expected = mp.quad(lambda x: mp.exp(0.3 * x + 9 * x**2 - x**4), mp.linspace(-5, 5, 11))
    found = wrap(ef.Quartic).F(*map(tensor, theta)) - np.log(unit)
    assert_close(found, float(mp.log(expected)))


def test_bad_input_names_its_cause(monkeypatch):
    monkeypatch.setattr(td.Distribution, "_validate_args", True)  # `compile` turns it off
    gamma, binomial = wrap(ef.Gamma), wrap(ef.Binomial)
    for error, message, call in [
        (ValueError, r"shape\[1\] is -2", lambda: gamma(shape=[1, -2], scale=1)),
        (TypeError, "it was given: shape, rate", lambda: gamma(shape=1, rate=1)),
        (ValueError, "x must be a positive", lambda: gamma(shape=1, scale=1).log_prob(-1)),
        (ValueError, "do not broadcast", lambda: gamma(shape=[1, 2], scale=1).log_prob([1, 2, 3])),
        (ValueError, "must satisfy theta1 > -1", lambda: gamma.from_natural(-2, -1)),
        (ValueError, "must have 2 entries", lambda: gamma.from_unconstrained(torch.zeros(3))),
        (TypeError, "depends on its dimension", wrap(ef.Dirichlet).unconstrained_size),
        (
            ValueError,
            "fixed n differs",
            lambda: binomial(p=0.5, n=2).kl_divergence(binomial(p=0.5, n=3)),
        ),
        (NotImplementedError, "use `sample`", binomial(p=0.5, n=2).rsample),
        (TypeError, "the class of a family", lambda: wrap(ef.Poisson(rate=1))),
    ]:
        with pytest.raises(error, match=message):
            call()
