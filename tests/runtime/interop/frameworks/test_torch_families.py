"""Every family in PyTorch, beside its NumPy members."""

import numpy as np
import pytest

import expfam as ef
from expfam_runtime.errors import UnsupportedError
from support import members
from support.frameworks import DEVICE, assert_values, path_of, weighted

torch = pytest.importorskip("torch")
wrap = pytest.importorskip("expfam.torch").wrap

pytestmark = pytest.mark.parametrize("name", members.NAMES)


def tensor(value, dtype=torch.float64, device=DEVICE):
    return torch.tensor(np.asarray(value, float), dtype=dtype, device=device)


def tensors(parameters, **kind):
    """A fixed dimension stays a number."""
    return {key: v if key == "d" else tensor(v, **kind) for key, v in parameters.items()}


def numpy(value):
    return value.detach().cpu().numpy()


def ordinary(name):
    return members.draw_parameters(name, members.seeded(name, "frameworks"))


def test_values_and_two_derivatives(name):
    path, expected = path_of(name)
    s = tensor([0]).requires_grad_()
    found = path.found(wrap(path.family), s, tensor)
    assert found.keys() == expected.keys()
    assert_values({key: numpy(value) for key, value in found.items()}, expected)
    weights, wanted = weighted(found, expected)
    total = sum(found[key] @ tensor(weight) for key, weight in weights.items())
    (first,) = torch.autograd.grad(total, s, create_graph=True)
    (second,) = torch.autograd.grad(first, s)
    assert first.item() == pytest.approx(wanted[1], abs=1e-7)
    assert second.item() == pytest.approx(wanted[2], abs=1e-4)


def test_the_coordinates_invert_with_their_derivatives(name):
    path, _ = path_of(name)
    family, definition, s = wrap(path.family), path.family.definition, tensor([0]).requires_grad_()
    given = path.at(s, tensor)[0]
    p, fixed = family(**given), {key: given[key] for key in definition.fixed}
    pairs = list(zip(family.grad_F(*p.natural, **fixed), p.expectation, strict=True))
    for q in (
        family.from_natural(*p.natural, **fixed),
        family.from_expectation(*p.expectation, **fixed),
    ):
        pairs += zip(q.natural, p.natural, strict=True)
    gap = sum(
        ((a - b) / (1 + b.detach().abs().max())).sum() * (1 + i) for i, (a, b) in enumerate(pairs)
    )
    (first,) = torch.autograd.grad(gap, s, create_graph=True)
    (second,) = torch.autograd.grad(first + 0 * s, s)
    assert [gap.item(), first.item(), second.item()] == pytest.approx([0, 0, 0], abs=1e-6)


def test_draws_have_the_mean_of_t_and_its_derivative(name):
    path, expected = path_of(name)
    count, s = 2000, tensor([0]).requires_grad_()
    given = path.at(s, tensor)[0]
    p = wrap(path.family)(**given)
    torch.manual_seed(0)
    held = type(p)(**path.at(s.detach(), tensor)[0])
    x = held.sample((count,))
    assert x.shape == (count, 1, *p.event_shape)
    assert held.support.check(x).all()
    definition, member = path.family.definition, held.to_member()
    for t, eta in zip(definition.t(numpy(x), **member.fixed), member.expectation, strict=True):
        assert (abs(t.mean(0) - eta) <= 5 * t.std(0) / count**0.5 + 1e-12).all()
    if p.has_rsample:
        # The mean log density at the draws is minus the entropy, and so is its derivative.
        s = tensor(np.zeros(count // 10)).requires_grad_()
        p = type(p)(**path.at(s, tensor)[0])
        slopes = numpy(torch.autograd.grad(-p.log_prob(p.rsample()).sum(), s)[0])
        wanted = expected.get("entropy 0", [None, slopes.mean()])[1]
        assert abs(slopes.mean() - wanted) <= 5 * slopes.std() / len(slopes) ** 0.5 + 1e-7


def test_limit_members_keep_their_values_and_finite_gradients(name):
    given, family = ordinary(name), ef.FAMILIES[name]
    for limit in members.limit_members(name, given):
        member, other = family(**limit), family(**given)
        own = member.sample(rng=0)
        points = np.array([own, other.sample(rng=0)], float)
        values = {key: value.requires_grad_() for key, value in tensors(limit).items()}
        p = wrap(family)(**values)
        q = wrap(family)(**tensors(given) | {key: values[key] for key in family.definition.fixed})
        for found, wanted in (
            (p.log_prob(tensor(points)), member.logpdf(points)),
            (p.kl_divergence(q), ef.kl(member, other)),
            (q.kl_divergence(p), ef.kl(other, member)),
            (p.entropy(), member.entropy()),
            (p.mean, member.mean),
        ):
            np.testing.assert_allclose(numpy(found), wanted, 1e-10, 1e-14)
        assert p.support.check(p.sample((3,))).all()
        slopes = torch.autograd.grad(
            p.log_prob(tensor(own)), list(values.values()), allow_unused=True
        )
        assert all(slope is None or slope.isfinite().all() for slope in slopes)


def test_any_output_gives_a_valid_member(name):
    family, fixed = wrap(ef.FAMILIES[name]), members.fixed_of(name, ordinary(name))
    dimension = ef.FAMILIES[name](**ordinary(name)).dimension
    size, fixed = family.unconstrained_size(dimension), tensors(fixed, dtype=torch.float32)
    if hasattr(dimension, "rows"):
        fixed["dimension"] = (dimension.rows, int(dimension))
    raw = np.random.default_rng(0).normal(size=(4, size)) * np.array([[0], [1], [30], [1e4]])
    output = tensor(raw, torch.float32).requires_grad_()
    p = family.from_unconstrained(output, **fixed)
    assert p.to_member().batch_shape == (4,)
    p = family.from_unconstrained(output[:2], **fixed)
    value = p.log_prob(p.sample())
    assert value.dtype is torch.float32
    assert value.isfinite().all()
    assert torch.autograd.grad(value.sum(), output)[0].isfinite().all()


def test_nothing_returns_to_the_host(name):
    """A tensor on the meta device has no values, so any attempt to read one raises."""
    given = tensors(ordinary(name), device="meta")
    given = {key: value if key == "d" else value.requires_grad_() for key, value in given.items()}
    p, q = (wrap(ef.FAMILIES[name])(**given) for _ in range(2))
    x = p.rsample((2,)) if p.has_rsample else p.sample((2,))
    results = [x, p.log_prob(x), p.kl_divergence(q), *p.expectation]
    try:
        results.append(p.entropy())
    except UnsupportedError:
        assert ef.FAMILIES[name].definition.support.rank
    assert all(result.is_meta for result in results)
