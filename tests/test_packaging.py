"""The wheel, built from the source distribution and installed away from the checkout."""

import os
import shutil
import site
import tarfile
import zipfile

import pytest

from support.command import ROOT, python, snapshot, write_card

SOURCES = {
    "expfam": "generated/expfam",
    "expfam_runtime": "runtime/expfam_runtime",
    "expfam_generator": "generator/expfam_generator",
    "expfam_generator/catalog": "catalog",
}
BUILD = "import sys, hatchling.build as backend; print(getattr(backend, sys.argv[1])(sys.argv[2]))"


def build(hook, tree, folder):
    return folder / python("-c", BUILD, hook, folder, cwd=tree).stdout.strip()


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    with tarfile.open(build("build_sdist", ROOT, folder)) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.11.4
        archive.extractall(folder / "tree")
    (unpacked,) = (folder / "tree").iterdir()
    return unpacked


@pytest.fixture(scope="module")
def wheel(tree, tmp_path_factory):
    return build("build_wheel", tree, tmp_path_factory.mktemp("wheel"))


def test_the_wheel_holds_the_three_packages_the_catalog_and_the_templates(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    expected = {
        f"{package}/{name}"
        for package, source in SOURCES.items()
        for name, content in snapshot(ROOT / source).items()
        if content is not None and not name.rpartition("/")[2].startswith(".")
    }
    assert names == expected
    assert {f"{package}/py.typed" for package in list(SOURCES)[:3]} <= names


def test_the_installed_wheel_works_away_from_the_checkout(wheel, tmp_path):
    target = tmp_path / "site"
    python("-m", "pip", "install", "--no-index", "--no-deps", "--target", target, wheel)
    # -S leaves out the .pth file that leads to the checkout; the dependencies are added back.
    path = os.pathsep.join([str(target), *site.getsitepackages()])

    def installed(*arguments):
        settings = {"PYTHONPATH": path, "EXPFAM_CACHE_DIR": tmp_path / "cache"}
        return python("-S", *arguments, cwd=tmp_path, **settings).stdout

    listed = installed(target / "bin/expfam", "list").splitlines()[1:]
    assert len(listed) == len(list((ROOT / "catalog").glob("*.yaml")))
    installed(target / "bin/expfam", "generate", write_card(tmp_path / "ramp.yaml"), "-o", ".")
    use = "import expfam, ramp; print(expfam.__file__, ramp.Ramp(rate=2).pdf(1), sep='\\n')"
    place, density = installed("-c", use).splitlines()
    assert place == str(target / "expfam/__init__.py")
    assert float(density) == pytest.approx(2)  # rate * exp(rate * (x - 1))


def test_without_generated_files_an_editable_install_builds_but_a_wheel_does_not(tree, tmp_path):
    bare = shutil.copytree(tree, tmp_path / "bare")
    shutil.rmtree(bare / "generated")
    with zipfile.ZipFile(build("build_editable", bare, tmp_path)) as archive:
        (link,) = (name for name in archive.namelist() if name.endswith(".pth"))
        assert str(bare / "generated") in archive.read(link).decode().splitlines()
    with pytest.raises(AssertionError, match="run `make generate` first"):
        build("build_wheel", bare, tmp_path)
