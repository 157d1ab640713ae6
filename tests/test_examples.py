"""The example scripts run, find what they should, and draw."""

import runpy

import pytest
from matplotlib import pyplot

from support.command import ROOT

CLAIMS = {
    "censored_lifetimes": lambda found: (
        found["best"].family is type(found["truth"])
        and found["low"] < found["truth"].ppf(0.1) < found["high"]
    ),
    "claims_with_a_deductible": lambda found: (
        found["best"].family is type(found["truth"])
        and found["low"] < found["truth"].ppf(0.99) < found["high"]
    ),
    "choose_components": lambda found: found["fit"].n_components == 3,
    "cluster_digits": lambda found: found["purity"] > 0.7,
    "simplify_colours": lambda found: 0 < found["losses"][0] < found["losses"][1] < 1,
}


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    found = runpy.run_path(str(script))
    pyplot.close("all")
    assert CLAIMS[script.stem](found)
    assert pyplot.imread(f"{script.stem}.png").std() > 0.05
