"""A given mixture over a table, against SciPy's densities."""

import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import expfam as ef

MEANS = np.array([[0.0, 0, 0], [3, -2, 1]])
COVARIANCES = np.array([[[1, 0.6, 0.2], [0.6, 2, -0.3], [0.2, -0.3, 1]], np.eye(3) + 0.5])
P, RATES, WEIGHTS = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]), np.array([2.0, 7]), [0.4, 0.6]
JOBS, PLACE = ["cook", "nurse", "<b>$x$"], ("x", "y", "z")
MIXTURE = ef.TableMixture(
    {
        "job": ef.Categorical(p=P),
        "visits": ef.Poisson(rate=RATES),
        PLACE: ef.MultivariateNormal(mean=MEANS, covariance=COVARIANCES),
    },
    WEIGHTS,
    {"job": JOBS},
    missing=True,
)


@pytest.fixture(scope="module")
def frame():
    rows = MIXTURE.sample(60, rng=0)
    return rows.mask(np.random.default_rng(1).uniform(size=rows.shape) < 0.35)


def joint(row):
    """Each component's weight times the density of what is seen, and its means of the rest."""
    x, found, means = row[list(PLACE)].to_numpy(float), np.array(WEIGHTS), []
    seen = ~np.isnan(x)
    for j, (mean, covariance) in enumerate(zip(MEANS, COVARIANCES, strict=True)):
        block = covariance[np.ix_(seen, seen)]
        found[j] *= stats.multivariate_normal.pdf(x[seen], mean[seen], block) if seen.any() else 1
        means.append(mean + covariance[:, seen] @ np.linalg.solve(block, (x - mean)[seen]))
    found *= 1 if pd.isna(row.job) else P[:, JOBS.index(row.job)]
    return found * (1 if pd.isna(row.visits) else stats.poisson.pmf(row.visits, RATES)), means


KINDS = {
    "pandas": lambda f: f[f.columns[::-1]].assign(extra="text"),
    "categorical": lambda f: f.astype({"job": pd.CategoricalDtype(["a", *JOBS[::-1]])}),
    "nullable": lambda f: f.convert_dtypes().set_index(np.zeros(len(f))),
    "polars": pl.from_pandas,
    "enum": lambda f: pl.from_pandas(f).cast({"job": pl.Enum(JOBS[::-1]), "visits": pl.Int32}),
    "polars categorical": lambda f: pl.from_pandas(f).cast({"job": pl.Categorical}),
    "arrow": lambda f: pl.from_pandas(f).to_arrow(),
    "dask": lambda f: dd.from_pandas(f, npartitions=3),
}


@pytest.mark.parametrize("kind", KINDS)
def test_missing_values_are_integrated_out_and_imputed(frame, kind):
    given = KINDS[kind](frame)
    densities, means = map(np.array, zip(*(joint(row) for _, row in frame.iterrows()), strict=True))
    shares = densities / densities.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(MIXTURE.pdf(given), densities.sum(axis=1), 1e-10)
    np.testing.assert_allclose(MIXTURE.responsibilities(given), shares, 1e-9)
    np.testing.assert_array_equal(MIXTURE.labels(given), shares.argmax(axis=1))
    filled = MIXTURE.impute(given)
    assert type(filled) is type(given)
    if kind == "arrow":
        filled, given = pl.from_arrow(filled), pl.from_arrow(given)
    assert list(filled.dtypes) == list(given.dtypes)
    filled = filled.compute() if kind == "dask" else filled
    expected = np.einsum("rk,rkd->rd", shares, means)
    np.testing.assert_allclose(filled[list(PLACE)].to_numpy().astype(float), expected, 1e-9, 1e-12)
    assert list(filled["visits"]) == list(frame.visits.fillna(pd.Series(np.rint(shares @ RATES))))
    likeliest = pd.Series(np.array(JOBS)[(shares @ P).argmax(axis=1)])
    assert list(filled["job"]) == list(frame.job.fillna(likeliest))


def test_one_family_takes_gaps_too(frame):
    mixture = ef.Mixture(MIXTURE.components[PLACE], WEIGHTS)
    x = frame[list(PLACE)].to_numpy()
    alone = frame.assign(job=None, visits=np.nan)
    expected = [joint(row)[0].sum() for _, row in alone.iterrows()]
    np.testing.assert_allclose(mixture.pdf(x, missing=True), expected, 1e-10)
    np.testing.assert_allclose(mixture.impute(x), MIXTURE.impute(alone)[list(PLACE)], 1e-12)
    with pytest.raises(ValueError, match=r"row \d+, column \d is missing, pass missing=True"):
        mixture.labels(x)
    shares = ef.Mixture(ef.Dirichlet(alpha=[[1, 2, 3]]), missing=True)
    with pytest.raises(ValueError, match="Only a normal vector"):
        shares.logpdf([[0.5, np.nan, np.nan]])


def test_errors_name_the_row_and_the_column():
    rows = MIXTURE.sample(5, rng=0)
    with pytest.raises(ValueError, match=r"row 3, column 'y' is missing; pass missing=True"):
        MIXTURE.labels(rows.assign(y=[1, 2, 3, None, 5]), missing=False)
    with pytest.raises(ValueError, match=r"row 1, column 'job' is 'vet'.*smoothing"):
        MIXTURE.logpdf(rows.assign(job=["cook", "vet"] + ["cook"] * 3))
    with pytest.raises(ValueError, match=r"row 4, column 'visits' is -1"):
        MIXTURE.labels(rows.assign(visits=[1, 1, 1, 1, -1]))
    with pytest.raises(ValueError, match="column 'x' must hold numbers, but it holds 'far'"):
        MIXTURE.labels(rows.assign(x="far"))
    with pytest.raises(ValueError, match="no column 'visits'"):
        MIXTURE.labels(rows.drop(columns="visits"))


def test_draws_follow_their_components():
    rows, labels = MIXTURE.sample_with_labels(8000, rng=0)
    np.testing.assert_allclose(pd.crosstab(labels, rows.job, normalize="index")[JOBS], P, atol=0.03)
    np.testing.assert_allclose(rows.groupby(labels)[list(PLACE)].mean(), MEANS, atol=0.1)
    np.testing.assert_allclose(rows.visits.groupby(labels).mean(), RATES, atol=0.15)


def test_a_description_names_what_differs():
    description = MIXTURE.describe()
    assert description.traits(0)[0] == "low x (0 against 1.8)"
    assert "job = cook (70% against 34%)" in str(description)
    assert "<b>" not in description._repr_html_()
    assert description.to_frame().loc["visits"].tolist() == pytest.approx([2, 7, 5])
    nested = ef.Mixture(ef.Normal(mean=[0, 0], variance=[1, 100]), [0.9, 0.1]).describe(["size"])
    assert nested.traits(1) == ["varied size (s.d. 10 against 3.3)"]


def test_copies_are_equal(tmp_path):
    ef.save(MIXTURE, path := tmp_path / "table.json")
    assert ef.load(path) == MIXTURE == pickle.loads(pickle.dumps(MIXTURE))
    record = json.loads(path.read_text())
    record["components"][0]["categories"].pop()
    path.write_text(json.dumps(record))
    with pytest.raises(ValueError, match=r"cannot load.*'job'"):
        ef.load(path)


def test_categories_that_json_lacks_are_found_by_their_text(tmp_path):
    rows = pd.DataFrame(
        {"age": pd.cut([1, 5, 9], [0, 3, 6, 10]), "id": [10**17 + i for i in range(3)]}
    )
    members = dict.fromkeys(rows, ef.Categorical(p=P))
    mixture = ef.TableMixture(members, categories={name: rows[name].tolist() for name in rows})
    ef.save(mixture, tmp_path / "table.json")
    np.testing.assert_allclose(ef.load(tmp_path / "table.json").pdf(rows), (P**2).mean(axis=0))


def test_a_picture_has_a_panel_for_each_family(frame):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    axes = ef.plot(MIXTURE, frame)
    assert [ax.get_title().split(":")[0] for ax in axes] == ["job", "visits", "x, y, z"]
    assert [label.get_text() for label in axes[0].get_yticklabels()] == JOBS
    pyplot.close("all")
