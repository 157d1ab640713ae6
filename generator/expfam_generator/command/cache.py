"""Results of earlier runs, kept as JSON under a digest of all that they depend on."""

import hashlib
import json
import sys
from collections.abc import Callable, Sequence
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import Any, TypeVar, cast

from expfam_runtime import store

T = TypeVar("T")

_PACKAGES = ("expfam_generator", "expfam_runtime")
# These derive and print the output, or compute the numbers by which it passes verification.
_TOOLS = ("sympy", "mpmath", "jinja2", "pyyaml", "numpy", "scipy", "python-flint")


def toolchain() -> str:
    """A digest of all but the cards that decides the output: our code, templates and tools."""
    parts = [f"python {sys.version_info[:2]}", *(f"{tool} {_version(tool)}" for tool in _TOOLS)]
    for root in _source_folders():
        for path in sorted([*root.rglob("[!.]*.py"), *root.rglob("templates/**/[!.]*")]):
            if path.is_file():
                parts += [path.relative_to(root).as_posix(), store.digest(path.read_bytes())]
    return store.digest("\0".join(parts).encode())


class Cache:
    """Maps a kind of result, and the cards that it was computed from, to plain data."""

    def __init__(self) -> None:
        self._toolchain = toolchain()

    def key(self, kind: str, cards: Sequence[Path]) -> str | None:
        """The key of a result that read these cards and no others; None if one is unreadable."""
        parts = [self._toolchain, kind]
        try:
            for card in cards:
                with card.open("rb") as file:
                    parts += [card.name, hashlib.file_digest(file, "sha256").hexdigest()]
        except OSError:
            return None
        return store.digest(json.dumps(parts).encode())

    def get(self, key: str | None) -> Any:
        """What was stored under the key, or None if that is missing or damaged."""
        body = None if key is None else store.read(key)
        return None if body is None else json.loads(body)

    def put(self, key: str | None, value: Any) -> None:
        """Store a value, unless the generator has been edited since this run began."""
        if key is not None and toolchain() == self._toolchain:
            store.write(key, json.dumps(value).encode())

    def remember(self, kind: str, cards: Sequence[Path], compute: Callable[[], T]) -> T:
        """The stored result if there is one, and otherwise that of `compute`, which is stored."""
        key = self.key(kind, cards)
        value = self.get(key)
        if value is None:
            value = compute()
            if key == self.key(kind, cards):
                self.put(key, value)
        return cast(T, value)


def _source_folders() -> list[Path]:
    specs = [util.find_spec(package) for package in _PACKAGES]
    return [
        Path(place) for spec in specs if spec for place in spec.submodule_search_locations or ()
    ]


@cache
def _version(tool: str) -> str:
    try:
        return metadata.version(tool)
    except metadata.PackageNotFoundError:
        return "absent"
