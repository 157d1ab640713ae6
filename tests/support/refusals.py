"""One small right card, and the place and cause of the error that a wrong one gets."""

import re
from contextlib import contextmanager

import pytest

from expfam_generator.errors import CardError

#: Each key takes one line, so a key's line is its position.
WAITING = {
    "name": "Waiting",
    "support": "positive",
    "parameters": "{rate: positive}",
    "natural": "{theta: -rate}",
    "t": "x",
    "F": "-log(-theta)",
    "k": "0",
}


@contextmanager
def refused(line, key, cause):
    """The block raises an error that prints as `my.yaml:line: key: cause`, a pattern."""
    with pytest.raises(CardError, match=rf"^my\.yaml:{line}: {re.escape(key)}: .*{cause}"):
        yield
