"""The site's pages: the repository's Markdown, and reference pages that name the public objects.

Each page keeps its path, so the links between them hold. The README's tables give the menu.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import expfam as ef
from expfam_runtime.core.formula import BaseFormula

ROOT = Path(__file__).parents[2]
MARKDOWN = ["CHANGELOG.md", "docs/*.md", "generated/*.md", "generated/flash-cards/*.md"]
#: The headings of the reference, each with the parts of the runtime whose names stand under it.
TOPICS = {
    "Members": ["family", "fitting"],
    "Inference": ["inference"],
    "Bayes": ["bayes"],
    "Mixtures": ["mixtures"],
    "Divergences and information": ["divergences", "information", "products"],
    "Geometry": ["geometry"],
    "Plots and files": ["interop"],
    "Errors and warnings": ["errors"],
}
#: The modules that need an extra, so that importing them here could fail.
EXTRAS = {
    "PyTorch": ["torch.wrap", "torch.Member"],
    "JAX": ["jax.wrap", "jax.Member"],
    "scikit-learn": ["sklearn.MixtureModel"],
}
#: Classes that users meet without importing them, each on the page of the name that leads to it.
BESIDE = {
    "Family": "expfam_runtime.family.DiscreteFamily",
    "Mixture": "expfam_runtime.mixtures.description.Description",
    "product": "expfam_runtime.products.product.Product",
}
MEMBERS = "   :members:\n   :inherited-members: BaseException, Sequence, tuple\n"


def gather(folder: Path) -> None:
    """Write every page and picture into the folder."""
    shutil.copytree(ROOT / "docs/images", folder / "docs/images", dirs_exist_ok=True)
    for name, text in pages().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def pages() -> dict[str, str]:
    """The text of each page, by its path."""
    paths = [path for pattern in MARKDOWN for path in sorted(ROOT.glob(pattern))]
    found = {path.relative_to(ROOT).as_posix(): _read(path) for path in paths}
    found["index.md"] = _with_menu(_read(ROOT / "README.md"))
    found["LICENSE.md"] = "---\norphan: true\n---\n# Licence\n\n" + _read(ROOT / "LICENSE")
    for name in found:
        if name.startswith("generated/"):  # Their wide tables take the place of the contents.
            found[name] = "---\nhide-toc: true\n---\n" + found[name]
    found["generated/catalog.md"] += _menu(":glob:", "flash-cards/*")
    for family in ef.FAMILIES.values():
        found[f"generated/flash-cards/{family.__module__.rpartition('.')[2]}.md"] += _class(family)
    return found | dict(_examples()) | dict(_reference())


def _read(path: Path) -> str:
    """GitHub's formulas become MyST's. In plain text a dollar or a backtick has a backslash."""
    text = path.read_text(encoding="utf-8").replace("](../README.md", "](../index.md")
    return re.sub(r"\$`([^`\n]+)`\$", r"{math}`\1`", text)


def _menu(*lines: str) -> str:
    return "\n".join(["\n```{toctree}", ":hidden:", *lines, "```\n"])


def _with_menu(readme: str) -> str:
    """A part of the menu for each heading over a table whose rows begin with a link."""
    menus = []
    for section in re.split(r"(?m)^## ", readme):
        if rows := re.findall(r"(?m)^\| \[(.+?)\]\((.+?)\)", section):
            entries = (f"{title} <{target.removesuffix('.md')}>" for title, target in rows)
            menus.append(_menu(f":caption: {section.splitlines()[0]}", *entries))
    return readme + "".join(menus) + _menu(":caption: Python API", "api")


def _class(family: type[ef.Family]) -> str:
    return (
        f"\n## The class\n\n```{{eval-rst}}\n.. autoclass:: expfam.{family.__name__}\n\n"
        "It has the methods of :class:`expfam.Family`. "
        f"The module ``{family.__module__}`` has the rows of the card as "
        ":doc:`functions </api/module>`.\n```\n"
    )


def _examples() -> Iterator[tuple[str, str]]:
    """A script's page is named after it, so that a link to the script finds the page."""
    index = "# Examples\n\n"
    for path in sorted(ROOT.glob("examples/*.py")):
        code = path.read_text(encoding="utf-8")
        index += f"- [{path.name}](examples/{path.name}): {code.splitlines()[0].strip(chr(34))}\n"
        yield f"examples/{path.name}.md", f"# `{path.name}`\n\n````python\n{code}````\n"
    yield "examples.md", index + _menu(":glob:", "examples/*")


def _reference() -> Iterator[tuple[str, str]]:
    """An index, and a page for each public name but the families, which stand under their cards."""
    topics: dict[str, list[str]] = {topic: [] for topic in TOPICS}
    topic_of = {part: topic for topic, parts in TOPICS.items() for part in parts}
    for name in sorted({*ef.__all__} - {*ef.FAMILIES, "FAMILIES"}, key=str.lower):
        if callable(value := getattr(ef, name)):
            # The errors give `expfam` as their module, for the sake of tracebacks.
            part = "errors" if value.__module__ == "expfam" else value.__module__.split(".")[1]
            topics[topic_of[part]].append(name)
    index = _title("All names", "=") + (
        "``expfam.FAMILIES`` maps a name to each class of the :doc:`catalog <generated/catalog>`.\n"
        "Each class also has a :doc:`module of functions <api/module>`.\n"
        "The examples assume ``import expfam as ef`` and ``import numpy as np``.\n\n"
        ".. currentmodule:: expfam\n\n"
    )
    menu = ".. toctree::\n   :hidden:\n\n   api/module\n"
    for topic, names in (topics | EXTRAS).items():
        index += _title(topic, "-") + ".. autosummary::\n   :signatures: none\n\n"
        index += "".join(f"   {name}\n" for name in names) + "\n"
        for name in names:
            # A folder for each kind: some file systems take `Estimate` for `estimate`.
            kind = "class" if name.rpartition(".")[2][0].isupper() else "function"
            body = f".. auto{kind}:: expfam.{name}\n" + (MEMBERS if kind == "class" else "")
            if name in BESIDE:
                body += f"\n.. autoclass:: {BESIDE[name]}\n   :members:\n"
            yield f"api/{kind}/{name}.rst", _title(name, "=") + body
            menu += f"   api/{kind}/{name}\n"
    yield "api.rst", index + menu
    yield "api/module.rst", _module()


def _module() -> str:
    """Every generated module has the same functions, so one stands for all."""
    found = vars(ef.gamma).items()
    names = [name for name, value in found if isinstance(value, BaseFormula) and name[0] != "_"]
    return (
        _title("A family's module", "=")
        + "Each family has these functions, in its own parameters. Here are the gamma's.\n\n"
        + "".join(f".. autofunction:: expfam.gamma.{name}\n\n" for name in names)
    )


def _title(text: str, rule: str) -> str:
    return f"{text}\n{rule * len(text)}\n\n"
