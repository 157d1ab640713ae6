import pytest

from expfam_runtime.compiler.kernel import compiling


@pytest.fixture(autouse=True)
def on_numpy():
    """Each expected value is needed once, which does not repay compiling its formula."""
    with compiling(False):
        yield
