"""The tables of the format's reference page, from the definitions that the loader uses.

`python -m expfam_generator.card.tables docs/card-format.md` brings the page up to date.
"""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

from expfam_generator.card import limits, names, symbols
from expfam_generator.card.domains import WORDS
from expfam_generator.card.functions import CONSTANTS, FUNCTIONS, usage
from expfam_generator.card.keys import KEYS
from expfam_generator.card.sampler import NUMPY_DRAWS
from expfam_generator.card.spellings import SYNONYMS
from expfam_generator.card.variables import VARIABLE_KEYS


def tables() -> dict[str, str]:
    """Each table in Markdown, under the name that marks its place on the page."""
    keys = [(f"`{n}`", "yes" if key.required else "no", key.meaning) for n, key in KEYS.items()]
    functions = [(f"`{usage(name, f.build)}`", f.meaning) for name, f in FUNCTIONS.items()]
    reserved = [
        ("a variable", _code(names.CODE_NAMES), "needed by the generated code"),
        ("a variable", _code(names.MEMBER_ATTRIBUTES), "attributes of every member"),
        ("the class", _code(names.MODULE_NAMES), "names in the generated module"),
    ]
    commands = [
        ("Greek letters", symbols.GREEK),
        ("Signs", symbols.SIGNS),
        ("Accents and fonts", symbols.DECORATIONS),
    ]
    return {
        "keys": _table("Key | Required | Meaning", keys),
        "variable": _table("Key | Meaning", [(f"`{n}`", m) for n, m in VARIABLE_KEYS.items()]),
        "domains": _table("Word | Values", [(f"`{n}`", word.meaning) for n, word in WORDS.items()]),
        "constants": f"The constants are {_code(CONSTANTS)}.",
        "functions": _table("Function | Meaning", functions),
        "synonyms": ", ".join(f"`{other}` for `{ours}`" for other, ours in SYNONYMS.items()),
        "draws": _code(f"{name}({arguments})" for name, arguments in NUMPY_DRAWS.items()),
        "reserved": _table("Not for | Names | They are", reserved),
        "commands": _table(
            "Kind | Commands",
            [(kind, _code(f"\\{name}" for name in group)) for kind, group in commands],
        ),
        "limits": _table("What | At most", [(what, f"{most:,}") for what, most in limits.MEANINGS]),
    }


def refreshed(page: str) -> str:
    """The page, with each table put between its `<!-- name -->` and `<!-- end -->`."""
    current = tables()
    return re.sub(
        r"(<!-- (\w+) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}\n{current[found[2]]}\n\n{found[3]}",
        page,
        flags=re.DOTALL,
    )


def _code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _table(header: str, rows: Iterable[tuple[str, ...]]) -> str:
    rule = " | ".join(["---"] * (header.count("|") + 1))
    return "\n".join(f"| {line} |" for line in (header, rule, *map(" | ".join, rows)))


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.write_text(refreshed(target.read_text("utf-8")), "utf-8", newline="\n")
