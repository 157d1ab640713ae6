"""The manual's code runs, and its links lead somewhere.

Each page runs from top to bottom in a folder of its own. A YAML block that starts with
`# name.yaml` is saved under that name, and a shell line that ends in `# fails` must fail.
"""

import re
import shlex
import sys

import matplotlib
import pytest

from support.card_text import load_text
from support.command import ROOT, invoke

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
# These take minutes, or install things; the packaging tests and the CI script cover them.
SLOW = re.compile(r"expfam (generate|verify|pdf)( -\S+( \S+)?)*$")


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


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)$", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "``", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
