"""The example scripts run, find what they should, and draw."""

import runpy

import pytest
from matplotlib import pyplot

from support.command import ROOT

# These draw nothing, and need an extra that `make test` does not install.
EXTRAS = {"natural_gradient": "jax", "predict_lifetimes": "torch"}
CLAIMS = {
    "natural_gradient": lambda found: (
        (
            abs(found["posterior"].mean - found["truth"]) < 3 * found["posterior"].variance ** 0.5
        ).all()
        and (found["posterior"].variance < 0.06).all()
    ),
    "predict_lifetimes": lambda found: found["error"] < 0.02,
    "censored_lifetimes": lambda found: (
        found["best"].family is type(found["truth"])
        and found["low"] < found["truth"].ppf(0.1) < found["high"]
    ),
    "claims_with_a_deductible": lambda found: (
        found["best"].family is type(found["truth"])
        and found["low"] < found["truth"].ppf(0.99) < found["high"]
    ),
    "choose_components": lambda found: found["fit"].n_components == 3,
    "cluster_table": lambda found: (
        found["fit"].n_components == 3 and found["filled"].notna().all(axis=None)
    ),
    "cluster_digits": lambda found: found["purity"] > 0.7,
    "simplify_colours": lambda found: 0 < found["losses"][0] < found["losses"][1] < 1,
}


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example(script, tmp_path, monkeypatch):
    if script.stem in EXTRAS:
        pytest.importorskip(EXTRAS[script.stem])
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    pyplot.switch_backend("agg")
    found = runpy.run_path(str(script))
    pyplot.close("all")
    assert CLAIMS[script.stem](found)
    assert script.stem in EXTRAS or pyplot.imread(f"{script.stem}.png").std() > 0.05
