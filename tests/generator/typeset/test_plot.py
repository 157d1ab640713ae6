"""The picture shows where the mass is, for any scale, pole or tail."""

import pytest
from scipy import stats

from support.pages import page_of, user_page

SHIFTED = {
    "support": "real",
    "natural": "{theta: m/s**2}",
    "t": "x",
    "F": "s**2*theta**2/2",
    "k": "-x**2/(2*s**2) - log(2*pi*s**2)/2",
}


def curves(figure, colour="first"):
    """A member's strokes, without its swatch in the legend."""
    return [stroke.points for stroke in figure.strokes if stroke.colour == colour][:-1]


def scale(figure, axis):
    """The map from a coordinate of the figure to the data, read off the ticks."""
    origin = figure.strokes[0].points[1]
    labels = [label for label in figure.labels if label.latex.lstrip("-")[0].isdigit()]
    ticks = [label for label in labels if (label.x < origin[0]) == bool(axis)]
    (u0, v0), (u1, v1) = (((t.x, t.y)[axis], float(t.latex)) for t in (ticks[0], ticks[-1]))
    return lambda u: v0 + (u - u0) * (v1 - v0) / (u1 - u0)


def test_a_curve_is_the_density():
    figure = page_of("gamma").figure
    x, y = scale(figure, 0), scale(figure, 1)
    (curve,) = curves(figure, "third")
    assert len(curve) > 20
    for u, v in curve:
        assert y(v) == pytest.approx(stats.gamma(5).pdf(x(u)), abs=0.002)


def test_stems_are_the_probabilities():
    figure = page_of("poisson").figure
    x, y = scale(figure, 0), scale(figure, 1)
    dots = [points[0] for points in curves(figure, "second") if len(points) == 1]
    assert len(dots) > 8
    for u, v in dots:
        assert y(v) == pytest.approx(stats.poisson(4).pmf(round(x(u))), abs=0.002)


def test_contours_hold_their_share():
    figure = page_of("unit_variance_multivariate_normal").figure
    x, y = scale(figure, 0), scale(figure, 1)
    for path, share in zip(curves(figure, "second"), (0.5, 0.9), strict=True):
        for u, v in path:
            assert stats.chi2(2).cdf(x(u) ** 2 + (y(v) + 1) ** 2) == pytest.approx(share, abs=0.05)


def test_a_narrow_peak_far_from_zero_is_found():
    figure = user_page(
        **SHIFTED,
        parameters="{m: {domain: real, typical: [5000]}}",
        fixed="{s: {domain: positive, typical: [0.01]}}",
    ).figure
    (curve,) = curves(figure)
    assert scale(figure, 0)(max(curve, key=lambda p: p[1])[0]) == pytest.approx(5000, abs=0.001)
    assert scale(figure, 1)(max(v for _, v in curve)) == pytest.approx(39.89, abs=0.2)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"parameters": "{shape: {domain: positive, typical: [0.1, 0.5]}, scale: positive}"},
        {
            "support": "x >= 1",
            "parameters": "{a: {domain: positive, typical: [0.05, 0.3]}}",
            "natural": "{theta: -a - 1}",
            "t": "log(x)",
            "F": "-log(-theta - 1)",
        },
        {
            "support": "x <= 1",
            "parameters": "{rate: positive}",
            "natural": "{theta: rate}",
            "t": "x",
            "F": "theta - log(theta)",
        },
    ],
    ids=["no typical values", "poles", "heavy tails", "a half line"],
)
def test_curves_fill_the_axes_and_stay_inside(keys):
    figure = user_page(**keys).figure
    (left, top), (_, bottom), (right, _) = figure.strokes[0].points
    drawn = [
        p for colour in ("first", "second", "third") for c in curves(figure, colour) for p in c
    ]
    assert all(left <= u <= right and bottom <= v <= top for u, v in drawn)
    assert max(v for _, v in drawn) > bottom + 0.9 * (top - bottom)
    assert any(u > left + 20 and u < right - 20 and v > bottom + 5 for u, v in drawn)


def test_a_curve_passes_over_a_point_where_the_formula_is_undefined():
    figure = user_page(
        support="real",
        parameters="{b: {domain: -pi < b < pi, typical: [0]}}",
        natural="{theta: b}",
        t="x",
        F="-2*log(cos(theta/2))",
        k="log(2*x/sinh(pi*x))",
    ).figure
    x, y = scale(figure, 0), scale(figure, 1)
    (curve,) = curves(figure)
    assert min(y(v) for u, v in curve if abs(x(u)) < 0.3) > 0.5
