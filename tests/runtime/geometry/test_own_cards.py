"""Geometry for families from outside the catalog, whose cards declare no distance."""

import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam as ef
from support.command import ROOT, python

STEMS = ("independent_counts", "gumbel", "logistic_beta")


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cards")
    cards = [ROOT / f"tests/cards/examples/{stem}.yaml" for stem in STEMS]
    python("-m", "expfam_generator", "generate", *cards, "-o", folder)
    return {
        stem: runpy.run_path(folder / f"{stem}.py")[stem.title().replace("_", "")] for stem in STEMS
    }


def test_a_vector_of_rates_is_flat_in_their_roots(families):
    members = families["independent_counts"](rates=[[1, 9, 0.01], [4, 1, 25]])
    roots = np.sqrt(members.rates)
    assert_allclose(
        ef.fisher_rao(members[0], members[1]), 2 * np.linalg.norm(roots[1] - roots[0]), 1e-9
    )
    middle = ef.geodesic(members[0], members[1], 0.5, "fisher_rao")
    assert_allclose(middle.rates, roots.mean(axis=0) ** 2, 1e-9)
    scaled = ef.project(members[1], [1, 1, 1], 60, "expectation")
    assert_allclose(scaled.rates, 2 * members.rates[1], 1e-10)


def test_a_location_with_no_bounds(families):
    members = families["gumbel"](location=[-3, 40, 1e9, 1e9 + 2**-10], scale=2.5)
    assert_allclose(ef.fisher_rao(members[::2], members[1::2]), [43 / 2.5, 2**-10 / 2.5], 1e-10)
    assert_allclose(ef.centroid(members[:2], side="symmetrised").location, 18.5, 1e-10)


def test_a_change_of_variable_changes_no_geometry(families):
    a, b = [1.8, 7.0], [3.1, 0.4]
    ours, known = families["logistic_beta"](a=a, b=b), ef.Beta(alpha=a, beta=b)
    assert_allclose(ef.fisher_rao(ours[0], ours[1]), ef.fisher_rao(known[0], known[1]), 1e-9)
    for side in ("left", "right", "symmetrised"):
        got, expected = ef.centroid(ours, side=side), ef.centroid(known, side=side)
        assert_allclose([got.a, got.b], [expected.alpha, expected.beta], 1e-10)
