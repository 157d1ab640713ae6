"""Bytes that earlier processes computed, in a per-user folder. Losing them costs only time."""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

# A card's entry or a compiled loop takes some tens of kilobytes, so this holds thousands of them.
MAX_BYTES = 128 * 2**20
# The folder is listed about this many times while it fills, and so overshoots by this share.
_PRUNINGS = 64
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


def digest(content: bytes) -> str:
    """Return a hash that can serve as a key."""
    return hashlib.sha256(content).hexdigest()


def read(key: str) -> bytes | None:
    """Return what was stored, unless it is damaged. It may be run, so it must be this user's."""
    # `Path.home` raises the second.
    with suppress(OSError, RuntimeError), (path := folder() / f"{_PREFIX}{key}").open("rb") as file:
        if hasattr(os, "geteuid") and os.fstat(file.fileno()).st_uid != os.geteuid():
            return None
        seal, _, body = file.read().partition(b"\n")
        if seal == _seal(key, body):
            with suppress(OSError):
                os.utime(path)
            return body
    return None


def write(key: str, body: bytes) -> None:
    """Store bytes under a key from `digest`, if the folder can be written to."""
    import tempfile

    with suppress(OSError, RuntimeError):
        place = folder()
        place.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(dir=place, prefix=_PREFIX)
        try:
            with open(handle, "wb") as file:
                file.write(_seal(key, body) + b"\n" + body)
            os.replace(draft, place / f"{_PREFIX}{key}")
        finally:
            Path(draft).unlink(missing_ok=True)
        # The key serves as a random number, so that the chance is in proportion to the size.
        if int(key, 16) % MAX_BYTES < _PRUNINGS * len(body):
            _prune(place)


def _seal(key: str, body: bytes) -> bytes:
    return digest(key.encode() + body).encode()


def _prune(place: Path) -> None:
    """Remove the entries that were used longest ago, down to `MAX_BYTES`."""
    entries = [(entry.stat(), entry) for entry in place.glob(f"{_PREFIX}*")]
    total = 0
    for status, entry in sorted(entries, key=lambda pair: -pair[0].st_mtime_ns):
        total += status.st_size
        if total > MAX_BYTES:
            entry.unlink(missing_ok=True)
