"""Saving and loading."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import expfam as ef
from support.catalog import every_family
from support.mixtures import example_mixture
from support.own_cards import unverified

STORED = Path(__file__).with_name("stored_format_1.json")
EXPECTED = ef.Mixture(ef.Weibull(scale=[0.1, 5e-324], shape=1.5), [1 / 3, 2 / 3])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def own_family(name, module, latex="f(x)"):
    definition = replace(ef.Exponential.definition, latex=latex)
    return type(name, (ef.Family,), {"definition": definition, "__module__": module})


@every_family
def test_members_batches_and_mixtures_come_back(name, path):
    mixture, example = example_mixture(name)
    for model in (example.member, mixture.components[:0], mixture.components[None], mixture):
        ef.save(model, path)
        assert ef.load(path) == model


def test_every_bit_is_kept(path):
    values = np.random.default_rng(0).integers(0, 2**64, 2000, np.uint64).view(np.float64)
    values = np.r_[values[np.isfinite(values)], -0.0, 5e-324, np.finfo(float).max]
    ef.save(ef.Normal(mean=values, variance=1), str(path))
    assert ef.load(path).mean.tobytes() == values.tobytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_format_1_loads_whatever_an_editor_did_to_it(path, encoding):
    path.write_bytes(STORED.read_text().replace("\n", "\r\n").encode(encoding))
    assert ef.load(path) == EXPECTED


def test_whole_numbers_may_have_a_point(path):
    path.write_text(json.dumps(json.loads(STORED.read_bytes(), parse_int=float)))
    assert ef.load(path) == EXPECTED


def test_format_1_is_what_is_written(path):
    ef.save(EXPECTED, path)
    expected = json.loads(STORED.read_bytes())
    expected["family"]["density"] = ef.Weibull.definition.latex
    assert json.loads(path.read_bytes()) == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 3', "format 3, which is newer"),
        ('"format": 1', '"format": true', "format must be"),
        ('"expfam",', '"other",', "not from ef.save"),
        ('"mixture"', "[]", "kind must be"),
        ('"mixture"', '"member"', "must have the keys"),
        ('"Weibull"', '"Unheard"', "is not imported"),
        ('"Weibull"', "7", "must be text"),
        ('"scale"', '"rate"', "parameters must have the keys"),
        ('"format": 1', '"format": 1, "format": 1', "appears twice"),
        ("[0.1, 5e-324]", "[0.1]", "do not fill"),
        ("[0.1, 5e-324]", "[0.1, -1]", "scale must be"),
        ("[0.1, 5e-324]", "[0.1, NaN]", "scale must be"),
        pytest.param("[0.1, 5e-324]", f"[0.1, {'9' * 5000}]", "scale must be", id="long"),
        ("[0.1, 5e-324]", '[0.1, "1"]', "flat list of numbers"),
        ("[0.1, 5e-324]", "[0.1, true]", "flat list of numbers"),
        ('"shape": []', '"shape": [-1]', "list of lengths"),
        ('"shape": []', '"shape": [99999999999999]', "do not fill"),
        ("0.3333333333333333", "0.5", "add up to 1"),
        pytest.param("[1.5]", "[" * 200_000, "nested too deeply", id="deep"),
    ],
)
def test_a_changed_file_is_explained(path, old, new, message):
    path.write_text(STORED.read_text().replace(old, new))
    with pytest.raises(ValueError, match=rf"cannot load .*model\.json: .*{message}"):
        ef.load(path)


def test_cut_and_foreign_files_are_refused(path):
    whole = STORED.read_bytes().rstrip()
    for content in [*(whole[:end] for end in range(0, len(whole), 7)), b"\x80\x04\x95", b"[]"]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match="cannot load"):
            ef.load(path)


def test_a_file_cannot_import_a_module(path, tmp_path, monkeypatch):
    (tmp_path / "never_imported.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    path.write_text(STORED.read_text().replace("expfam.weibull", "never_imported"))
    with pytest.raises(ValueError, match="another density"):
        ef.load(path)
    assert "never_imported" not in sys.modules


def test_a_users_family_is_told_from_others_of_its_name(path):
    mine, other = own_family("Exponential", "mine"), own_family("Exponential", "mine", "g(x)")
    for family in (mine, other, ef.Exponential):
        ef.save(family(rate=2), path)
        assert type(ef.load(path)) is family
    assert type(ef.load(path, families=[other])) is other


@pytest.mark.parametrize(
    ("stem", "x", "density"),
    [
        ("wait", 2.0, stats.gamma([2, 5], scale=[3, 0.5]).pdf(2.0) @ [0.25, 0.75]),
        ("hits", 4, stats.binom(10, 0.3).pmf(4)),
        ("shares", [0.2, 0.3, 0.5], stats.dirichlet([1, 2, 4]).pdf([0.2, 0.3, 0.5])),
    ],
    ids=["wait", "hits", "shares"],
)
def test_a_users_model_from_the_first_release_loads(stem, x, density):
    """That release wrote these files. The cards' symbols clash with those of a flash card."""
    card = STORED.with_name("release_0_1_0") / f"{stem}.yaml"
    family = unverified(card.read_text(encoding="utf-8"))
    model = ef.load(card.with_suffix(".json"))
    assert type(getattr(model, "components", model)) is family
    assert model.pdf(x) == pytest.approx(density, rel=1e-12)


def test_a_module_that_moved(path):
    first = own_family("Moved", "first")
    ef.save(first(rate=2), path)
    path.write_text(path.read_text().replace('"first"', '"elsewhere"'))
    assert ef.load(path) == first(rate=2)
    second = own_family("Moved", "second")
    with pytest.raises(ValueError, match="any of first, second"):
        ef.load(path)
    assert ef.load(path, families=[ef.Gamma, second]) == second(rate=2)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    ef.save(EXPECTED, path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        ef.save(ef.Poisson(rate=1), path)
    assert ef.load(path) == EXPECTED
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="links and modes are POSIX's")
def test_a_link_and_a_mode_survive(path, tmp_path):
    path.touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    ef.save(EXPECTED, link)
    assert link.is_symlink() and ef.load(path) == EXPECTED
    assert path.stat().st_mode & 0o777 == 0o600


def test_wrong_arguments(path):
    with pytest.raises(TypeError, match=r"save\(model, path\)"):
        ef.save(str(path), EXPECTED)
    with pytest.raises(FileNotFoundError, match=r"model\.json"):
        ef.save(EXPECTED, path.parent / "absent" / path.name)
    with pytest.raises(TypeError, match="family classes"):
        ef.load(STORED, families=["Weibull"])
