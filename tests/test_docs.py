"""The manual's code runs, and its links lead somewhere.

Each page runs from top to bottom in a folder of its own. A YAML block that starts with
`# name.yaml` is saved under that name, and a shell line that ends in `# fails` must fail.
A block that is marked `py` needs PyTorch or JAX, and stands alone.
"""

import re
import shlex
import sys

import matplotlib
import pytest

import expfam as ef
from support.card_text import load_text
from support.command import ROOT, invoke, python

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
# These take minutes, or install things; the packaging tests and the CI script cover them.
SLOW = re.compile(r"expfam (generate|verify|pdf|deck)( -\S+( \S+)?)*$")


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", page.read_text(encoding="utf-8"))


def run_yaml(text, folder):
    if named := re.match(r"# (\S+\.yaml)\n", text):
        (folder / named[1]).write_text(text, encoding="utf-8")
    elif re.search(r"(?m)^name:", text):
        load_text(text)


def run_shell(text):
    for line in text.splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["expfam"] and not SLOW.match(" ".join(words)):
            result = invoke(*words[1:])
            assert bool(result.exit_code) == line.endswith("# fails"), result.output


@every_page
def test_the_code_runs(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EXPFAM_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    namespace = {"__name__": "__main__"}
    try:
        for language, text in blocks(page):
            if language == "python":
                exec(compile(text, page.name, "exec"), namespace)
            elif language == "yaml":
                run_yaml(text, tmp_path)
            elif language == "sh":
                run_shell(text)
    finally:
        for name, module in list(sys.modules.items()):
            if name == "out" or str(tmp_path) in str(getattr(module, "__file__", "")):
                del sys.modules[name]


@pytest.mark.parametrize("extra", ["torch", "jax"])
def test_the_code_that_needs_a_framework_runs(extra):
    pytest.importorskip(extra)
    texts = [text for page in PAGES for language, text in blocks(page) if language == "py"]
    found = [text for text in texts if f"import expfam.{extra}" in text]
    assert found
    for text in found:
        exec(text, {})


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)$", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "``", page.read_text(encoding="utf-8"))
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)


@every_page
def test_the_links_lead_somewhere(page):
    for target, anchor in links(page):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []


def test_the_site_has_every_public_name_and_reads_its_docstring(tmp_path):
    """`make docs` takes a minute, so this only reads the reference and one card."""
    pytest.importorskip("sphinx")
    only = "include_patterns=index.md,api.rst,api/**,generated/flash-cards/gamma.md"
    absent = "suppress_warnings=toc,ref.doc,myst.xref_missing"
    options = ["-q", "-W", "-b", "dummy", "-c", ROOT / "docs/site", "-D", only, "-D", absent]
    (tmp_path / "pages").mkdir()
    python("-m", "sphinx", *options, tmp_path / "pages", tmp_path / "site")
    paths = [path for path in tmp_path.glob("pages/**/*") if path.suffix in (".md", ".rst")]
    assert len({str(path).lower() for path in paths}) == len(paths)
    text = "".join(path.read_text(encoding="utf-8") for path in paths)
    shown = set(re.findall(r"(?m)^\.\. auto\w+:: expfam\.(.*)$", text))
    assert {name for name in ef.__all__ if callable(getattr(ef, name))} <= shown
    assert "$`" not in text
    for page in (path for path in paths if path.suffix == ".md"):
        for target, _ in links(page):
            assert any((page.parent / f"{target}{end}").exists() for end in ("", ".md")), target
