"""A temporary folder whose files may be moved into place, and a write that uses one."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A new folder in `parent`, with ordinary permissions, that is removed afterwards.

    Those of `tempfile` are private, and on Windows a file stays so when it is moved out.
    """
    folder = parent / f".expfam-{secrets.token_hex(8)}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def replace_file(path: Path, content: bytes) -> None:
    """Write a file in one step, so that a failure leaves an older one whole."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(target.parent) as folder:
        draft = Path(folder, "draft")
        draft.write_bytes(content)
        os.replace(draft, target)
