"""Pictures of members and mixtures, read back from the axes."""

import sys

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import expfam as ef
from support.bare import bare
from support.catalog import families
from support.members import draw_parameters, seeded

PAIR = ef.Mixture(ef.Normal(mean=[0, 50], variance=[4, 1e-4]), [0.9, 0.1])


@pytest.fixture
def ax():
    return Figure().add_subplot()


def labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@families(lambda name: ef.FAMILIES[name].definition.dimension is None)
def test_every_family_is_drawn_in_its_least_dimension(name, ax):
    family = ef.FAMILIES[name]
    support = family.definition.support
    single = (support.rank == 2 or hasattr(support, "parts")) and name not in (
        "LKJ",
        "MatrixDirichlet",
    )
    member = family(**draw_parameters(name, seeded(name), d=1 if single else 2))
    if name == "MatrixNormalWishart":  # Its recipe has two rows, and so three entries.
        member = family(location=[[1]], rowcov=[[2]], df=8, scale=[[0.5]])
    assert ef.plot(member, member.sample(8, rng=0), ax) is ax
    assert ax.lines and np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()


def test_curves_and_bars_are_on_one_scale(ax):
    ef.plot(PAIR, PAIR.sample(500, rng=0), ax)
    total, wide, narrow = (line.get_data() for line in ax.lines)
    assert_allclose(wide[1], 0.9 * stats.norm.pdf(wide[0], 0, 2))
    assert_allclose(total[1], wide[1] + narrow[1])
    assert_allclose(np.trapezoid(narrow[1], narrow[0]), 0.1, rtol=0.01)
    assert_allclose(sum(bar.get_width() * bar.get_height() for bar in ax.patches), 1)


def test_a_frequency_table_has_a_bar_for_each_count(ax):
    ef.plot(ef.Poisson(rate=1), [0, 1, 2, np.nan], ax, weights=[5, 3, 2, 0])
    assert_allclose([bar.get_height() for bar in ax.patches[:4]], [0.5, 0.3, 0.2, 0])
    x, mass = ax.lines[0].get_data()
    assert_allclose(mass, stats.poisson.pmf(np.arange(len(x)), 1))


def test_poles_and_outliers_leave_the_bulk_visible(ax):
    member = ef.Gamma(shape=0.3, scale=1)
    ef.plot(member, np.r_[member.sample(99, rng=0), 1e9], ax)
    assert ax.get_xlim()[1] < 10 and ax.get_ylim()[1] < 20
    assert "out of view" in labels(ax)[-1]


def test_contours_hold_half_and_nine_tenths_of_the_mass(ax):
    covariance = np.array([[1, 0.6], [0.6, 2]])
    ef.plot(ef.MultivariateNormal(mean=[1, -1], covariance=covariance), ax=ax)
    for path, mass in zip(ax.collections[0].get_paths(), (0.9, 0.5), strict=True):
        offsets = path.vertices - [1, -1]
        squares = (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=1)
        assert_allclose(stats.chi2.cdf(squares, 2), mass, atol=0.005)


@pytest.mark.parametrize(
    "components",
    [
        ef.Dirichlet(alpha=[[8, 2, 2], [0.8, 3, 9]]),
        ef.Multinomial(p=[[0.2, 0.3, 0.5], [1, 0, 0]], n=8),
        ef.VonMisesFisher(direction=np.eye(3), concentration=20),
        ef.Poisson(rate=[[2, 0], [700, 0]]),
        ef.Normal(mean=np.arange(12), variance=1),
    ],
    ids=lambda member: type(member).__name__,
)
def test_other_supports_render(components, ax):
    mixture = ef.Mixture(components)
    ef.plot(mixture, mixture.sample(50, rng=0), ax).figure.draw_without_rendering()
    assert "mixture" in labels(ax)


def test_a_batch_is_labelled_by_its_parameters(ax):
    ef.plot(ef.Gamma(shape=[[1], [2]], scale=[3, 4]), ax=ax)
    assert labels(ax) == [f"shape {a}, scale {b}" for a in (1, 2) for b in (3, 4)]


def test_angles_go_round_a_ring_in_a_new_figure():
    pyplot.switch_backend("agg")
    ax = ef.plot(ef.VonMises(direction=3, concentration=4), [3.0, 3.5, 9.3])
    pyplot.close(ax.figure)
    assert ax.name == "polar"
    assert_allclose(sum(bar.get_width() * bar.get_height() for bar in ax.patches), 1)


def test_a_family_without_a_sampler_is_placed_by_the_data(ax):
    member = ef.UnitVarianceMultivariateNormal(mean=[5, 5])
    own = bare(type(member))(mean=[5, 5])
    with pytest.raises(ValueError, match="needs data"):
        ef.plot(own, ax=ax)
    assert ef.plot(own, member.sample(50, rng=0), ax).get_xlim()[0] > 0


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (ef.UnitVarianceMultivariateNormal(mean=np.zeros(3)), {}, "too many dimensions"),
        (ef.Mixture(ef.Bernoulli(p=np.zeros((2, 64)))), {}, "too many dimensions"),
        (ef.Poisson(rate=np.ones(101)), {}, "1 to 100 members"),
        (PAIR, {"data": [1, np.nan]}, r"data\[1\] is nan"),
        (PAIR, {"data": np.ones((3, 2))}, "rows of shape"),
        (PAIR, {"data": []}, "one or more rows"),
        (PAIR, {"data": [1, 2], "weights": [1, -1]}, r"weights\[1\]"),
        (PAIR, {"weights": [1]}, "no data"),
    ],
)
def test_no_picture(model, options, message):
    with pytest.raises(ValueError, match=message):
        ef.plot(model, **options)
    assert not pyplot.get_fignums()


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        ef.plot(PAIR)


def test_a_predictive_is_drawn(ax):
    ef.plot(ef.predictive(ef.Gamma(shape=3, scale=1), ef.Exponential), ax=ax)
    x, y = ax.get_lines()[0].get_data()
    assert_allclose(y, stats.lomax(3).pdf(x), rtol=1e-10)
