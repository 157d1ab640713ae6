"""Results of earlier runs, as JSON in a per-user folder. Losing any of it costs only time."""

import hashlib
import json
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import Any, TypeVar, cast

T = TypeVar("T")

# A card's entry takes some tens of kilobytes, so this holds about twenty versions of the catalog.
MAX_BYTES = 64 * 2**20
_PACKAGES = ("expfam_generator", "expfam_runtime")
# These derive and print the output, or compute the numbers by which it passes verification.
_TOOLS = ("sympy", "mpmath", "jinja2", "pyyaml", "numpy", "scipy", "python-flint")
# The folder can be set to any other, so pruning goes by a name that only an entry has.
_PREFIX = "expfam-result-"


def folder() -> Path:
    """EXPFAM_CACHE_DIR if it is set, and otherwise the platform's place for caches."""
    if setting := os.environ.get("EXPFAM_CACHE_DIR"):
        return Path(setting)
    variable, default = {
        "win32": ("LOCALAPPDATA", "AppData/Local"),
        "darwin": ("XDG_CACHE_HOME", "Library/Caches"),
    }.get(sys.platform, ("XDG_CACHE_HOME", ".cache"))
    return Path(os.environ.get(variable) or Path.home() / default) / "expfam"


def toolchain() -> str:
    """A digest of all but the cards that decides the output: our code, templates and tools."""
    parts = [f"python {sys.version_info[:2]}", *(f"{tool} {_version(tool)}" for tool in _TOOLS)]
    for root in _source_folders():
        for path in sorted([*root.rglob("[!.]*.py"), *root.rglob("templates/**/[!.]*")]):
            if path.is_file():
                parts += [path.relative_to(root).as_posix(), _digest(path.read_bytes())]
    return _digest("\0".join(parts).encode())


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
        return _digest(json.dumps(parts).encode())

    def get(self, key: str | None) -> Any:
        """What was stored under the key, or None if that is missing or damaged."""
        with suppress(OSError, RuntimeError):  # `Path.home` raises the latter
            path = folder() / f"{_PREFIX}{key}"
            seal, _, body = path.read_bytes().partition(b"\n")
            if seal == _seal(key, body):
                with suppress(OSError):
                    os.utime(path)
                return json.loads(body)
        return None

    def put(self, key: str | None, value: Any) -> None:
        """Store a value, unless the generator has been edited since this run began."""
        if key is None or toolchain() != self._toolchain:
            return
        body = json.dumps(value).encode()
        with suppress(OSError, RuntimeError):
            place = folder()
            place.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=place, prefix=_PREFIX, delete=False) as draft:
                draft.write(_seal(key, body) + b"\n" + body)
            os.replace(draft.name, place / f"{_PREFIX}{key}")
            _prune(place)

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


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _seal(key: str | None, body: bytes) -> bytes:
    """An entry's first line. Damage that leaves valid JSON would otherwise reach the output."""
    return _digest(f"{key}".encode() + body).encode()


def _prune(place: Path) -> None:
    """Remove the entries that were used longest ago, down to `MAX_BYTES`."""
    entries = [(entry.stat(), entry) for entry in place.glob(f"{_PREFIX}*")]
    total = 0
    for status, entry in sorted(entries, key=lambda pair: -pair[0].st_mtime_ns):
        total += status.st_size
        if total > MAX_BYTES:
            entry.unlink(missing_ok=True)
